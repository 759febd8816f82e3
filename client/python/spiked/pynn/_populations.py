"""Populations, views and assemblies. Their values live here, and reach the daemon before the next run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from pyNN import common, errors
from pyNN.parameters import ArrayParameter, LazyArray, ParameterSpace, simplify

from spiked.errors import NotFoundError

from . import _simulator
from ._cells import LIF, AdExp, Cell
from ._recording import Recorder
from ._spike_sources import SpikeSource
from ._values import Array, Values, checked, field_name, replaced

if TYPE_CHECKING:
    from spiked.graph import Graph

    from ._currents import Shared


class ID(int, common.IDMixin):
    local = True

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # NumPy and the like ask, and PyNN would answer with a KeyError
            raise AttributeError(name)
        return super().__getattr__(name)

    def _in_graph(self, graph: Graph) -> Array:
        return np.asarray(self.as_view()._in_graph(graph))


class _Neurons:
    """They serve wherever the rest of spiked wants neurons."""

    _simulator = _simulator
    _is_selection = True

    def _in_graph(self, graph: Graph) -> Array:
        indices = []
        for piece in getattr(self, "populations", [self]):
            try:
                indices.append(graph.group(piece._whole._name).indices[piece._members])
            except NotFoundError:
                raise NotFoundError(
                    f"population {piece._whole.label!r} is not in this network: it came later, or is a "
                    "Poisson source that became part of its targets, which recording its spikes prevents"
                ) from None
        return np.concatenate(indices)


class Assembly(_Neurons, common.Assembly):
    @property
    def receptor_types(self) -> list[str]:
        """In the cells' own order, by which a projection chooses its default."""
        first, *others = (population.celltype.receptor_types for population in self.populations)
        return [name for name in first if all(name in other for other in others)]


class _OneKind(_Neurons):
    """What populations and their views share."""

    _assembly_class = Assembly
    _whole: Population
    _members: Array  # their positions in the whole
    celltype: Any
    size: int

    def _get_view(self, selector: Any, label: str | None = None) -> PopulationView:
        return PopulationView(self, selector, label)

    def _get_parameters(self, *names: str) -> Any:
        values, schema = {}, self.celltype.get_schema()
        for name in names:
            if name not in self._whole._values:
                raise errors.NonExistentParameterError(name, type(self.celltype).__name__, list(schema))
            own = np.broadcast_to(self._whole._values[name], self._whole.size)[self._members]
            if own.dtype == object:
                for k, row in enumerate(own):
                    own[k] = schema[name](row.copy())
            values[name] = LazyArray(
                simplify(own), (self.size,), schema[name] if own.dtype == object else None
            )
        return ParameterSpace(values, shape=(self.size,))

    _get_native_parameters = _get_parameters

    def _evaluated(self, name: str, lazy: Any) -> Array:
        label = self._whole.label
        try:
            given = lazy.evaluate(simplify=True)
        except (TypeError, ValueError) as error:
            raise errors.InvalidParameterValueError(f"{label}: {name} cannot be evaluated: {error}") from None
        if not issubclass(self.celltype.get_schema().get(name, float), ArrayParameter):
            return checked(label, name, given)
        rows = np.empty(self.size, object)
        for k, row in enumerate([given] * self.size if isinstance(given, ArrayParameter) else given):
            rows[k] = checked(label, name, getattr(row, "value", row)).ravel()
            if name == "spike_times" and (np.diff(rows[k], prepend=0) < 0).any():
                raise errors.InvalidParameterValueError(
                    f"{label}: spike_times must be in order, from 0 or later"
                )
        return rows

    def _merged(self, old: Array | None, new: Array) -> Array:
        if old is None or (self is self._whole and not old.ndim):
            return new
        return replaced(old, self._whole.size, self._members, new)

    def _set_parameters(self, parameter_space: Any) -> None:
        whole = self._whole
        new = {
            n: self._merged(whole._values.get(n), self._evaluated(n, v)) for n, v in parameter_space.items()
        }
        whole._values = {**whole._values, **new}
        whole._changed()

    def initialize(self, **initial_values: Any) -> None:
        """Sets the state that a reset returns to and, after a run, the present state too."""
        whole, known = self._whole, self.celltype.default_initial_values
        if isinstance(self.celltype, SpikeSource):  # it has no state, but may be part of an assembly
            return
        for name in initial_values.keys() - known.keys():
            raise errors.NonExistentParameterError(name, type(self.celltype).__name__, list(known))
        given = {n: self._evaluated(n, LazyArray(v, (self.size,), float)) for n, v in initial_values.items()}
        for name, values in given.items():
            if whole._has_started:
                whole._state.write(whole._name, field_name(name), self._members, values)
            merged = whole._initial[name] = self._merged(whole._initial.get(name), values)
            whole.initial_values[name] = LazyArray(
                merged if merged.ndim else float(merged), (whole.size,), float
            )
        whole._changed()

    def _set_cell_initial_value(self, id: ID, variable: str, value: float) -> None:
        id.as_view().initialize(**{variable: value})


class PopulationView(_OneKind, common.PopulationView):
    def __init__(self, parent: Any, selector: Any, label: str | None = None) -> None:
        super().__init__(parent, selector, label)
        self._whole, self._members = parent._whole, parent._members[self.mask]

    def __hash__(self) -> int:
        return hash((id(self._whole), self._members.tobytes()))


class Population(_OneKind, common.Population):
    _recorder_class = Recorder

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._state = _simulator.state
        self._values: Values = {}
        self._initial: Values = {}
        self._currents: list[Shared] = []
        self._version = 0
        self._has_started = False
        try:
            super().__init__(*arguments, **options)
        except BaseException:
            self._state.recorders.discard(getattr(self, "recorder", None))
            raise
        self._name = self._state.new_name(self.label)
        self._state.populations.append(self)

    def _create_cells(self) -> None:
        celltype: Any = self.celltype
        if not isinstance(self.celltype, Cell | SpikeSource) or isinstance(self.celltype, LIF | AdExp):
            kind = type(self.celltype)
            raise NotImplementedError(
                f"population {self.label!r}: spiked cannot run the cell {kind.__module__}.{kind.__name__}"
            )
        if self.size < 1:
            raise errors.InvalidDimensionsError(f"population {self.label!r} needs at least one cell")
        self.size = int(self.size)
        self._whole, self._members = self, np.arange(self.size)
        parameters = celltype.native_parameters
        try:
            parameters.shape = (self.size,)
        except ValueError as error:
            raise errors.InvalidDimensionsError(f"population {self.label!r}: {error}") from None
        self._set_parameters(parameters)
        self.all_cells = np.empty(self.size, object)
        for k in range(self.size):
            cell = self.all_cells[k] = ID(self._state.next_id + k)
            cell.__dict__["parent"] = self
        self._mask_local = np.ones(self.size, bool)
        self._state.next_id += self.size

    def _changed(self) -> None:
        self._version += 1
        self._state.changed()
