"""The models as plain loops, one addition at a time, to judge the engine by.

They take the client's own models, inputs and changes, with positions for ids.
"""

import math
from collections import defaultdict
from dataclasses import replace
from decimal import Context, Decimal

import numpy as np

import spiked

NOISE_STREAM, BASELINE_STREAM, POISSON_STREAM = 0, 1, 2
WORD = 2**32
EXACT = Context(prec=70)


def exp(x):
    return float(EXACT.exp(Decimal(x)))


def random_word(seed, stream, step, position):
    """One word of Philox4x32-10."""
    counter = [position // 4, stream, step % WORD, step // WORD]
    key = [seed % WORD, seed // WORD]
    for _ in range(10):
        high0, low0 = divmod(0xD2511F53 * counter[0], WORD)
        high1, low1 = divmod(0xCD9E8D57 * counter[2], WORD)
        counter = [high1 ^ counter[1] ^ key[0], low1, high0 ^ counter[3] ^ key[1], low0]
        key = [(key[0] + 0x9E3779B9) % WORD, (key[1] + 0xBB67AE85) % WORD]
    return counter[position % 4]


def single(x):
    """Rounds to F32."""
    return float(np.float32(x))


def each(neurons, values):
    """Pairs of a neuron and its value, where one value may stand for all."""
    positions = [int(neuron) for neuron in neurons]
    return zip(positions, np.broadcast_to(values, len(positions)).tolist(), strict=True)


class Plain:
    """What the models share: the wiring, and inputs that change with time."""

    def __init__(self, wiring, model, *, seed=0, inputs=None, first_step=0):
        self.indptr, self.targets, self.weights = (np.asarray(part).tolist() for part in wiring)
        self.size = len(self.indptr) - 1
        self.model, self.seed, self.now = model, seed, first_step
        self.inputs = {name: self.begun(given) for name, given in (inputs or {}).items()}
        self.expiry = {}
        self.pending = defaultdict(list)

    def begun(self, given):
        """A drive or pulse without an origin begins now."""
        return replace(given, origin=self.now) if getattr(given, "origin", 0) is None else given

    def schedule(self, changes):
        for change in changes:
            self.pending[self.now if change.at is None else change.at].append(change)

    def apply(self, change):
        if change.setting is None:
            del self.inputs[change.name]
        elif isinstance(change.setting, spiked.Input):
            self.inputs[change.name] = self.begun(change.setting)
        else:
            old = self.inputs[change.name]
            field = {spiked.Drive: "values", spiked.Pulse: "amount", spiked.Poisson: "rates_hz"}[type(old)]
            self.inputs[change.name] = replace(old, **{field: change.setting})
        self.expiry[change.name] = self.now + change.expires_after if change.expires_after else math.inf

    def live(self, *kinds):
        """The unexpired inputs of these kinds, oldest first."""
        return [
            given
            for name, given in self.inputs.items()
            if isinstance(given, kinds) and self.now < self.expiry.get(name, math.inf)
        ]

    def drives(self):
        for given in self.live(spiked.Drive, spiked.Pulse):
            age = self.now - given.origin
            if isinstance(given, spiked.Drive):
                frames = np.atleast_2d(given.values)
                yield from each(given.neurons, frames[max(age, 0) // given.frame_steps % len(frames)])
            elif given.period == 0 or (age >= 0 and age % given.period < given.on_steps):
                yield from each(given.neurons, given.amount)

    def events(self):
        for given in self.live(spiked.Events):
            for step, event in zip(given.steps, each(given.neurons, given.amounts), strict=True):
                if step == self.now:
                    yield event

    def edges(self, source):
        return range(self.indptr[source], self.indptr[source + 1])

    def run(self, steps):
        """Returns each step's number of spikes, and who fired."""
        fired = []
        for _ in range(steps):
            for change in self.pending.pop(self.now, ()):
                self.apply(change)
            fired.append(self.step())
            self.now += 1
        return np.array([len(f) for f in fired], np.int32), np.array([i for f in fired for i in f], np.int32)


class PlainTick(Plain):
    def __init__(self, wiring, model, *, baseline=None, gains=((), ()), **common):
        super().__init__(wiring, model, **common)
        if baseline is None:
            draws = (random_word(self.seed, BASELINE_STREAM, 0, i) / WORD for i in range(self.size))
            baseline = [draw * model.baseline_max for draw in draws]
        self.baseline = [single(value) for value in baseline]
        self.gains = {edge: single(gain) for edge, gain in each(*gains)}
        self.membrane = [0.0] * self.size
        self.refractory = [0] * self.size

    def kicks(self):
        noise = [self.model, *self.live(spiked.Noise)][-1]
        for k in range(noise.kicks):
            yield random_word(self.seed, NOISE_STREAM, self.now, k) * self.size // WORD, noise.kick

    def step(self):
        model, membrane = self.model, self.membrane
        for neuron, amount in (*self.kicks(), *self.drives(), *self.events()):
            membrane[neuron] = single(membrane[neuron] + amount)
        fired = []
        for neuron in range(self.size):
            leaked = membrane[neuron] * model.decay
            if self.refractory[neuron]:
                self.refractory[neuron] -= 1
                membrane[neuron] = single(leaked)
            elif leaked + self.baseline[neuron] >= model.threshold:
                fired.append(neuron)
                membrane[neuron], self.refractory[neuron] = 0.0, model.refractory
            else:
                membrane[neuron] = single(leaked + self.baseline[neuron])
        for edge in (edge for source in fired for edge in self.edges(source)):
            target = self.targets[edge]
            total = membrane[target] + self.gains.get(edge, 1.0) * self.weights[edge] * model.scale
            # The second key puts +0 above -0.
            membrane[target] = single(max(total, model.floor, key=lambda x: (x, math.copysign(1, x))))
        return fired

    def state(self):
        return {
            "membrane": np.array(self.membrane, np.float32),
            "refractory": np.array(self.refractory, np.uint8),
        }


class PlainExpLIF(Plain):
    def __init__(self, wiring, model, **common):
        super().__init__(wiring, model, **common)
        self.leak, self.fade = exp(-model.dt_ms / model.tau_m_ms), exp(-model.dt_ms / model.tau_s_ms)
        if model.tau_m_ms == model.tau_s_ms:
            self.couple = self.leak * (model.dt_ms / model.tau_m_ms)
        else:
            self.couple = model.tau_s_ms / (model.tau_s_ms - model.tau_m_ms) * (self.fade - self.leak)
        self.u, self.g = [0.0] * self.size, [0.0] * self.size
        self.wakes = [0] * self.size
        self.arriving = defaultdict(lambda: defaultdict(int))

    def in_steps(self, ms):
        return round(ms / self.model.dt_ms)

    def pause_ms(self, neuron):
        pause = self.model.refractory_ms
        if any(not given.refractory and neuron in given.neurons for given in self.live(spiked.Poisson)):
            pause = 0
        for given in self.live(spiked.Refractory):
            pause = dict(each(given.neurons, given.periods_ms)).get(neuron, pause)
        return pause

    def poisson_events(self):
        rates = defaultdict(float)
        for given in self.live(spiked.Poisson):
            for neuron, rate in each(given.neurons, given.rates_hz):
                rates[neuron] += rate
        for neuron, rate in rates.items():
            if random_word(self.seed, POISSON_STREAM, self.now, neuron) < int(
                rate * self.model.dt_ms / 1000 * WORD
            ):
                yield neuron, self.model.per_event

    def step(self):
        model, u, g = self.model, self.u, self.g
        awake = [wakes <= self.now for wakes in self.wakes]
        steady = defaultdict(float)
        for neuron, amount in self.drives():
            steady[neuron] += amount
        fired = []
        for neuron in filter(awake.__getitem__, range(self.size)):
            u[neuron] = u[neuron] * self.leak + g[neuron] * self.couple
            if steady[neuron]:
                u[neuron] += steady[neuron] * (1 - self.leak)
            g[neuron] *= self.fade
            if u[neuron] > model.threshold - model.rest:
                fired.append(neuron)
        silenced = {int(neuron) for given in self.live(spiked.Silence) for neuron in given.neurons}
        for edge in (edge for source in fired if source not in silenced for edge in self.edges(source)):
            self.arriving[self.now + self.in_steps(model.delay_ms)][self.targets[edge]] += self.weights[edge]
        for neuron, synapses in self.arriving.pop(self.now, {}).items():
            if awake[neuron] and synapses:
                g[neuron] += synapses * model.per_synapse
        for neuron, amount in (*self.poisson_events(), *self.events()):
            if awake[neuron]:
                u[neuron] += amount
        for neuron in fired:
            u[neuron], g[neuron] = model.reset - model.rest, 0.0
            self.wakes[neuron] = self.now + self.in_steps(self.pause_ms(neuron))
        return fired

    def state(self):
        return {"u": np.array(self.u), "g": np.array(self.g)}


def network(wiring, model, **options):
    return (PlainTick if model.kind == "tick" else PlainExpLIF)(wiring, model, **options)
