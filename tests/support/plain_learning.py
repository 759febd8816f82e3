"""Reward-modulated STDP on top of the plain tick loop, from each neuron's latest spike."""

from decimal import Decimal

import numpy as np

import spiked
from tests.support.plain import EXACT, PlainTick, exp, single


def tanh(x):
    growth = EXACT.exp(EXACT.multiply(2, Decimal(x)))
    return float(EXACT.divide(EXACT.subtract(growth, 1), EXACT.add(growth, 1)))


class PlainLearner(PlainTick):
    def __init__(self, wiring, model, edges, rule, **options):
        super().__init__(wiring, model, **options)
        self.rule = rule
        self.frozen = False
        self.traces = dict.fromkeys(sorted(map(int, edges)), 0.0)
        self.gains = {**dict.fromkeys(self.traces, 1.0), **self.gains}
        self.sources = {edge: source for source in range(self.size) for edge in self.edges(source)}
        self.latest_spike = {}
        self.trace_decay = single(exp(-model.dt_ms / rule.trace_tau_ms))
        gaps = range(1, round(rule.window_ms / model.dt_ms) + 1)
        self.nearness = {gap: exp(-(gap * model.dt_ms) / rule.pair_tau_ms) for gap in gaps}

    def apply(self, change):
        if not isinstance(change, spiked.Reward):
            super().apply(change)
        elif change.amount and not self.frozen:
            rule, push = self.rule, self.rule.rate * tanh(change.amount)
            for edge, trace in self.traces.items():
                moved = self.gains[edge] + (push * trace - rule.recovery * (self.gains[edge] - 1))
                self.gains[edge] = single(min(max(moved, rule.min_gain), rule.max_gain))

    def step(self):
        fired = super().step()
        firing, limit = set(fired), single(self.rule.trace_limit)
        for edge, trace in self.traces.items():
            source, target = self.sources[edge], self.targets[edge]
            trace = single(trace * self.trace_decay)
            for later, earlier, size in (
                (target, source, self.rule.potentiation),
                (source, target, -self.rule.depression),
            ):
                gap = self.now - self.latest_spike.get(earlier, self.now)
                if later in firing and gap in self.nearness:
                    trace = single(trace + single(size * self.nearness[gap]))
            self.traces[edge] = min(max(trace, -limit), limit)
        self.latest_spike.update(dict.fromkeys(fired, self.now))
        return fired

    def state(self):
        return {**super().state(), "traces": np.array(list(self.traces.values()), np.float32)}
