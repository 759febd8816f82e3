"""Projections. Their connections are in order of source and then target, whoever made them."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

import numpy as np
from pyNN import common, errors
from pyNN.parameters import ParameterSpace
from pyNN.random import NativeRNG, RandomDistribution
from pyNN.space import Space
from pyNN.standardmodels import check_weights

from spiked.descriptions._projection import LONGEST_DELAY

from . import _connectors, _simulator
from ._ends import End, ends_of
from ._receptors import JUMP
from ._rules import rule_for
from ._synapses import ElectricalSynapse, StaticSynapse, STDPMechanism, SynapseType
from ._values import Array, Values, checked, milliseconds, nearest_steps

_SAMPLED_DRAWS = 1000
_MERGES: dict[str, np.ufunc] = {"sum": np.add, "min": np.minimum, "max": np.maximum}


class Connection(common.Connection):
    """One connection. Its attributes read and write the projection's."""

    def __init__(self, projection: Projection, index: int) -> None:
        self.__dict__.update(parent=projection, index=index)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self.parent._attribute_names:
            raise AttributeError(f"a connection of {self.parent!r} has no attribute {name!r}")
        values = self.parent._attribute(name)
        return values[self.index if values.ndim else ()].item()

    def __setattr__(self, name: str, value: float) -> None:
        self.parent._assign({name: np.asarray(value)}, self.index)

    def as_tuple(self, *names: str) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in names)


class Projection(common.Projection):
    _simulator = _simulator
    _static_synapse_class = StaticSynapse

    def __init__(
        self,
        presynaptic_population: Any,
        postsynaptic_population: Any,
        connector: Any,
        synapse_type: Any = None,
        source: str | None = None,
        receptor_type: str | None = None,
        space: Any = None,
        label: str | None = None,
    ) -> None:
        pre, post = presynaptic_population, postsynaptic_population
        if isinstance(post, common.BasePopulation | common.Assembly) and not post.receptor_types:
            raise errors.ConnectionError(f"{post.label!r} has no receptor to connect to")
        for lazy in dict(getattr(synapse_type, "parameter_space", {})).values():
            if type(getattr(lazy.base_value, "rng", None)) is NativeRNG:
                raise NotImplementedError("pyNN.random.NativeRNG cannot draw; use spiked.pynn.NativeRNG")
        super().__init__(pre, post, connector, synapse_type, source, receptor_type, space or Space(), label)
        self._state = _simulator.state
        self._version = 0
        self._has_started = False
        self._read: tuple[Any, Values] = None, {}
        self._edges: tuple[Array, Array] | None = None
        self._expressions: dict[str, str] = {}  # what the daemon evaluates, unless `_values` has it
        self._values: Values = {}
        self._added: list[_connectors.Edges] = []  # by one of PyNN's connectors, while it runs
        sources, targets = ends_of(pre), ends_of(post)
        self._refuse_what_cannot_run(sources)
        rule = rule_for(self, sources, targets, self._state.wiring)
        self._by_rule = rule is not None
        if rule is None:
            self._edges, columns = _connectors.connect(self)
            self._values = {name: self._checked(name, column) for name, column in columns.items()}
            self._pieces = list(_connectors.listed(sources, targets, *self._edges))
        else:
            self._pieces, self._expressions = rule.pieces, rule.expressions
            self._take_parameters()
            self._state.wiring_entropy += rule.entropy
        label = label or f"{sources[0].population._name}_to_{targets[0].population._name}"
        for piece in self._pieces:
            piece.name = self._state.new_name(label)
        self._state.projections.append(self)
        self._state.changed()

    def _refuse_what_cannot_run(self, sources: list[End]) -> None:
        kind = type(self.synapse_type)
        if not isinstance(self.synapse_type, SynapseType):
            raise NotImplementedError(
                f"{self!r}: spiked cannot run the synapse {kind.__module__}.{kind.__name__}"
            )
        if self._connector.location_selector is not None:
            raise NotImplementedError(f"{self!r}: spiked has only point neurons, so no locations to select")
        if isinstance(self.synapse_type, ElectricalSynapse):
            if not all(end.population.celltype.injectable for end in sources):
                raise errors.ConnectionError(f"{self!r}: an electrical synapse needs a membrane at both ends")
        elif self.receptor_type.endswith(".gap"):
            raise errors.ConnectionError(f"{self!r}: only an ElectricalSynapse leads to {self.receptor_type}")
        elif self.source is not None:
            raise NotImplementedError(f"{self!r}: a point neuron has no source {self.source!r}")

    # Making connections

    def _take_parameters(self) -> None:
        """For a rule. What the daemon will draw is checked on a sample."""
        for name, lazy in deepcopy(self.synapse_type.parameter_space).items():
            if name in self._expressions and not isinstance(lazy.base_value, RandomDistribution):
                continue
            count = sum(_SAMPLED_DRAWS if piece.count is None else piece.count for piece in self._pieces)
            lazy.shape = (min(max(count, 1), _SAMPLED_DRAWS),)
            values = self._checked(name, lazy.evaluate(simplify=True))
            if name == "weight":
                self._check_signs(values)
            if name not in self._expressions:
                self._values[name] = values

    def _check_signs(self, weights: Array) -> None:
        if self._connector.safe:
            check_weights(np.atleast_1d(weights), self)

    def _checked(self, name: str, given: Any) -> Array:
        values = checked(repr(self), name, given)
        is_conductance = self.post.conductance_based or isinstance(self.synapse_type, ElectricalSynapse)
        if name == "weight" and is_conductance and (values < 0).any():
            raise errors.ConnectionError(f"{self!r}: a conductance's weight cannot be {values.min():g}")
        if name != "delay":
            return values
        dt, longest = self._state.dt, LONGEST_DELAY
        if isinstance(self.synapse_type, STDPMechanism):
            longest //= 2
        steps = nearest_steps(values, dt)
        if (odd := (steps < 1) | (steps > longest)).any():
            raise errors.ConnectionError(
                f"{self!r}: a delay must be from {dt:g} to {longest * dt:g} ms, not {values[odd].flat[0]:g}"
            )
        return milliseconds(steps, dt)

    def _convergent_connect(
        self, presynaptic_indices: Any, postsynaptic_index: Any, location_selector: Any = None, **values: Any
    ) -> None:
        i = np.asarray(presynaptic_indices, int)
        self._added.append((i, np.full(len(i), postsynaptic_index, int), values))

    # Reading

    def _ends(self) -> tuple[Array, Array]:
        """Each connection's indices in `pre` and `post`. A rule's are fetched once."""
        if self._edges is None:
            read = [
                [end.indices[np.searchsorted(end.positions, self._state.read(p.name, x))] for x, end in ends]
                for p in self._pieces
                for ends in [(("i", p.sources), ("j", p.targets))]
            ]
            i, j = (np.concatenate(column) for column in zip(*read, strict=True))
            order = np.lexsort((j, i))
            places = np.empty_like(order)
            places[order] = np.arange(len(order))
            for piece, (own, _) in zip(self._pieces, read, strict=True):
                piece.count, piece.where, places = len(own), places[: len(own)], places[len(own) :]
            self._edges = i[order], j[order]
        return self._edges

    def __len__(self) -> int:
        for piece in self._pieces:
            if piece.count is None:
                piece.count = int(self._state.read(piece.name, "edge_count")[0])
        return sum(piece.count or 0 for piece in self._pieces)

    def __getitem__(self, index: int | slice) -> Connection | list[Connection]:
        chosen = range(len(self))[index]
        return Connection(self, chosen) if isinstance(chosen, int) else [Connection(self, k) for k in chosen]

    @property
    def connections(self) -> list[Connection]:
        return [Connection(self, k) for k in range(len(self))]

    @property
    def _attribute_names(self) -> list[str]:
        return ["presynaptic_index", "postsynaptic_index", *self.synapse_type.get_parameter_names()]

    def _learns(self, name: str) -> bool:
        return name == "weight" and isinstance(self.synapse_type, STDPMechanism)

    def _attribute(self, name: str, *, first: bool = False) -> Array:
        """One value for all connections, or one each: at present, or as a reset would leave it."""
        if name.endswith("synaptic_index"):
            return self._ends()[name.startswith("post")]
        has_learnt = self._learns(name) and self._has_started and not first
        if name in self._values and not has_learnt:
            return self._values[name]
        field = "delay_steps" if name == "delay" else name
        if self._learns(name) and not has_learnt:
            field = "first_weight"
        moment = self._state.segment_counter, self._state.step, self._version
        if self._read[0] != moment:
            self._read = moment, {}
        if field not in self._read[1]:
            values = np.zeros(len(self._ends()[0]))
            for piece in self._pieces:
                values[piece.where] = self._state.read(piece.name, field)
            self._read[1][field] = milliseconds(values, self._state.dt) if name == "delay" else values
        return self._read[1][field]

    def _each(self, name: str) -> Array:
        return np.broadcast_to(self._attribute(name), len(self))

    def get(self, attribute_names: Any, format: str, *arguments: Any, **options: Any) -> Any:
        for name in [attribute_names] if isinstance(attribute_names, str) else attribute_names:
            self._require(name, self.synapse_type.get_parameter_names())
        return super().get(attribute_names, format, *arguments, **options)

    def _require(self, name: str, known: list[str]) -> None:
        if name not in known:
            raise errors.NonExistentParameterError(name, type(self.synapse_type).__name__, known)

    def _get_attributes_as_list(self, names: list[str]) -> list[tuple[Any, ...]]:
        return list(zip(*(self._each(name).tolist() for name in names), strict=True))

    def _get_attributes_as_arrays(self, names: list[str], multiple_synapses: str = "sum") -> list[Array]:
        pairs = np.ravel_multi_index(self._ends(), self.shape)
        firsts = np.flatnonzero(np.diff(pairs, prepend=-1))
        matrices = np.full((len(names), *self.shape), np.nan)
        for matrix, values in zip(matrices, map(self._each, names), strict=True):
            if multiple_synapses in _MERGES:
                merged = _MERGES[multiple_synapses].reduceat(values, firsts)
            else:
                merged = values[firsts if multiple_synapses == "first" else np.diff(pairs, append=-1) != 0]
            matrix.flat[pairs[firsts]] = merged
        return list(matrices)

    # Writing

    def _evaluated(self, name: str, given: Any) -> Array:
        if isinstance(given, list | tuple | np.ndarray) and np.ndim(given) == 1:
            pairs = np.cumsum(np.diff(np.ravel_multi_index(self._ends(), self.shape), prepend=-1) != 0) - 1
            if len(given) not in (1, len(pairs), pairs.max(initial=-1) + 1):
                raise errors.InvalidDimensionsError(
                    f"{self!r} has {len(pairs)} connections, but {len(given)} of {name}"
                )
            return np.asarray(
                given[0] if len(given) == 1 else given if len(given) == len(pairs) else np.take(given, pairs)
            )
        # From a copy of its generator, as on other simulators.
        given = deepcopy(given) if isinstance(given, RandomDistribution) else given
        lazy = self._handle_distance_expressions(ParameterSpace({name: given}, {name: float}, self.shape))[
            name
        ]
        if lazy.is_homogeneous:
            return np.asarray(lazy.evaluate(simplify=True))
        return _connectors.at_edges(lazy, *self._ends(), as_matrix=True)

    def set(self, **attributes: Any) -> None:
        """Changes parameters. A plastic weight changes now, and is what a reset returns to."""
        for name in attributes:
            self._require(name, self.synapse_type.get_parameter_names())
        self._assign({name: self._evaluated(name, given) for name, given in attributes.items()})

    def initialize(self, **initial_values: Any) -> None:
        for name in initial_values:
            self._require(name, [*{"weight", "u", "x", "a"} & self.synapse_type._synapse(JUMP).state.keys()])
        self._assign({name: self._evaluated(name, given) for name, given in initial_values.items()})
        self.initial_values.update(initial_values)

    def _assign(self, given: Values, index: int | None = None) -> None:
        parameters = self.synapse_type.get_parameter_names()
        for name in given if index is not None else ():
            self._require(name, parameters)
        for name, new in [(name, self._checked(name, values)) for name, values in given.items()]:
            if self._has_started and (self._learns(name) or name not in parameters):
                present = new if index is None else self._with_one(self._attribute(name), index, new)
                for piece in self._pieces:
                    self._state.write(
                        piece.name, name, slice(None), present[piece.where] if present.ndim else present
                    )
            self._values[name] = (
                new if index is None else self._with_one(self._attribute(name, first=True), index, new)
            )
            self._version += 1
            self._state.changed()

    def _with_one(self, values: Array, index: int, new: Array) -> Array:
        """Parts hold copies of these arrays, so they may change in place."""
        values = values if values.ndim else np.full(len(self._ends()[0]), values)
        values[index] = new
        return values
