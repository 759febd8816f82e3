"""The calls that one page can make. They run on several threads, so that a slow one holds up no frame."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from spiked._arguments import real, text
from spiked.errors import ConflictError, InvalidError, SpikedError
from spiked.v1 import network_pb2 as pb
from spiked.view import _inputs
from spiked.view._activity import Window
from spiked.view._catalogue import Terms
from spiked.view._feed import Feed
from spiked.view._picture import Picture
from spiked.view._runner import clock_speed
from spiked.view._traces import MOST_TRACED
from spiked.view._watched import Status, Watched

_LEAST_WINDOW, _MOST_WINDOW = 10, 1 << 40  # steps


def _speed(speed: float | None) -> float:
    """JSON has no infinity."""
    return math.inf if speed is None else speed


def _mover(status: Status) -> str:
    """What runs the network, if anything does."""
    if status.info.clock.state != pb.CLOCK_STATE_OFF:
        return "clock" if status.info.clock.state == pb.CLOCK_STATE_RUNNING else "paused clock"
    if status.subject.runner.is_stepping:
        return "viewer"
    return "client" if status.info.target_step > status.info.step else "nothing"


class Session:
    def __init__(self, watched: Watched) -> None:
        self._watched = watched
        self._lock = threading.Lock()  # for frames, which alone change the session
        self._picture: Picture | None = None
        self._feed: Feed | None = None
        self._window = Window(1, 0)
        self._epoch = (0, 0)
        self._shown: object = None  # all that the latest activity depended on
        self._events = len(watched.events)
        self._script_lines = 0  # that the page has
        self._closed = False

    def answer(self, name: str, arguments: dict[str, Any]) -> Any:
        subject = self._watched.subject()
        catalogue, runner = subject.catalogue, subject.runner
        calls: dict[str, Callable[..., Any]] = {
            "frame": self._frame,
            "search": lambda words: catalogue.search(text(words, "the search")),
            "neuron_at": lambda point: self._shows().listed(self._shows().neuron_at(point)),
            "select": self._select,
            "partners": self._partners,
            "trace": self._trace,
            "run": lambda speed: runner.run(_speed(speed)),
            "pause": runner.pause,
            "set_speed": lambda speed: runner.set_speed(_speed(speed)),
            "stimulate": partial(_inputs.stimulate, subject),
            "silence": partial(_inputs.silence, subject),
            "remove": partial(_inputs.remove, subject),
        }
        return calls[name](**arguments)

    def release(self) -> None:
        """Ends the page's stream. Its next frame opens another."""
        with self._lock:
            if self._feed is not None:
                self._feed.close()

    def close(self) -> None:
        self._closed = True
        self.release()

    def _shows(self) -> Picture:
        if self._picture is None:
            raise ConflictError("the page has no scene yet")
        return self._picture

    # Frames

    def _frame(self, column: str | None, window_ms: float, terms: Terms | None) -> dict[str, Any]:
        """The status, with the scene and the activity if they have changed; or else the trouble."""
        if not 0 < real(window_ms, "the window") < math.inf:
            raise InvalidError(f"the window must be above 0 ms, not {window_ms}")
        with self._lock:
            try:
                if self._closed:
                    raise ConflictError("The viewer has been closed.")
                frame = self._show(self._watched.status(), column, window_ms, terms)
            except SpikedError as error:
                frame = {"trouble": str(error)}
            events = self._watched.events[self._events :]
            self._events += len(events)
            return {**frame, "events": events}

    def _show(
        self, status: Status, column: str | None, window_ms: float, terms: Terms | None
    ) -> dict[str, Any]:
        subject, info = status.subject, status.info
        length = min(max(round(window_ms / info.dt_ms), _LEAST_WINDOW), _MOST_WINDOW)
        if self._feed is None or self._epoch != (info.id, info.epoch):
            if self._feed is not None:
                self._feed.close()
            self._feed, self._window = Feed(subject.network), Window(length, info.neurons)
            self._epoch = info.id, info.epoch
        self._window.resize(length)
        subject.traces.window = length
        if not subject.runner.is_stepping:
            subject.traces.sample(info.step)
        if (spikes := self._feed.read(status.steps_a_second + status.spikes_a_second)) is not None:
            self._window.add(spikes)

        frame: dict[str, Any] = {"status": self._status(status)}
        columns, picture = subject.catalogue.groupings, self._picture
        column = column if column in columns else columns[0]
        if picture is None or (picture.subject, picture.column) != (subject, column):
            picture = Picture(subject, column or "")
            frame["scene"] = {**picture.scene(), "network": str(info.id)}
            self._picture, self._script_lines = picture, 0
            return frame  # the page's selection may be of the network before
        frame["python"] = subject.script.lines[self._script_lines :]
        self._script_lines += len(frame["python"])
        traced, samples, _ = subject.traces.within(self._window.end - length, self._window.end)
        shown = picture, self._window, self._window.end, length, terms, traced, samples.tobytes()
        if shown != self._shown:
            frame["activity"], self._shown = picture.activity(self._window, terms), shown
        return frame

    def _status(self, status: Status) -> dict[str, Any]:
        subject, info = status.subject, status.info
        clocked = info.clock.state != pb.CLOCK_STATE_OFF
        speed = clock_speed(info.clock, info.dt_ms) if clocked else subject.runner.speed
        return {
            "step": str(info.step),
            "speed": status.steps_a_second * info.dt_ms / 1000,
            "set_speed": None if math.isinf(speed) else speed,
            "mover": _mover(status),
            "failure": subject.runner.failure,
            "controls": status.controls,
            "variable": subject.traces.variable,
            "unit": subject.traces.units.get(subject.traces.variable, ""),
            "inputs": [
                {
                    "name": x.name,
                    "kind": x.kind,
                    "neurons": x.neurons,
                    "own": x.name.startswith(_inputs.PREFIX),
                }
                for x in info.inputs
            ],
        }

    # The selection

    def _select(self, terms: Terms) -> dict[str, Any]:
        picture = self._shows()
        catalogue = picture.subject.catalogue
        chosen = catalogue.select(terms)
        return {
            "title": catalogue.title(terms),
            "count": len(chosen),
            "first": [catalogue.describe(neuron) for neuron in chosen.indices[:MOST_TRACED].tolist()],
            "annotations": catalogue.annotations(chosen),
            "highlight": picture.highlight(chosen.indices),
            "place": picture.place(chosen.indices),
        }

    def _partners(self, terms: Terms, asked: bool) -> dict[str, Any] | None:
        picture = self._shows()
        subject = picture.subject
        if (found := subject.partners.of(subject.catalogue.select(terms).indices, asked)) is None:
            return None
        sources, targets = (
            [{**picture.listed(k), "weight": weight, "place": picture.place([k])} for k, weight in side]
            for side in found
        )
        return {"sources": sources, "targets": targets, "unit": subject.partners.unit}

    def _trace(self, neurons: list[int], variable: str) -> None:
        self._watched.subject().traces.choose(neurons, variable)
