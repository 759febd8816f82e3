"""What one page shows of one network: the scene, which seldom changes, and frames of activity."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spiked.view._activity import RASTER_COLUMNS, RasterRows, Window
from spiked.view._catalogue import Terms
from spiked.view._model import stimuli
from spiked.view._positions import packed, stacked
from spiked.view._watched import Subject

MOST_DRAWN = 200_000  # so that the scene is less than a second's bytes
_MOST_ACTIVE = 8


class Picture:
    def __init__(self, subject: Subject, column: str) -> None:
        self.subject, self.column = subject, column
        self._grouping = subject.catalogue.grouping(column)
        self._rows = RasterRows(self._grouping)
        known = subject.positions
        self.points, self._layers = stacked(self._grouping) if known is None else (known, [])
        placed = np.flatnonzero(np.isfinite(self.points[:, 0]))
        # At random, because an even stride would beat against a lattice.
        self._drawn = np.sort(np.random.default_rng(0).permutation(placed)[:MOST_DRAWN])
        self._terms: Terms | None = None
        self._selected: NDArray[np.int32] | None = None

    def scene(self) -> dict[str, Any]:
        subject, grouping = self.subject, self._grouping
        network, model = subject.network, subject.network._known.model
        groups = zip(grouping.labels, grouping.terms, grouping.sizes, self._rows.heights, strict=True)
        return {
            "name": network.name,
            "model": model.WhichOneof("kind"),
            "neurons": network.graph.neurons,
            "dt_ms": network.dt_ms,
            "column": self.column,
            "columns": subject.catalogue.groupings,
            "groups": [
                {"label": label, "terms": terms, "size": int(size), "rows": int(rows)}
                for label, terms, size, rows in groups
            ],
            "layers": self._layers,
            "points": packed(self.points[self._drawn]),
            "codes": grouping.codes[self._drawn],
            "stimuli": stimuli(model),
            "variables": list(subject.traces.units),
        }

    def neuron_at(self, point: int) -> int:
        return int(self._drawn[point])

    def highlight(self, neurons: NDArray[np.int32]) -> NDArray[np.uint8]:
        """A bit for each point of the scene."""
        return np.packbits(np.isin(self._drawn, neurons), bitorder="little")

    def place(self, neurons: Any) -> list[float] | None:
        """The middle of those that have a position."""
        points = self.points[neurons]
        points = points[np.isfinite(points[:, 0])]
        return points.mean(axis=0).tolist() if len(points) else None

    def activity(self, window: Window, terms: Terms | None) -> dict[str, Any]:
        catalogue, sizes = self.subject.catalogue, self._grouping.sizes
        if terms != self._terms:
            self._selected, self._terms = None if terms is None else catalogue.select(terms).indices, terms
        counts = window.counts()
        hz = 1000 / (window.seen * self.subject.network.dt_ms) if window.seen else 0
        self._rows.favour(counts)
        active = np.flatnonzero(counts)
        totals = np.bincount(self._grouping.codes[active], counts[active], len(sizes))
        most = active[
            np.argsort(-counts[active].clip(max=32767).astype(np.int16), kind="stable")[:_MOST_ACTIVE]
        ]
        first = window.end - window.length
        traced, steps, values = self.subject.traces.within(first, window.end)
        return {
            "end": str(window.end),
            "length": window.length,
            "seen": window.seen,
            "spans": [[(step - first) / window.length for step in span] for span in window.spans],
            "glow": window.glow(self._drawn),
            "rates": (totals * hz / np.maximum(sizes, 1)).tolist(),
            "selected_rate": None if self._selected is None else float(counts[self._selected].mean() * hz),
            "active": len(active),
            "most_active": [{**self.listed(k), "rate": float(counts[k] * hz)} for k in most.tolist()],
            "columns": RASTER_COLUMNS,
            "rows": self._rows.neurons.astype(np.uint32),
            "raster": window.raster(np.concatenate([self._rows.neurons, np.array(traced, np.intp)])),
            "traced": [self.listed(neuron) for neuron in traced],
            "trace_times": ((steps - first) / window.length).astype(np.float32),
            "trace_values": values,
        }

    def listed(self, neuron: int) -> dict[str, Any]:
        return {**self.subject.catalogue.describe(neuron), "group": int(self._grouping.codes[neuron])}
