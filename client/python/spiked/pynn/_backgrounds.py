"""Fast Poisson sources whose only use is one static synapse each. Their targets draw the spikes themselves.

If such a source or its projection changes during a simulation, its background ends and the source takes over.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pyNN.connectors import OneToOneConnector

from spiked.descriptions import Field

from ._ends import End
from ._receptors import Receptor
from ._spike_sources import SpikeSourcePoisson, window
from ._synapses import StaticSynapse
from ._values import ACTIVE, NEVER, Values, nearest_steps, renamed, replaced

_LEAST_SPIKES_A_STEP = 0.1


@dataclass(frozen=True, eq=False)
class Background:
    source: Any
    projection: Any
    versions: tuple[int, int]
    values: Values  # for each edge
    end_step: float = NEVER

    @classmethod
    def of(cls, source: Any, projection: Any, dt: float) -> Background:
        values = {"rate": source._values["rate"], "weight": projection._values["weight"].copy()}
        values |= {**window(source._values, dt), "delay": nearest_steps(projection._values["delay"], dt)}
        return cls(source, projection, (source._version, projection._version), values)

    @property
    def has_ended(self) -> bool:
        return self.end_step != NEVER

    @property
    def targets(self) -> End:
        targets: End = self.projection._pieces[0].targets
        return targets

    def statement(self, receptor: Receptor) -> tuple[str, dict[str, Field]]:
        """Of the targets' population, and its parameters."""
        late = self.values["delay"] - receptor.early_steps
        by_edge = {
            "rate": self.values["rate"],
            "weight": self.values["weight"],
            "first_step": self.values["first_step"] + late,
            "end_step": np.minimum(self.values["end_step"], self.end_step) + late,
        }
        size, positions = (
            self.targets.population.size,
            self.targets.positions[np.argsort(self.targets.indices)],
        )
        names, parameters = {name: f"from_{self.source._name}_{name}" for name in by_edge}, {}
        for name, values in by_edge.items():
            is_one = not np.ndim(values) and len(positions) == size
            parameters[names[name]] = Field(
                values if is_one else replaced(np.zeros(()), size, positions, values)
            )
        code = f"target += weight * poisson(rate * dt / 1000) if {ACTIVE}"
        return renamed(code, target=receptor.target, **names), parameters


def _only_use(state: Any, source: Any) -> Any:
    """The projection with which it can be a background, or None."""
    if not isinstance(source.celltype, SpikeSourcePoisson) or len(source.recorder.spiking):
        return None
    if source._values["rate"].max() * state.dt / 1000 < _LEAST_SPIKES_A_STEP:
        return None
    uses = [p for p in state.projections for piece in p._pieces if piece.sources.population is source]
    if len(uses) != 1 or uses[0].pre is not source or uses[0].post.size != source.size:
        return None
    kinds = type(uses[0]._connector), type(uses[0].synapse_type)
    return uses[0] if kinds == (OneToOneConnector, StaticSynapse) else None


def backgrounds_at(step: int, state: Any, before: Sequence[Background]) -> list[Background]:
    """New ones begin only at time 0."""
    found = []
    for each in before:
        is_same = each.versions == (each.source._version, each.projection._version)
        if each.has_ended or (is_same and _only_use(state, each.source) is not None):
            found.append(each)
        elif step:
            found.append(replace(each, end_step=step))
    known = {each.source for each in found}
    for source in () if step else state.populations:
        if source not in known and (use := _only_use(state, source)) is not None:
            found.append(Background.of(source, use, state.dt))
    return found
