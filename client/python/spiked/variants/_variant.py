"""The calls that change the model. Each checks its arguments, and changes nothing if it raises."""

from __future__ import annotations

import copy
import math
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spiked._arguments import instance, real, text
from spiked._arrays import reals
from spiked._hints import near
from spiked._pathways import Pathway
from spiked.errors import InvalidError
from spiked.graph import Graph
from spiked.models import ExpLIF
from spiked.selection import resolve

from ._changes import Changes, Junctions
from ._describe import describe
from ._gains import GainTable
from ._neuron import PARAMETERS

if TYPE_CHECKING:
    from spiked.selection import Neurons
    from spiked.v1 import description_pb2

_SHORTEST_MS = 1e-6
_LEAST = {"tau_m_ms": _SHORTEST_MS, "tau_s_ms": _SHORTEST_MS, "refractory_ms": 0}
# What else a condition may set, with the least value of each.
_FURTHER = {"noise_mv": 0, "adaptation_jump": -math.inf, "adaptation_ms": _SHORTEST_MS}
_OWN_NAMES = re.compile(r"cells|edges|graded|junctions_\d+|(.*_)?inhibitory")


def _values(given: ArrayLike, what: str, count: int, least: float = -math.inf) -> NDArray[np.float64]:
    values = np.asarray(reals(given, what), np.float64)
    if values.shape not in ((), (count,)):
        raise InvalidError(f"{what} needs one number or {count}, not an array of shape {values.shape}")
    if not np.isfinite(values).all():
        raise InvalidError(f"{what} must be finite")
    if (values < least).any():
        raise InvalidError(f"{what} must be at least {least:g}, not {values.min():g}")
    return np.broadcast_to(values, count)


class Variant:
    """Shiu's model on a graph, with changes for some neurons or pathways. It serves wherever a model does.

    Potentials are in mV. A value is one number, or one for each of the neurons in the order given.
    """

    def __init__(self, graph: Graph, base: ExpLIF | None = None) -> None:
        self.graph = instance(graph, Graph, "graph")
        self.base = ExpLIF() if base is None else instance(base, ExpLIF, "base")
        if self.base.coupling is not None:
            raise InvalidError(
                "a variant's coupling follows its time constants, so base.coupling must be None"
            )
        self._changes = Changes()

    @property
    def dt_ms(self) -> float:
        return self.base.dt_ms

    def copy(self) -> Variant:
        """One that can be changed further, while this stays as it is."""
        other = copy.copy(self)
        other._changes = self._changes.copy()
        return other

    def _indices(self, neurons: Neurons | None, what: str = "neurons") -> NDArray[np.int32]:
        indices = resolve(self.graph, self.graph.all if neurons is None else neurons, what)
        if not len(indices):
            raise InvalidError(f"{what} is empty, so the change would have no effect")
        return indices

    def _pathway(self, sources: Neurons | None, targets: Neurons | None) -> Pathway:
        return Pathway(self._indices(sources, "sources"), self._indices(targets, "targets"))

    def _spread(self, others: Any, indices: NDArray[np.int32], values: Any) -> NDArray[np.float64]:
        spread = np.array(np.broadcast_to(others, self.graph.neurons), np.float64)
        spread[indices] = values
        if not np.array_equal(spread[indices], np.broadcast_to(values, len(indices))):
            raise InvalidError("a neuron is listed twice, with different values")
        return spread

    def _assign(self, indices: NDArray[np.int32], **pairs: tuple[Any, float]) -> None:
        """Each pair has these neurons' values, and the value of those that no call has named."""
        known = self._changes.parameters
        known |= {
            k: self._spread(known.get(k, others), indices, values) for k, (values, others) in pairs.items()
        }

    def _parameter(self, name: str) -> NDArray[np.float64]:
        return np.broadcast_to(
            self._changes.parameters.get(name, getattr(self.base, name)), self.graph.neurons
        )

    def _checked(self, name: str, given: ArrayLike, count: int) -> NDArray[np.float64]:
        values = _values(given, name, count, _LEAST.get(name, -math.inf))
        if name == "refractory_ms" and not np.allclose(
            steps := values / self.dt_ms, np.rint(steps), 1e-6, 1e-6
        ):
            raise InvalidError(f"refractory_ms must be a whole number of steps of {self.dt_ms:g} ms")
        return values

    # Neurons

    def set(self, neurons: Neurons | None = None, /, **parameters: ArrayLike) -> None:
        """Gives neurons their own values of `ExpLIF`'s parameters, but for `dt_ms` and `delay_ms`."""
        indices, pairs = self._indices(neurons), {}
        for name, given in parameters.items():
            if name not in PARAMETERS:
                raise InvalidError(f"a neuron has no parameter {name!r}; {near(name, PARAMETERS)}")
            pairs[name] = self._checked(name, given, len(indices)), getattr(self.base, name)
        self._assign(indices, **pairs)
        for name in parameters:
            if np.ptp(values := self._changes.parameters[name]) == 0:  # the built-in model can say that
                self.base = replace(self.base, **{name: float(values[0])})
                del self._changes.parameters[name]

    def noise(self, neurons: Neurons | None = None, *, sd_mv: ArrayLike) -> None:
        """White noise, which alone would make the potential vary with this standard deviation."""
        indices = self._indices(neurons)
        self._assign(indices, noise_mv=(_values(sd_mv, "sd_mv", len(indices), 0), 0))

    def background(self, neurons: Neurons | None = None, *, rate_hz: ArrayLike, weight_mv: ArrayLike) -> None:
        """A Poisson train for each neuron, whose events move its potential. Each call adds another."""
        indices = self._indices(neurons)
        rates = self._spread(0, indices, _values(rate_hz, "rate_hz", len(indices), 0))
        weights = self._spread(0, indices, _values(weight_mv, "weight_mv", len(indices)))
        self._changes.backgrounds.append((rates, weights))

    def adapt(self, neurons: Neurons | None = None, *, jump_mv: ArrayLike, tau_ms: ArrayLike = 100) -> None:
        """Each spike adds to a drive that opposes firing, and that fades with `tau_ms`."""
        indices = self._indices(neurons)
        self._assign(
            indices,
            adaptation_jump=(_values(jump_mv, "jump_mv", len(indices)), 0),
            adaptation_ms=(_values(tau_ms, "tau_ms", len(indices), _SHORTEST_MS), 100),
        )

    def conductances(
        self, neurons: Neurons | None = None, *, excitatory_mv: ArrayLike = 0, inhibitory_mv: ArrayLike = -70
    ) -> None:
        """Makes the synapses onto these neurons conductances with these reversal potentials.

        At rest, each has the effect that it had before.
        """
        indices = self._indices(neurons)
        self._assign(
            indices,
            excitatory_mv=(_values(excitatory_mv, "excitatory_mv", len(indices)), math.inf),
            inhibitory_mv=(_values(inhibitory_mv, "inhibitory_mv", len(indices)), -math.inf),
        )

    def graded(
        self, neurons: Neurons, *, from_mv: ArrayLike = -52, to_mv: ArrayLike = -32, most_hz: ArrayLike = 100
    ) -> None:
        """These never fire. They act like a rate that rises from 0 at `from_mv` to `most_hz` at `to_mv`."""
        indices = self._indices(neurons)
        low, high = _values(from_mv, "from_mv", len(indices)), _values(to_mv, "to_mv", len(indices))
        rates = _values(most_hz, "most_hz", len(indices))
        if (high <= low).any() or (rates <= 0).any():
            raise InvalidError("to_mv must be above from_mv, and most_hz above 0")
        self._assign(indices, release_from=(low, 0), release_to=(high, 1), release_hz=(rates, 0))

    # Edges

    def gain(self, factor: float, sources: Neurons | None = None, targets: Neurons | None = None) -> None:
        """Multiplies the weights from sources to targets, without rounding. Gains on one edge multiply."""
        if not 0 <= real(factor, "factor") < math.inf:
            raise InvalidError(f"factor must be finite and at least 0, not {factor}")
        self._changes.gains.append((self._pathway(sources, targets), float(factor)))

    def gap_junctions(self, first: Neurons, second: Neurons, *, strength: ArrayLike) -> None:
        """Joins `first` and `second` pair by pair. A strength of 1 conducts as much as the leak."""
        ends = self._indices(first, "first"), self._indices(second, "second")
        if len(ends[0]) != len(ends[1]):
            raise InvalidError(
                f"first has {len(ends[0])} neurons and second {len(ends[1])}; give one for each pair"
            )
        self._changes.junctions.append(
            Junctions(*ends, _values(strength, "strength", len(ends[0]), 0).copy())
        )

    def learn(
        self,
        name: str,
        sources: Neurons | None = None,
        targets: Neurons | None = None,
        *,
        rate: float = 0.01,
        tau_ms: float = 1000,
        most: float = 2,
    ) -> None:
        """Reward-modulated STDP on a factor of these edges, which starts at 1 and stays from 0 to `most`.

        A network's reward reaches every such pathway. Writing its state `NAME.reward` rewards only this one.
        """
        if _OWN_NAMES.fullmatch(text(name, "name")) or name in self._changes.learning:
            raise InvalidError(f"the name {name!r} is taken")
        if not (real(most, "most") >= 1 and real(tau_ms, "tau_ms") > 0 and math.isfinite(real(rate, "rate"))):
            raise InvalidError("most must be at least 1, tau_ms above 0, and rate finite")
        rule = {"a_plus": rate, "a_minus": 1.05 * rate, "tau_eligible": tau_ms, "w_max": most}
        self._changes.learning[name] = self._pathway(sources, targets), rule

    # As a model. What depends on several calls is settled only here, so their order does not matter.

    def _check_reversals(self) -> None:
        given, rest = self._changes.parameters, self._parameter("rest")
        if (
            "excitatory_mv" in given
            and ((given["excitatory_mv"] <= rest) | (given["inhibitory_mv"] >= rest)).any()
        ):
            raise InvalidError("a neuron's rest must lie between its inhibitory_mv and its excitatory_mv")

    def _check_junctions(self) -> None:
        if not self._changes.junctions:
            return
        total = np.zeros(self.graph.neurons)
        for each in self._changes.junctions:
            np.add.at(total, np.r_[each.first, each.second], np.tile(each.strengths, 2))
        limits = self._parameter("tau_m_ms") / self.dt_ms / 2
        for index in np.flatnonzero(total > limits)[:1]:
            raise InvalidError(
                f"the gap junctions of neuron {self.graph.ids[index]} add up to {total[index]:g}, and "
                f"steps of {self.dt_ms:g} ms can follow at most {limits[index]:g}; use a shorter dt_ms"
            )

    def _check_graph(self, graph: Graph) -> None:
        if graph.digest != self.graph.digest:
            raise InvalidError(f"the variant was made for graph {self.graph.name!r}, not {graph.name!r}")

    def _gain_table(self) -> GainTable | None:
        return GainTable(self._changes.gains, self.graph.neurons) if self._changes.gains else None

    def _description_on(self, graph: Graph, table: GainTable | None) -> description_pb2.Description:
        self._check_graph(graph)
        self._check_junctions()
        self._check_reversals()
        return describe(self.graph, self.base, self._changes, table)

    def _model_on(self, graph: Graph) -> ExpLIF | description_pb2.Description:
        self._check_graph(graph)
        return self._description_on(graph, self._gain_table()) if self._changes else self.base

    # For conditions, which give its fields other first values.

    def _make_room(self, names: Collection[str]) -> None:
        """Adds what has these parameters, with no effect."""
        if "noise_mv" in names and "noise_mv" not in self._changes.parameters:
            self.noise(sd_mv=0)
        if "adaptation_jump" not in self._changes.parameters and any(
            n.startswith("adaptation_") for n in names
        ):
            self.adapt(jump_mv=0)

    def _check_parameters(self, given: Iterable[tuple[str, NDArray[np.int32] | None, NDArray[Any]]]) -> None:
        changed = self
        for name, indices, values in given:
            count = self.graph.neurons if indices is None else len(indices)
            if name in ("tau_m_ms", "rest"):  # the checks below depend on them
                changed = changed.copy()
                changed.set(None if indices is None else self.graph.at(indices), **{name: values})
            elif name in PARAMETERS:
                self._checked(name, values, count)
            elif name in _FURTHER:
                _values(values, name, count, _FURTHER[name])
            else:
                known = [*PARAMETERS, *_FURTHER, "delay_ms"]
                raise InvalidError(f"a condition cannot set a parameter {name!r}; {near(name, known)}")
        if changed is not self:
            changed._check_junctions()
            changed._check_reversals()

    def __repr__(self) -> str:
        return f"<variant of {self.base.kind} on {self.graph.name!r}>"
