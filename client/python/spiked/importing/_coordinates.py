"""Tables that say where neurons are."""

from contextlib import ExitStack
from dataclasses import fields
from typing import Any

from numpy.typing import NDArray

from spiked.importing._annotations import annotations_of
from spiked.importing._identifiers import Identifiers
from spiked.importing._neurons import NeuronTable
from spiked.importing._options import Options
from spiked.importing._read import read_connectome
from spiked.importing._sources import Sources


def read_rows(source: Any) -> tuple[NDArray[Any], dict[str, list[str]]]:
    """Each row's id or name, and the other columns as text. Codex gives a neuron several rows."""
    defaults = read_connectome.__kwdefaults__ or {}
    options = Options(**{**{field.name: defaults[field.name] for field in fields(Options)}, "where": {}})
    with ExitStack() as scratch:
        table = NeuronTable(*Sources(options, [], scratch).neuron_table(source, 1), None, options, [])
        block, column = table.block, table.id_column
        neurons = Identifiers.of([block.cells[column]], None).parse(block, column)
        columns = {name: cells.to_pylist() for name, cells in annotations_of(block, column).items()}
    return neurons.to_numpy(zero_copy_only=False), columns
