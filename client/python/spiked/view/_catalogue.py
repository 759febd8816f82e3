"""What is known of a graph's neurons, and how a page names some of them.

A page gives a selection as terms, all of which must hold: `["neuron", position]`, `["group", name]` or
`["value", column, code]`. No terms at all select every neuron.
"""

from __future__ import annotations

import keyword
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spiked._arguments import whole
from spiked.errors import InvalidError, NotFoundError
from spiked.graph import Graph
from spiked.selection import Selection, find_column

Terms = list[list[Any]]

MOST_GROUPS = 12
GROUPS = ""  # as a column's name, it stands for the graph's groups
_COORDINATES = ("x", "y", "z", "position")
_FIRST_CHOICES = ("population", "super_class", "class", "layer", "region", "type")
_MOST_FOUND, _MOST_COLUMNS, _MOST_VALUES, _LONGEST_TEXT = 12, 40, 4, 200


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"


@dataclass(frozen=True)
class Grouping:
    """Every neuron in one of a few groups. The last has no term if it gathers the rest."""

    labels: list[str]
    terms: list[Terms | None]
    codes: NDArray[np.uint8]

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        return np.bincount(self.codes, minlength=len(self.labels))


class Catalogue:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.columns = [column for column in graph.annotations if column not in _COORDINATES]
        self.ids: NDArray[np.uint64] | None = None
        with suppress(NotFoundError):  # a network may be shared without its graph
            self.ids = graph.ids
        self._label_columns = [*filter(None, map(self._column, ("name", "type", "population")))]

    def _column(self, key: str) -> str | None:
        try:
            return find_column(self.columns, key, "")
        except NotFoundError:
            return None

    def _value(self, column: str, neuron: int) -> str:
        values, codes = self.graph.annotations.coded(column)
        return shortened(values[codes[neuron]])

    def describe(self, neuron: int) -> dict[str, Any]:
        """Ids go as text, because JavaScript's numbers would round them."""
        label = next(filter(None, (self._value(column, neuron) for column in self._label_columns)), "")
        return {"neuron": neuron, "id": str(neuron if self.ids is None else self.ids[neuron]), "label": label}

    # Groupings

    @cached_property
    def groupings(self) -> list[str]:
        """The columns to colour by, the likeliest first."""
        likely = [*filter(None, map(self._column, _FIRST_CHOICES)), *[GROUPS] * bool(self.graph.groups)]
        if not likely:
            sizes = (
                (name, len(self.graph.annotations.coded(name)[0])) for name in self.columns[:_MOST_COLUMNS]
            )
            likely = [next((name for name, size in sizes if 1 < size <= MOST_GROUPS), GROUPS)]
        return list(dict.fromkeys([*likely, *self.columns]))

    def grouping(self, column: str) -> Grouping:
        """The commonest values. If each is a block of neurons, as layers are, they keep that order."""
        if column == GROUPS:
            largest = sorted(self.graph._info.groups, key=lambda group: -group.neurons)[:MOST_GROUPS]
            values = [group.name for group in largest]
            terms: list[Terms] = [[["group", name]] for name in values]
            codes = np.full(self.graph.neurons, len(values), np.int32)
            for code in reversed(range(len(values))):
                codes[self.graph.group(values[code]).indices] = code
            values = [*values, ""]
        else:
            values, codes = self.graph.annotations.coded(column)
        sizes = np.bincount(codes, minlength=len(values)) * np.array([bool(value) for value in values])
        kept = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), MOST_GROUPS)].tolist()
        if np.count_nonzero(np.diff(codes)) <= len(kept):
            kept.sort(key=lambda code: int(np.argmax(codes == code)))
        places = np.full(len(values), len(kept), np.uint8)
        places[kept] = np.arange(len(kept))
        labels = [shortened(values[code]) for code in kept]
        chosen: list[Terms | None] = [terms[k] if column == GROUPS else [["value", column, k]] for k in kept]
        if sizes[kept].sum() < self.graph.neurons or not kept:
            labels.append("others" if kept else "all neurons")
            chosen.append(None if kept else [])
        return Grouping(labels, chosen, places[codes])

    # Selections

    def select(self, terms: Terms) -> Selection:
        members = np.ones(self.graph.neurons, bool)
        for kind, *term in terms:
            if kind == "value":
                members &= self.graph.annotations.coded(term[0])[1] == whole(term[1], "a value's code")
            elif kind in ("neuron", "group"):
                named = self.graph.at([term[0]]) if kind == "neuron" else self.graph.group(term[0])
                members &= np.bincount(named.indices, minlength=len(members)) > 0
            else:
                raise InvalidError(f"a selection has no term {kind!r}")
        if not members.any():
            raise NotFoundError("no neuron is selected")
        return self.graph.at(members) if terms else self.graph.all

    def python(self, terms: Terms) -> str:
        """An expression for the same neurons."""
        parts, wanted = [], {}
        for kind, *term in terms:
            if kind == "neuron":
                neuron = whole(term[0], "a neuron's position")
                parts.append(f"at({neuron})" if self.ids is None else f"select({self.ids[neuron]})")
            elif kind == "group":
                parts.append(f"group({term[0]!r})")
            else:
                wanted[term[0]] = self.graph.annotations.coded(term[0])[0][term[1]]
        if not all(key.isascii() and key.isidentifier() and not keyword.iskeyword(key) for key in wanted):
            parts.append(f"select(**{wanted!r})")
        elif wanted:
            parts.append(f"select({', '.join(f'{key}={value!r}' for key, value in wanted.items())})")
        return " & ".join(f"graph.{part}" for part in parts) or "graph.all"

    def title(self, terms: Terms) -> str:
        def word(kind: str, *term: Any) -> str:
            if kind == "value":
                return shortened(self.graph.annotations.coded(term[0])[0][term[1]])
            known = self.describe(term[0]) if kind == "neuron" else {"label": term[0]}
            return str(known["label"] or f"Neuron {known['id']}")

        return ", ".join(word(*term) for term in terms) or "All neurons"

    def annotations(self, chosen: Selection) -> list[dict[str, Any]]:
        """Each column's commonest values among these neurons."""
        found = []
        for column in self.columns[:_MOST_COLUMNS]:
            values, codes = self.graph.annotations.coded(column)
            present, counts = np.unique(codes[chosen.indices], return_counts=True)
            order = [k for k in np.argsort(-counts, kind="stable")[: _MOST_VALUES + 1] if values[present[k]]]
            entries = [
                {"text": shortened(values[code]), "count": int(count), "term": ["value", column, int(code)]}
                for code, count in zip(present[order], counts[order], strict=True)
            ]
            if entries:
                more = len(entries) > _MOST_VALUES
                found.append({"column": column, "values": entries[:_MOST_VALUES], "more": more})
        return found

    def search(self, text: str) -> list[dict[str, Any]]:
        """An id, and the groups and values that contain this text: whole matches first, then beginnings."""
        sought, found = text.strip().casefold(), []
        if not sought:
            return []

        def rank(value: str) -> tuple[bool, int]:
            return not value.casefold().startswith(sought), len(value)

        if sought.isascii() and sought.isdecimal() and len(sought) <= 20 and int(sought) < 2**64:
            ids = np.arange(self.graph.neurons, dtype=np.uint64) if self.ids is None else self.ids
            found += [(sought, "id", 1, ["neuron", int(k)]) for k in np.flatnonzero(ids == np.uint64(sought))]
        for column in self.columns:
            values, codes = self.graph.annotations.coded(column)
            matches = [code for code, value in enumerate(values) if sought in value.casefold()]
            best = sorted((rank(values[code]), code) for code in matches)[:_MOST_FOUND]
            sizes = np.bincount(codes, minlength=len(values)) if best else codes
            found += [(values[k], column, int(sizes[k]), ["value", column, k]) for _, k in best if sizes[k]]
        known = {(value, count) for value, _, count, _ in found}
        for group in self.graph._info.groups:
            if sought in group.name.casefold() and group.neurons and (group.name, group.neurons) not in known:
                found.append((group.name, "group", group.neurons, ["group", group.name]))
        found.sort(key=lambda entry: rank(entry[0]))
        return [
            {"text": shortened(value), "kind": kind, "count": count, "terms": [term]}
            for value, kind, count, term in found[:_MOST_FOUND]
        ]
