"""The latest values of one variable of a few neurons."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spiked._arrays import pack, unpack
from spiked.errors import InvalidError, NotFoundError
from spiked.network import Network
from spiked.outputs import OutputKeywords, StepResult
from spiked.view._model import variables

MOST_TRACED = 6
_SAMPLES = 1000  # in a window
_REST = 40  # times as long as a read of the state took, before the next: the network waits for each


class Traces:
    """The viewer's own Steps return traces. While anything else runs the network, its state is read."""

    def __init__(self, network: Network) -> None:
        self._network, self._model = network, network._known.model
        self.units = variables(self._model)
        self.variable = next(iter(self.units), "")
        self.neurons: list[int] = []
        self.window = 1
        self._arrays: dict[str, list[int]] = {}  # state arrays, and the columns that each fills
        self._lock = threading.RLock()
        self._next_read = 0.0
        self.clear()

    def clear(self) -> None:
        with self._lock:
            self._steps, self._values = np.empty(0, np.int64), np.empty((0, len(self.neurons)), np.float32)

    def _read(self, name: str, neurons: list[int]) -> tuple[int, NDArray[Any]]:
        chosen = {"indices": pack(np.array(neurons, np.uint32))}
        request = {"network": self._network._ref, "names": [name], "neurons": chosen}
        state = self._network.server.call(read_state=request)
        return state.step - 1, unpack(state.arrays[0].values)

    def _array_of(self, variable: str, neuron: int) -> str:
        if not self._model.HasField("description"):
            return "u" if variable == "membrane" and self._model.HasField("exp_lif") else variable
        for population in self._model.description.populations:
            may_hold = population.HasField("neurons") or 0 <= neuron - population.first < population.count
            if may_hold:
                with suppress(InvalidError, NotFoundError):  # only the daemon knows a selection's members
                    self._read(f"{population.name}.{variable}", [neuron])
                    return f"{population.name}.{variable}"
        raise NotFoundError(f"not all of these neurons have the variable {variable!r}")

    def choose(self, neurons: list[int], variable: str) -> None:
        if neurons and variable not in self.units:
            raise NotFoundError(f"the network's neurons have no variable {variable!r} to trace")
        neurons = list(dict.fromkeys(self._network.graph.at(neurons).indices.tolist()))[-MOST_TRACED:]
        arrays: dict[str, list[int]] = {}
        for column, neuron in enumerate(neurons):
            arrays.setdefault(self._array_of(variable, neuron), []).append(column)
        with self._lock:
            self.neurons, self.variable, self._arrays = neurons, variable, arrays
            self.clear()

    def keywords(self) -> OutputKeywords:
        """For a Step, whose result then goes to `take`."""
        with self._lock:
            if not self.neurons:
                return {}
            every = min(max(self.window // _SAMPLES, 1), 2**32 - 1)
            traced = self._network.graph.at(self.neurons)
            return {"traces": traced, "trace_every": every, "trace_variable": self.variable}

    def take(self, asked: OutputKeywords, result: StepResult) -> None:
        with self._lock:
            if (
                asked.get("trace_variable") == self.variable
                and result.traces.indices.tolist() == self.neurons
            ):
                self._add(result.traces.steps, result.traces.values)

    def _add(self, steps: NDArray[np.int64], values: NDArray[Any]) -> None:
        """It keeps more than a window, as a page's spikes may lag behind."""
        fresh = steps > (self._steps[-1] if len(self._steps) else -1)
        self._steps = np.concatenate([self._steps, steps[fresh]])[-4 * _SAMPLES :]
        with np.errstate(over="ignore"):
            self._values = np.concatenate([self._values, values[fresh]], dtype=np.float32)[-4 * _SAMPLES :]

    def sample(self, step: int) -> None:
        """Reads the state, if the network has moved on to this step and it is time to."""
        with self._lock:
            start, is_known = time.monotonic(), len(self._steps) and self._steps[-1] >= step - 1
            if not self.neurons or is_known or start < self._next_read:
                return
            values = np.empty((1, len(self.neurons)))
            for name, columns in self._arrays.items():
                step, values[0, columns] = self._read(name, [self.neurons[k] for k in columns])
            self._add(np.array([step]), values + (self._model.exp_lif.rest if "u" in self._arrays else 0))
            self._next_read = start + _REST * (time.monotonic() - start)

    def within(self, first: int, end: int) -> tuple[list[int], NDArray[np.int64], NDArray[np.float32]]:
        with self._lock:
            shown = (self._steps >= first) & (self._steps < end)
            return self.neurons, self._steps[shown], self._values[shown]
