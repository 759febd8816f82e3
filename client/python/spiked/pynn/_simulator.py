"""What PyNN asks of a back end's simulator module."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._simulation import Simulation

name = "spiked"
state: Simulation  # `setup` replaces it
