"""Which neurons a projection joins. The daemon runs the rules, from the description's seed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spiked._arguments import flag, real, whole
from spiked._arrays import integers, numbers, pack
from spiked.errors import InvalidError

if TYPE_CHECKING:
    from ._population import Population


class Rule(ABC):
    """The base of all kinds of wiring."""

    @abstractmethod
    def _members(self, sources: Population, targets: Population) -> dict[str, Any]:
        """The members of the projection's message."""

    def _shape(self, sources: Population, targets: Population) -> tuple[int, ...] | None:
        """Of an array with a value for each edge, if the client knows it."""
        return None


@dataclass(frozen=True, eq=False)
class Edges(Rule):
    """Edge e goes from the `i[e]`-th of the sources to the `j[e]`-th of the targets."""

    i: ArrayLike
    j: ArrayLike

    def _members(self, sources: Population, targets: Population) -> dict[str, Any]:
        i, j = integers(self.i, np.uint32, "i"), integers(self.j, np.uint32, "j")
        if i.ndim != 1 or i.shape != j.shape:
            raise InvalidError(f"i and j must be lists of one length, not of shapes {i.shape} and {j.shape}")
        ends = {}
        for name, chosen, end in (("i", i, sources), ("j", j, targets)):
            if len(chosen) and chosen.max() >= len(end):
                raise InvalidError(f"{name} holds {chosen.max()}, but that end has only {len(end)} neurons")
            ends[name] = pack(end._positions[chosen])
        return {"list": ends}

    def _shape(self, sources: Population, targets: Population) -> tuple[int, ...]:
        return np.shape(self.i)


@dataclass(frozen=True, eq=False, kw_only=True)
class Stored(Rule):
    """The graph's edges from the sources to the targets, in its order. `graph_weight` is each one's weight.

    `only` keeps some of them and `without` leaves some out, by their numbers in the graph or by a mask.
    """

    only: ArrayLike | None = None
    without: ArrayLike | None = None

    def _members(self, sources: Population, targets: Population) -> dict[str, Any]:
        lists = {name: _edge_numbers(edges, name) for name, edges in vars(self).items() if edges is not None}
        return {"graph": {name: pack(edges) for name, edges in lists.items()}}


def _edge_numbers(edges: ArrayLike, what: str) -> NDArray[np.uint32]:
    if numbers(edges, what).dtype == bool:
        return np.flatnonzero(edges).astype(np.uint32)
    listed = integers(edges, np.uint32, what).ravel()
    if (listed[1:] <= listed[:-1]).any():  # sorting them would part them from their weights and delays
        raise InvalidError(f"{what} must list edge numbers in ascending order, each once")
    return listed


@dataclass(frozen=True)
class OneToOne(Rule):
    """The k-th source to the k-th target."""

    def _members(self, sources: Population, targets: Population) -> dict[str, Any]:
        if len(sources) != len(targets):
            raise InvalidError(f"OneToOne needs ends of one size, not {len(sources)} and {len(targets)}")
        if sources._ascends and targets._ascends:
            return {"one_to_one": {}}
        return Edges(np.arange(len(sources)), np.arange(len(targets)))._members(sources, targets)

    def _shape(self, sources: Population, targets: Population) -> tuple[int, ...]:
        return (len(sources),)


@dataclass(frozen=True, kw_only=True)
class AllToAll(Rule):
    """Every source to every target. A value for each edge is a matrix of sources x targets."""

    no_self: bool = False

    def _members(self, sources: Population, targets: Population) -> dict[str, Any]:
        if sources._ascends and targets._ascends:
            return {"all_to_all": {}, "no_self": flag(self.no_self, "no_self")}
        return Edges(*np.nonzero(self._pairs(sources, targets)))._members(sources, targets)

    def _shape(self, sources: Population, targets: Population) -> tuple[int, ...]:
        return len(sources), len(targets)

    def _pairs(self, sources: Population, targets: Population) -> NDArray[np.bool_]:
        if flag(self.no_self, "no_self") and sources._whole is targets._whole:
            return np.asarray(sources._positions[:, None] != targets._positions)
        return np.ones(self._shape(sources, targets), bool)


@dataclass(frozen=True)
class Probability(Rule):
    """Each pair with the chance `p`: a number, or an expression such as `"exp(-abs(x_pre - x_post))"`."""

    p: float | str
    _: KW_ONLY
    no_self: bool = False

    def _members(self, sources: Population, targets: Population) -> dict[str, Any]:
        rule = (
            {"probability_expression": self.p}
            if isinstance(self.p, str)
            else {"probability": real(self.p, "p")}
        )
        return {**rule, "no_self": flag(self.no_self, "no_self")}


@dataclass(frozen=True)
class _Counted(Rule):
    count: int
    _: KW_ONLY
    no_self: bool = False
    distinct: bool = False

    def _counted(self, member: str, bits: int) -> dict[str, Any]:
        return {
            member: whole(self.count, "count", bits),
            "no_self": flag(self.no_self, "no_self"),
            "distinct": flag(self.distinct, "distinct"),
        }


class Total(_Counted):
    """`count` edges, each between a random source and target. Unless `distinct`, pairs may repeat."""

    def _members(self, sources: Population, targets: Population) -> dict[str, Any]:
        return self._counted("total", 64)


class InDegree(_Counted):
    """`count` random sources for each target."""

    def _members(self, sources: Population, targets: Population) -> dict[str, Any]:
        return self._counted("in_degree", 32)


class OutDegree(_Counted):
    """`count` random targets for each source."""

    def _members(self, sources: Population, targets: Population) -> dict[str, Any]:
        return self._counted("out_degree", 32)
