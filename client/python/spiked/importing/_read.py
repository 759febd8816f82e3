"""The import from end to end: rows, neurons, signs, sums, threshold."""

import hashlib
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spiked.importing._connectome import Connectome
from spiked.importing._edges import EdgeTable
from spiked.importing._errors import DataError, DataWarning, option, quoted
from spiked.importing._files import is_path, locate
from spiked.importing._identifiers import Identifiers
from spiked.importing._matrix import Matrix
from spiked.importing._neurons import (
    NeuronTable,
    Roster,
    merged_annotations,
    ordering_table,
    table_of_positions,
)
from spiked.importing._options import Options
from spiked.importing._pairs import sum_pairs
from spiked.importing._rounding import refuse_rounded_rows
from spiked.importing._rows import Ends, Rows, count_each_once
from spiked.importing._signs import sign_rows
from spiked.importing._sources import Sources


def read_connectome(
    edges: Any,
    neurons: Any = (),
    *,
    threshold: int = 1,
    signs: Mapping[str, int] | None = None,
    electrical: Literal["drop", "only", "sum"] = "drop",
    source: str | None = None,
    target: str | None = None,
    count: str | None = None,
    count_rows: bool = False,
    sign: str | None = None,
    transmitter: str | None = None,
    id_column: str | None = None,
    id_kind: Literal["integers", "names"] | None = None,
    ids: Iterable[int] | Iterable[str] | None = None,
    listed_only: bool = False,
    where: Mapping[str, str | Sequence[str]] | None = None,
    keep_order: bool = False,
    encoding: str = "utf-8",
    unsigned: bool = False,
    matrix_rows: Literal["sources", "targets"] | None = None,
    letter_case: Literal["merge", "keep"] | None = None,
    for_description: bool = False,
) -> Connectome:
    """Read a connectome. Raises DataError, and warns of each of its notes with DataWarning.

    Args:
        edges: A list of edges or a matrix: a text, Parquet, Feather, workbook, GraphML or NumPy file,
            which may be compressed, or a DataFrame, an array or a NetworkX graph. `FILE#NAME` is
            one sheet of a workbook or one member of an archive.
        neurons: A table with a row for each neuron, or a list of such tables.
        threshold: Keep pairs with at least this many synapses, once their rows are summed.
        signs: Changes to the transmitter rule, such as `{"glutamate": 1}`; 0 leaves edges out.
        electrical: Leave electrical rows out, keep only them, or sum them with chemical ones.
        source: The column of presynaptic neurons, if its name is unusual.
        target: Likewise, of postsynaptic neurons.
        count: Likewise, of synapse counts.
        count_rows: Each row is one synapse.
        sign: The column of 1 and -1, in the edges or a neuron table.
        transmitter: The column of transmitters, in the edges or a neuron table.
        id_column: The column of ids in the neuron tables.
        id_kind: Take ids as integers or as names, without the checks for damaged ones.
        ids: The ids or names of a matrix's rows.
        listed_only: Keep only the neurons of the first table, and the edges among them.
        where: Likewise, and only neurons with these annotations: `{"status": "Traced"}`.
        keep_order: The first table fixes the neurons' order, as a Completeness list does.
        encoding: Of text files.
        unsigned: Every edge excites, whatever signs or transmitters the tables hold.
        matrix_rows: What a matrix's rows are. By default they are sources, unless its titles differ.
        letter_case: Merge all annotations that differ only in letter case, or keep them all apart.
        for_description: Each row stays an edge of its own, with a real weight and any delay. A graph cannot
            hold these, but a description can.
    """
    options = Options(
        threshold=threshold,
        signs=signs,
        electrical=electrical,
        source=source,
        target=target,
        count=count,
        count_rows=count_rows,
        sign=sign,
        transmitter=transmitter,
        id_column=id_column,
        id_kind=id_kind,
        listed_only=listed_only,
        where=where or {},
        keep_order=keep_order,
        encoding=encoding,
        unsigned=unsigned,
        matrix_rows=matrix_rows,
        letter_case=letter_case,
        for_description=for_description,
    )
    if not isinstance(neurons, list | tuple):
        neurons = [] if neurons is None else [neurons]
    try:
        with ExitStack() as scratch:
            connectome = _assemble(edges, neurons, ids, options, scratch)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeError) as error:
        files = [str(table) for table in (edges, *neurons) if is_path(table)]
        raise DataError(
            f"a column of {' or '.join(files) or 'a table'} has an unusable type: {error}"
        ) from error
    for note in connectome.notes:
        warnings.warn(note, DataWarning, stacklevel=2)
    return connectome


def _assemble(
    edges: Any, neuron_tables: Sequence[Any], ids: Any, options: Options, scratch: ExitStack
) -> Connectome:
    notes: list[str] = []
    reader, tables = Sources(options, notes, scratch).open(edges, ids, neuron_tables)
    identifiers, roster = _identify(reader, tables, options, notes)
    rows = reader.read(identifiers, roster)
    neurons, ends = _index(reader, rows, identifiers, roster, notes)
    metadata = _provenance(edges, neuron_tables, options)
    if not is_path(edges):
        metadata["source_sha256"] = _rows_sha256(
            neurons, ends.sources, ends.targets, rows.counts, rows.delays_ms
        )
    count_each_once(rows, ends, neurons, reader.label, notes)
    listed_as_zero = rows.counts == 0 if options.for_description else None
    metadata["sign_rule"] = sign_rows(rows, ends.sources, neurons, tables, options, notes)

    if listed_as_zero is None:
        pairs, sums = sum_pairs(
            ends.sources, ends.targets, rows.counts, len(neurons), max(options.threshold, 1)
        )
        _refuse_overflow(pairs, sums, neurons, reader.label)
        weights: NDArray[Any] = sums.astype(np.int16)
    else:
        # A weight of 0 may yet learn, but a sign of 0 leaves its edge out.
        ends.take(rows, np.flatnonzero(listed_as_zero | (rows.counts != 0)))
        ties = [rows.counts] if rows.delays_ms is None else [rows.counts, rows.delays_ms]
        ends.take(rows, np.lexsort([*ties, ends.targets, ends.sources]))
        pairs, weights = (
            ends.sources.astype(np.int64) * len(neurons) + ends.targets,
            rows.counts.astype(float),
        )
    if not len(pairs):
        notes.append(f"no pair has {max(options.threshold, 1)} or more synapses: there are no edges")
    indptr = np.searchsorted(pairs, np.arange(len(neurons) + 1, dtype=np.int64) * len(neurons))
    annotations = merged_annotations(neurons, tables, options, notes)
    return Connectome(
        indptr=indptr.astype(np.uint64),
        targets=(pairs % len(neurons)).astype(np.uint32),
        weights=weights,
        delays_ms=rows.delays_ms,
        ids=np.arange(len(neurons), dtype=np.uint64) if identifiers.named else neurons.to_numpy(),
        names=neurons.to_pylist() if identifiers.named else None,
        annotations={name: _shared_strings(cells) for name, cells in annotations.items()},
        metadata=metadata,
        notes=tuple(notes),
    )


def _identify(
    reader: EdgeTable | Matrix, tables: list[NeuronTable], options: Options, notes: list[str]
) -> tuple[Identifiers, Roster]:
    identifiers, ordered = reader.identifiers, ordering_table(tables, options)
    if reader.by_position:
        size = reader.size if isinstance(reader, Matrix) else None
        if ordered := ordered or table_of_positions(tables, size, reader.label, options, notes):
            identifiers = Identifiers.of([ordered.block.cells[ordered.id_column]], options.id_kind)
    return identifiers, Roster.of(tables, ordered, identifiers, options)


def _index(
    reader: EdgeTable | Matrix, rows: Rows, identifiers: Identifiers, roster: Roster, notes: list[str]
) -> tuple[pa.Array, Ends]:
    """The graph's neurons, and which of them each row joins."""
    connected = _connected(rows, identifiers, reader.label)
    if roster.tables:
        identifiers.check(roster.strangers(connected), f"{reader.label}, neurons that no table lists")
    if identifiers.zero_is_no_neuron(connected, reader.id_name):
        connected = connected.filter(connected.to_numpy() != 0)
    neurons = roster.neurons(connected, notes)
    if identifiers.respelt:
        spelt, first = map(quoted, next(iter(identifiers.respelt.items())))
        notes.append(
            f"{len(identifiers.respelt):,} names are spelt as in an earlier table: {spelt} as {first}"
        )

    ends = Ends(*(pc.index_in(end, neurons).fill_null(-1).to_numpy() for end in (rows.sources, rows.targets)))
    rows.sources = rows.targets = None  # two thirds of the memory so far
    pa.default_memory_pool().release_unused()
    if not (joined := (ends.sources >= 0) & (ends.targets >= 0)).all():
        ends.take(rows, np.flatnonzero(joined))
        notes.append(
            f"{(~joined).sum():,} rows with the id 0, which means no segment, were left out; "
            f"if it is a neuron, pass {option('id_kind', 'integers')}"
        )
    if identifiers.guards_integers:
        refuse_rounded_rows(neurons.to_numpy(), ends.sources, ends.targets, reader.label)
    return neurons, ends


def _connected(rows: Rows, identifiers: Identifiers, label: str) -> pa.Array:
    if rows.unconnected is not None:
        identifiers.check(rows.unconnected, label)
        return rows.unconnected
    ends = {"sources": rows.sources.unique(), "targets": rows.targets.unique()}
    for name, distinct in ends.items():
        identifiers.check(distinct, f"{label}, {name}")
    connected = pa.chunked_array(ends.values()).unique()
    identifiers.check(connected, label)
    return connected


def _refuse_overflow(
    pairs: NDArray[np.int64], sums: NDArray[np.int64], neurons: pa.Array, label: str
) -> None:
    limits = np.iinfo(np.int16)
    beyond = np.flatnonzero((sums < limits.min) | (sums > limits.max))
    if len(beyond):
        source, target = (neurons[i].as_py() for i in divmod(int(pairs[beyond[0]]), len(neurons)))
        others = f", nor do {len(beyond) - 1:,} more" if len(beyond) > 1 else ""
        raise DataError(
            f"{label}: the weight of {source!r} -> {target!r}, {sums[beyond[0]]}, does not fit "
            f"between {limits.min} and {limits.max}{others}"
        )


def _shared_strings(cells: pa.Array) -> list[str]:
    """A column has few distinct values, so its cells share their Python strings."""
    encoded = cells.dictionary_encode()
    values = np.array(encoded.dictionary.to_pylist(), object)
    return list(values[encoded.indices.to_numpy()])


def _file_name(source: Any) -> str:
    path, part = locate(source)
    return f"{path.name}#{part}" if part else path.name


def _file_sha256(path: Any) -> str:
    digest = hashlib.sha256()
    with locate(path)[0].open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def _rows_sha256(neurons: pa.Array, *columns: NDArray[Any] | None) -> str:
    """Stands in for a file's checksum where the rows came from memory."""
    digest = hashlib.sha256("\n".join(map(str, neurons.to_pylist())).encode())
    for column in columns:
        if column is not None:
            digest.update(np.ascontiguousarray(column).data)
    return digest.hexdigest()


def _provenance(edges: Any, neuron_tables: Sequence[Any], options: Options) -> dict[str, str]:
    metadata = {"threshold": str(options.threshold), "electrical": options.electrical}
    tables = {f"neurons_{i}": table for i, table in enumerate(neuron_tables, 1)}
    for name, table in {"source": edges, **tables}.items():
        metadata[name] = _file_name(table) if is_path(table) else f"a {type(table).__name__}"
        if is_path(table):
            metadata[f"{name}_sha256"] = _file_sha256(table)
    if options.listed_only or options.where:
        metadata["kept"] = f"listed neurons where {dict(options.where)}".removesuffix(" where {}")
    return metadata
