"""Sweeps, screens and grids: many conditions on one graph, as one table of firing rates.

Every condition is run with the same trial seeds, so what differs between conditions comes from them
and not from the noise. Each gives the bits of `graph.trials` with its inputs and the same `seed`.
"""

from spiked._extras import require

require("pandas", "data")

from spiked.experiments._axis import Axis  # noqa: E402
from spiked.experiments._designs import Options, grid, screen, sweep  # noqa: E402
from spiked.experiments._rerun import rerun  # noqa: E402

__all__ = ["Axis", "Options", "grid", "rerun", "screen", "sweep"]
