"""A group's events: who emits them, who listens, and their history in the daemon."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spiked.descriptions._projection import LONGEST_DELAY
from spiked.v1 import description_pb2 as pb

from ._code import refusal
from ._deferred import array_of, values_of
from ._layout import Field, Owner
from ._queues import UNKNOWN
from ._recipes import Recipe, Rule, Values
from ._terms import Term
from ._timing import Timing


@dataclass(eq=False)
class Event:
    population: Owner
    name: str
    space: Any  # Brian2's array of the neurons that have it
    emitter: Any = None
    earlier: set[str] = field(default_factory=set)  # the objects that run before the emitter
    pathways: list[Any] = field(default_factory=list)
    stage: pb.Stage | None = None  # that emits it
    flag: Field | None = None

    def lag(self, listener: Any) -> int:
        """1 if it sees each event only in the next step of their clock."""
        return int(self.emitter is None or listener.name in self.earlier)

    def is_fresh_for(self, listener: Any, timing: Timing) -> bool:
        """Whether it runs later in the very step of the daemon's that emits the event."""
        return not self.lag(listener) and timing.phase(listener) == timing.phase(self.emitter)

    def seen_by(self, listener: Any, timing: Timing) -> tuple[pb.Over, list[Term]]:
        """What a stage for the neurons that have it runs over, and the condition on its statements."""
        if self.is_fresh_for(listener, timing):
            return pb.OVER_EVENT, []
        return pb.OVER_ALL, [Term(self.kept().name, "boolean")]

    def kept(self) -> Field:
        """A field that holds the event until it is next tested, as Brian2's array does."""
        space, count = self.space, self.population.count

        def get() -> NDArray[np.bool_]:
            had, listed = np.zeros(count, bool), array_of(space)
            had[listed[: listed[-1]]] = True
            return had

        def put(values: NDArray[Any]) -> None:
            neurons, listed = np.flatnonzero(values), array_of(space)
            listed[: len(neurons)], listed[-1] = neurons, len(neurons)

        if self.flag is None:
            self.flag = self.population.add(f"_had_{self.name}", bool, get=get, put=put, variable=space)
        return self.flag

    def delay(self, pathway: Any, timing: Timing, rule: Rule | None) -> Values:
        """In the daemon's steps, for edges with this rule."""
        queue, lag, every = pathway.queue, self.lag(pathway), timing.every(pathway.clock)
        more = lag * (every - 1) + timing.segment[pathway.name] - self._segment(timing)
        is_recipe = isinstance(queue.delays, Recipe) and queue.delays.rule == rule
        delays: Values = queue.delays if is_recipe else queue.measure()
        if queue.longest != UNKNOWN and (longest := queue.longest * every + more) > LONGEST_DELAY:
            raise refusal(pathway.name, f"its longest delay is {longest} steps, over {LONGEST_DELAY}")
        if (every, more) == (1, 0):
            return delays
        if isinstance(delays, Recipe):
            return delays.passed_to(f"clip({{}} * {every} + {more}, -1, {LONGEST_DELAY + 1})", np.int32)
        return (delays * np.int64(every) + more).astype(np.int32)

    def _segment(self, timing: Timing) -> int:
        return 0 if self.emitter is None else timing.segment[self.emitter.name]

    # Spikes on their way

    @property
    def history(self) -> str:
        return f"{self.population.name}.{self.name}.history"

    def _share(self, pathway: Any, sent: NDArray[np.int64]) -> NDArray[np.int64]:
        """Those of the group's spikes that the pathway has yet to deliver, with the ages that it sees."""
        ages, neurons = sent[0] - self.lag(pathway), sent[1]
        mine = (neurons >= pathway.spikes_start) & (neurons < pathway.spikes_stop)
        return np.array([ages, neurons])[:, mine & (ages < pathway.queue.longest)]

    def _all_sent(self) -> NDArray[np.int64]:
        each = [np.add(pathway.queue.sent, [[self.lag(pathway)], [0]]) for pathway in self.pathways]
        return np.unique(np.concatenate(each, axis=1), axis=1)

    def _is_agreed(self) -> bool:
        sent = self._all_sent()
        return all(self._share(it, sent).shape == it.queue.sent.shape for it in self.pathways)

    def measure_delays(self) -> None:
        """Afterwards no queue has a spike that is older than its longest delay."""
        for pathway in self.pathways:
            pathway.queue.measure()

    def reconcile(self) -> None:
        """The daemon has one history for all pathways, but a new or paused one has not seen the same."""
        if self._is_agreed():
            return
        self.measure_delays()
        if not self._is_agreed():
            for pathway in self.pathways:
                pathway.queue.spell_out(values_of(pathway.synapse_sources))

    def _newest_bit(self, timing: Timing, tick: int) -> int:
        clock = self.pathways[0].clock
        since = (tick - 1) % timing.ticks(clock) + 1
        return since * timing.segments - 1 - self._segment(timing)

    def bits(self, timing: Timing, tick: int) -> NDArray[np.int64]:
        """The history before this tick: which bits are set, and whose they are."""
        ages, neurons = self._all_sent()
        return np.array(
            [ages * timing.every(self.pathways[0].clock) + self._newest_bit(timing, tick), neurons]
        )

    def words(self, bits: NDArray[np.int64], size: int) -> NDArray[np.uint32]:
        words = np.zeros(size, np.uint32)
        places = bits[0] // 32 * self.population.count + bits[1]
        np.bitwise_or.at(words, places, (1 << bits[0] % 32).astype(np.uint32))
        return words

    def take(self, words: NDArray[np.uint32], timing: Timing, tick: int) -> None:
        places = np.flatnonzero(words)
        which, bit = np.nonzero(words[places, None] >> np.arange(32, dtype=np.uint32) & 1)
        planes, neurons = np.divmod(places[which], self.population.count)
        ages = (planes * 32 + bit - self._newest_bit(timing, tick)) // timing.every(self.pathways[0].clock)
        for pathway in self.pathways:
            pathway.queue.sent = self._share(pathway, np.array([ages, neurons], np.int64))
