"""PyNN's spike sources.

A source may fire several times in a step, but an event happens once. So `spike` stands for the first of them,
and the events `extra_0`, `extra_1` and so on are the binary digits of how many more there are.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import count

import numpy as np
from pyNN.errors import InvalidParameterValueError
from pyNN.standardmodels import cells

from spiked.descriptions import Field, Neuron
from spiked.v1 import description_pb2 as pb

from ._parts import Part, Phase, population_part
from ._values import ACTIVE, NEVER, Array, Untranslated, Values, nearest_steps, padded, steps_until

MOST_DIGITS = 10
_LATE_SHARE = 1e-3  # of a Poisson source's spikes, which may find their step full and wait for the next


def extra_event(digit: int) -> str:
    return f"extra_{digit}"


def window(values: Values, dt: float) -> Values:
    """The steps in which a random source fires."""
    start, stop = values["start"], values["start"] + values["duration"]
    return {"first_step": nearest_steps(start, dt), "end_step": nearest_steps(stop, dt)}


def _counting(name: str, size: int, model: Neuron, digits: int, dt: float) -> Part:
    """For a model whose update leaves the step's spikes in `count`."""
    lines = [model.update, "spike = count > 0"]
    if digits:
        lines += [
            "extra = max(count - 1, 0)",
            *(f"{extra_event(k)} = extra // {2**k} % 2 == 1" for k in range(digits)),
        ]
        model = model.changed(state={"extra": Field(0, type="i32")})
    part = population_part(name, size, model.changed(update="\n".join(lines)), dt)
    part.message.events.extend(map(extra_event, range(digits)))
    return part


def extras_part(source: str, size: int, digits: int, dt: float) -> Part:
    """A neuron for each digit of each source, so that the extra spikes can be recorded."""
    worth = Field(np.repeat(2 ** np.arange(digits), size), type="i32")
    model = Neuron(parameters={"worth": worth, "source": Field(np.tile(np.arange(size), digits), type="i32")})
    part = population_part(f"{source}__extra", size * digits, model, dt)
    part.add(Phase.AFTER_UPDATE, "extra spikes", f"spike = {source}.extra[source] // worth % 2 == 1")
    return part


class SpikeSource(Untranslated):
    def _digits(self, values: Values, dt: float) -> int:
        """How many extra events it needs."""
        return 0

    def _part(self, name: str, size: int, values: Values, digits: int, dt: float, step: int) -> Part:
        raise NotImplementedError


class SpikeSourcePoisson(SpikeSource, cells.SpikeSourcePoisson):
    def _digits(self, values: Values, dt: float) -> int:
        mean = float(values["rate"].max()) * dt / 1000

        def late(room: int) -> float:
            log_chances = (
                (k, k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(room, 4 * room + 9)
            )
            return sum((k - room) * math.exp(log_chance) for k, log_chance in log_chances)

        if not mean or mean > 2**MOST_DIGITS:
            return MOST_DIGITS + 1 if mean else 0
        return next(k for k in count() if 2**k > mean and late(2**k) <= _LATE_SHARE * mean)

    def _part(self, name: str, size: int, values: Values, digits: int, dt: float, step: int) -> Part:
        model = Neuron(
            parameters={"rate": Field(values["rate"], "Hz"), **window(values, dt)},
            state={"waiting": Field(0, type="i64"), "rate_in_reach": 0},
            update=f"""
                mean = (where({ACTIVE}, rate, 0) + input_rate) * dt / 1000
                rate_in_reach = where(mean < {2**digits}, 1, inf)  # an input's rate that is not stops the run
                waiting += poisson(mean) + (input_events != 0)
                count = min(waiting, {2**digits})
                waiting -= count
            """,
        )
        return _counting(name, size, model, digits, dt)


def _renewal(name: str, size: int, model: Neuron, begin: str, rate_hz: Array, dt: float) -> Part:
    """For a model that fires when it has used up `left`. `begin` draws the first amount."""
    if rate_hz.max() * dt > 500:
        raise NotImplementedError(
            f"{name} would fire at {rate_hz.max():g} Hz, but spiked runs this kind of source only up to "
            f"half a spike a step, which is {500 / dt:g} Hz"
        )
    model = model.changed(state={"left": 0, "begun": False}, threshold=f"left < 0 and {ACTIVE}")
    part = population_part(name, size, model, dt)
    part.message.events.append("begin")
    part.add(Phase.CLEAR_CURRENTS, "begin", "begin = not begun; begun = true")
    part.add(Phase.CURRENTS, "begin", begin, over=pb.OVER_EVENT, event="begin")
    return part


class SpikeSourceGamma(SpikeSource, cells.SpikeSourceGamma):
    def _part(self, name: str, size: int, values: Values, digits: int, dt: float, step: int) -> Part:
        model = Neuron(
            parameters={"alpha": values["alpha"], "beta": Field(values["beta"], "Hz"), **window(values, dt)},
            update=f"left -= beta * dt / 1000 if {ACTIVE}",
            reset="left += gamma(alpha)",
        )
        stationary = "left = uniform() * gamma(alpha + 1)"
        return _renewal(name, size, model, stationary, np.asarray(values["beta"] / values["alpha"]), dt)


class SpikeSourcePoissonRefractory(SpikeSource, cells.SpikeSourcePoissonRefractory):
    """`rate` is the mean rate, with the dead time counted in."""

    def _part(self, name: str, size: int, values: Values, digits: int, dt: float, step: int) -> Part:
        rate, pause = values["rate"], values["tau_refrac"]
        if np.any(rate * pause >= 1000):
            raise InvalidParameterValueError(f"{name}: tau_refrac must be shorter than the mean interval")
        hazard = "rate / (1000 - rate * tau_refrac)"
        model = Neuron(
            parameters={"rate": Field(rate, "Hz"), "tau_refrac": Field(pause, "ms"), **window(values, dt)},
            state={"dead": Field(0, "ms")},
            update=f"left -= {hazard} * clip(dt - dead, 0, dt) if {ACTIVE}\ndead = max(dead - dt, 0)",
            reset=f"""
                dead = tau_refrac + where(rate > 0, left / ({hazard}), 0)  # from the spike's time in the step
                left = exponential() + {hazard} * min(dead, 0)
            """,
        )
        stationary = """left = exponential()
            dead = where(uniform() < rate * tau_refrac / 1000, uniform() * tau_refrac, 0)"""
        return _renewal(name, size, model, stationary, rate, dt)


@dataclass(frozen=True)
class Spikes:
    """Given spikes, by neuron and then by time. No step ends at time 0, so one there takes the first."""

    positions: Array
    times: Array
    steps: Array

    @classmethod
    def of(cls, values: Values, dt: float) -> Spikes:
        trains = values["spike_times"]
        times = np.concatenate(list(trains))
        positions = np.repeat(np.arange(len(trains)), [len(train) for train in trains])
        return cls(positions, times, np.maximum(steps_until(times, dt) - 1, 0))

    def by_step(self, positions: Array) -> Spikes:
        """Those of these neurons, in order of step instead."""
        own = np.flatnonzero(np.isin(self.positions, positions))
        own = own[np.argsort(self.steps[own], kind="stable")]
        return Spikes(self.positions[own], self.times[own], self.steps[own])

    def distinct(self) -> tuple[Array, Array]:
        """The first spike of each neuron's each step, and how many that step has."""
        is_first = (np.diff(self.positions, prepend=-1) != 0) | (np.diff(self.steps, prepend=-1) != 0)
        firsts = np.flatnonzero(is_first)
        return firsts, np.diff(firsts, append=len(self.steps))


class SpikeSourceArray(SpikeSource, cells.SpikeSourceArray):
    def _digits(self, values: Values, dt: float) -> int:
        return int(Spikes.of(values, dt).distinct()[1].max(initial=1) - 1).bit_length()

    def _part(self, name: str, size: int, values: Values, digits: int, dt: float, step: int) -> Part:
        spikes = Spikes.of(values, dt)
        firsts, counts = spikes.distinct()
        ahead = spikes.steps[firsts] >= step
        firsts, counts = firsts[ahead], counts[ahead]
        ends = np.cumsum(np.bincount(spikes.positions[firsts], minlength=size))
        model = Neuron(
            parameters={
                "steps": Field(padded(np.insert(spikes.steps[firsts], ends, NEVER), NEVER), table=True),
                "counts": Field(padded(np.insert(counts, ends, 0), 0), type="i32", table=True),
            },
            state={"next": Field(np.append(0, ends[:-1]) + np.arange(size), type="i32")},
            update="""
                due = steps[next] <= step
                count = where(due, counts[next], input_events != 0)
                next += due
            """,
        )
        part = _counting(name, size, model, digits, dt)
        part.cursors = ["next"]
        return part
