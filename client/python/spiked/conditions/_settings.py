"""What a condition sets in its model, with the neurons found and the numbers checked."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spiked import selection
from spiked._arguments import by_name, real, wrong_type
from spiked._arrays import floats, integers, numbers, pack
from spiked._pathways import End, Pathway
from spiked.errors import InvalidError
from spiked.learning import first_gains
from spiked.v1 import job_pb2, learning_pb2, model_pb2

from ._condition import Condition, Values

if TYPE_CHECKING:
    from spiked.graph import Graph


_NO_FACTORS = np.empty(0)
_PLAIN_NUMBERS = {float, np.float64}


class Setting(NamedTuple):
    name: str
    neurons: NDArray[np.int32] | None  # None for the whole field
    values: NDArray[Any]

    @property
    def is_uniform(self) -> bool:
        return self.neurons is None and not self.values.ndim

    def message(self, name: str, dtype: type[np.generic]) -> job_pb2.FirstValues:
        """For the field of this name and type."""
        values = (floats if np.dtype(dtype).kind == "f" else integers)(self.values, dtype, self.name)
        message = job_pb2.FirstValues(name=name, values=pack(values))
        if self.neurons is not None:
            message.neurons.indices.CopyFrom(pack(self.neurons.view(np.uint32)))
        return message


@dataclass(eq=False)
class Settings:
    parameters: list[Setting] = field(default_factory=list)
    state: list[Setting] = field(default_factory=list)
    pathways: tuple[Pathway, ...] = ()
    factors: NDArray[np.float64] = field(default_factory=lambda: _NO_FACTORS)  # one for each of those
    edge_gains: learning_pb2.Gains | None = None

    def __bool__(self) -> bool:
        return bool(self.parameters or self.state or self.pathways) or self.edge_gains is not None


class Setup(NamedTuple):
    """Settings in the protocol's form. Those that have the same model share its message."""

    model: model_pb2.Model
    first_values: list[job_pb2.FirstValues]
    gains: learning_pb2.Gains | None


class Reader:
    """Reads a batch's conditions. Pathways with the same ends are one object, however they were named."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._ends: dict[Any, End] = {None: None}  # as they were named
        self._by_members: dict[bytes, End] = {}
        self._by_ends: dict[tuple[int, int], Pathway] = {}
        self._latest: tuple[list[Any], tuple[Pathway, ...]] = [], ()

    def _values(self, given: Values, what: str) -> Iterator[Setting]:
        for name, entry in by_name(given, what):
            for neurons, own in entry.items() if isinstance(entry, Mapping) else [(None, entry)]:
                values, chosen = numbers(own, f"{what}[{name!r}]"), None
                if neurons is not None:
                    chosen = selection.chosen(self._graph, neurons, f"each key of {what}[{name!r}]").indices
                if values.ndim > 1 or (values.ndim and chosen is not None and len(values) != len(chosen)):
                    raise InvalidError(
                        f"{what}[{name!r}] needs one number or one for each, not shape {values.shape}"
                    )
                if chosen is not None and values.ndim:
                    _check_repeats(name, chosen, values)
                yield Setting(name, chosen, values)

    def _end(self, named: Any) -> End:
        if named not in self._ends:
            members = np.sort(selection.chosen(self._graph, named, "each key of gains").indices)
            self._ends[named] = self._by_members.setdefault(members.tobytes(), members)
        return self._ends[named]

    def _pathway(self, key: Any) -> Pathway:
        if not isinstance(key, tuple) or len(key) != 2:
            raise wrong_type(key, "each key of gains", "a pair of sources and targets")
        sources, targets = map(self._end, key)
        return self._by_ends.setdefault((id(sources), id(targets)), Pathway(sources, targets))

    def _pathways(self, keys: list[Any]) -> tuple[Pathway, ...]:
        """The same tuple again for the same keys, as conditions mostly have."""
        if keys != self._latest[0]:
            self._latest = keys, tuple(map(self._pathway, keys))
        return self._latest[1]

    def read(self, parts: Sequence[Condition]) -> Settings:
        """A later part's values stand in for an earlier one's. Gains on pathways multiply."""
        settings = Settings()
        for part in parts:
            if not _is_empty(part.parameters):
                settings.parameters += self._values(part.parameters, "parameters")
            if not _is_empty(part.state):
                settings.state += self._values(part.state, "state")
            if part.gains is None:
                continue
            if isinstance(part.gains, Mapping):
                own = _factors(list(part.gains.values()))
                settings.factors = np.concatenate([settings.factors, own]) if settings.pathways else own
                settings.pathways += self._pathways(list(part.gains))
            else:
                settings.edge_gains = first_gains(part.gains)
        if any(each.name == "dt_ms" for each in settings.parameters):
            raise InvalidError("a batch has one dt_ms, that of its model, so parameters cannot set it")
        return settings


def _is_empty(values: object) -> bool:
    return type(values) is dict and not values


def _check_repeats(name: str, neurons: NDArray[np.int32], values: NDArray[Any]) -> None:
    _, first, places = np.unique(neurons, return_index=True, return_inverse=True)
    if not np.array_equal(values[first][places], values, equal_nan=values.dtype.kind == "f"):
        raise InvalidError(f"{name}: a neuron is listed twice, with different values")


def _factors(given: list[Any]) -> NDArray[np.float64]:
    if not _PLAIN_NUMBERS.issuperset(map(type, given)):
        given = [real(each, "each value of gains") for each in given]
    factors = np.fromiter(given, np.float64, len(given))
    if not (is_sound := (factors >= 0) & (factors < math.inf)).all():
        raise InvalidError(f"a pathway's gain must be finite and at least 0, not {given[is_sound.argmin()]}")
    return factors
