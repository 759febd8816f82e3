"""Open what the user gave as edges or as a neuron table, with the reader for its format."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from spiked.importing import _columns
from spiked.importing._arrays import ARRAY_FORMS, array_entries, is_array, stored_entries
from spiked.importing._columnar import ArrowFile, FrameTable
from spiked.importing._delimited import open_text
from spiked.importing._edges import EdgeTable
from spiked.importing._errors import DataError, listing
from spiked.importing._files import Part, is_path, locate, parts_of
from spiked.importing._graphs import GRAPH_FORMS, NODE_IDS, graph_tables, is_graph, read_graph
from spiked.importing._grid import Grid, Sheet
from spiked.importing._kinds import names_gap_junctions
from spiked.importing._layouts import HEADERLESS, frame_entries, labelled_entries, unlabelled
from spiked.importing._matrix import Entries, Matrix
from spiked.importing._neurons import NeuronTable
from spiked.importing._options import Options
from spiked.importing._rows import Kind
from spiked.importing._table import Table

T = TypeVar("T")
LONGEST_MATRIX = 500_000


class _NotThatTable(DataError):
    """A sheet or a member holds something else, such as a legend."""


@dataclass
class _Edges:
    label: str
    content: Table | Entries
    kind: Kind = Kind.CHEMICAL
    nodes: Table | None = None


class Sources:
    """The files of one import, which stay unpacked as long as `scratch` is open."""

    def __init__(self, options: Options, notes: list[str], scratch: ExitStack) -> None:
        self._options, self._notes, self._scratch = options, notes, scratch
        self._ends = _columns.SOURCE.named(options.source), _columns.TARGET.named(options.target)

    def open(
        self, edges: Any, ids: Any, neurons: Sequence[Any]
    ) -> tuple[EdgeTable | Matrix, list[NeuronTable]]:
        options, notes = self._options, self._notes
        found = self._one(edges, self._stored_edges, "edges") if is_path(edges) else self._given_edges(edges)
        reader: EdgeTable | Matrix
        if isinstance(found.content, Entries):
            reader = Matrix(found.label, found.content, ids, found.kind, options, notes)
        elif ids is not None or options.matrix_rows is not None:
            raise DataError(f"ids and matrix_rows are for a matrix, but {found.label} is a list of edges")
        else:
            reader = EdgeTable(found.content, found.kind, options, notes)
        named = None if reader.by_position else reader.identifiers.named
        tables = [
            NeuronTable(*self.neuron_table(x, i), named, options, notes) for i, x in enumerate(neurons, 1)
        ]
        if found.nodes is not None:
            tables.append(NeuronTable(found.nodes, _columns.NEURON.named(NODE_IDS), named, options, notes))
        return reader, tables

    def _one(self, source: Any, read: Callable[[Part], T], what: str) -> T:
        """The one sheet or member that holds what is sought."""
        parts = parts_of(source, self._scratch)
        if len(parts) == 1:
            return read(parts[0])
        path, _ = locate(source)
        found = {}
        for part in parts:
            try:
                found[part.label.removeprefix(f"{path}#")] = read(part)
            except _NotThatTable:
                continue
        if len(found) != 1:
            names = list(found) or [part.label.removeprefix(f"{path}#") for part in parts]
            count = "each" if found else "none"
            raise DataError(
                f"{path}: {count} of {listing(names)} holds {what}; name one, as in '{path}#{names[0]}'"
            )
        ((name, content),) = found.items()
        self._notes.append(f"the {what} are from {name!r}, one of the {len(parts)} parts of {path}")
        return content

    def _tabular(self, part: Part, roles: Sequence[_columns.Role]) -> Grid | ArrowFile:
        if part.form in ("parquet", "feather"):
            return ArrowFile(part)
        if part.form not in ("sheet", "text"):
            raise _NotThatTable(f"{part.label}: a .{part.form} file is not a table")
        sheet = Sheet(part) if part.form == "sheet" else None
        try:
            grid = sheet or open_text(part, self._options.encoding, roles)
            grid.header(roles)
        except DataError as error:  # it is empty, or not text
            raise _NotThatTable(str(error)) from None
        return grid

    def _given_edges(self, source: Any) -> _Edges:
        if is_array(source):
            return _Edges("the matrix", array_entries(source, "the matrix"))
        if is_graph(source):
            return self._graph(source, "the graph")
        return _Edges("the edge table", self._columnar(FrameTable(source, "the edge table")))

    def _stored_edges(self, part: Part) -> _Edges:
        if part.form in GRAPH_FORMS:
            found = self._graph(read_graph(part), part.label)
        elif part.form in ARRAY_FORMS:
            found = _Edges(part.label, stored_entries(part, self._options, self._notes))
        elif isinstance(table := self._tabular(part, self._ends), Grid):
            found = _Edges(part.label, self._grid(table))
        else:
            found = _Edges(part.label, self._columnar(table))
        is_electrical = names_gap_junctions(part.name) or names_gap_junctions(part.label)
        return replace(found, kind=Kind.ELECTRICAL) if is_electrical else found

    def _graph(self, graph: Any, label: str) -> _Edges:
        edges, nodes = graph_tables(graph, label)
        return _Edges(label, edges, Kind.CHEMICAL if graph.is_directed() else Kind.UNDIRECTED, nodes)

    def _absent_end(self, table: Table) -> _NotThatTable | None:
        absent = [
            end.absent(table.header, table.label) for end in self._ends if not end.matches(table.header)
        ]
        return _NotThatTable(absent[0]) if absent else None

    @property
    def _may_lack_ends(self) -> bool:
        return self._options.source is None and self._options.target is None

    def _columnar(self, table: ArrowFile | FrameTable) -> Table | Entries:
        if (absent := self._absent_end(table)) is None:
            return table
        if not self._may_lack_ends:
            raise absent
        is_headerless = [name for name in table.header if name] in (["0", "1"], ["0", "1", "2"])
        # A long list with unusual names is not loaded whole only to be refused.
        first = next(table.blocks(range(len(table.header[:1])), size=LONGEST_MATRIX + 1), None)
        is_long = first is not None and len(first.rows) > LONGEST_MATRIX
        if not is_long and (entries := frame_entries(table.frame(), table.label)):
            return entries
        if not is_headerless:
            raise absent
        frame = table.frame()
        return self._headerless(FrameTable(frame.set_axis(HEADERLESS[: frame.shape[1]], axis=1), table.label))

    def _headerless(self, table: Table) -> Table:
        names = listing(filter(None, table.header))
        self._notes.append(f"{table.label} has no header: its columns are taken as {names}")
        return table

    def _grid(self, grid: Grid) -> Table | Entries:
        table = grid.table(self._ends)
        if (absent := self._absent_end(table)) is None:
            return table
        if self._may_lack_ends:
            found = labelled_entries(grid) or unlabelled(grid, self._options.matrix_rows is not None)
            if isinstance(found, Table):
                return self._headerless(found)
            if found is not None:
                return found
        raise absent

    def neuron_table(self, source: Any, number: int) -> tuple[Table, _columns.Role]:
        chosen = _columns.NEURON.named(self._options.id_column)
        roles = chosen, _columns.NEURON, _columns.COMPLETED

        def read(part: Part) -> Table:
            found = self._tabular(part, roles)
            table = found.table(roles) if isinstance(found, Grid) else found
            has_index = {"", "index"} & {*table.header} and self._absent_end(table) is not None
            if not has_index and not any(role.matches(table.header) for role in roles):
                raise _NotThatTable(chosen.absent(table.header, table.label))
            return table

        table = (
            self._one(source, read, "neurons")
            if is_path(source)
            else FrameTable(source, f"neuron table {number}")
        )
        # Tables of one release often name their ids differently.
        return table, chosen if number == 1 or chosen.matches(table.header) else _columns.NEURON
