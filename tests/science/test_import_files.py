"""Files as people save them, and the published ones."""

import gzip

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from spiked.importing import DataError, read_connectome
from tests.science.tables import CODEX, CODEX_EDGES, A, B, C, D, edges_of, sources_of

pytestmark = pytest.mark.filterwarnings("ignore::spiked.importing.DataWarning")


def each_cell(text, change):
    return "".join(",".join(map(change, line.split(","))) + "\n" for line in text.splitlines())


SAVED_AS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "windows": lambda text: text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "upper case": str.upper,
    "lower case": str.lower,
    "words": lambda text: text.replace("_", " ").title(),
    "padding": lambda text: each_cell(text, lambda cell: f" {cell}\u00a0 "),
    "quotes": lambda text: each_cell(text, lambda cell: f'"{cell}"'),
    "padded quotes": lambda text: each_cell(text, lambda cell: f' "{cell}"'),
    "title": lambda text: "Sugar circuit, March,,\n\n" + text,
    "title that names a column": lambda text: "Source,FlyWire\nNeuron\n" + text,
    "separator hint": lambda text: "\ufeffsep=;\r\n" + text.replace(",", ";"),
    "empty rows": lambda text: text.replace("\n", "\n\n,,,,\n \t\n"),
    "empty last column": lambda text: text.replace("\n", ",\n"),
    "no final newline": str.rstrip,
    "code fence": lambda text: f"```csv\n{text}```\n",
    "comments": lambda text: f"# from Codex to us, v783\n{text}# end\n",
    "units": lambda text: text.replace("\n", "\n" + "," * text.split("\n")[0].count(",") + "(n)\n", 1),
    "totals": lambda text: text + "Total" + "," * text.split("\n")[0].count(",") + "\n",
    "full-width digits": lambda text: text.replace("2", "\uff12"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_spreadsheet_forms_give_the_same_graph(write, form):
    save = SAVED_AS[form]
    order = write(save(f",Completed\n{D},True\n{C},True\n{B},True\n{A},True\n"), "order.csv")
    cells = write(save(f"root_id,cell_type\n{A},1\n{D},2\n"), "cells.csv")
    connectome = read_connectome(write(save(CODEX)), [order, cells])
    assert edges_of(connectome) == CODEX_EDGES
    assert connectome.ids.tolist() == [D, C, B, A]
    assert connectome.annotations["cell_type"] == ["2", "", "", "1"]


@pytest.mark.parametrize(
    "spelling", ["1200.0", "1200,00", "+1200", "1.2E+03", "1,2e3", "1\u00a0200", "1'200"]
)
def test_spellings_of_a_count(write, spelling):
    assert edges_of(read_connectome(write(CODEX.replace(",", ";").replace("1200", spelling)))) == CODEX_EDGES


def test_accents_are_one_name_however_they_are_composed(write):
    assert read_connectome(write("pre,post\n\u00e9,b\nb,e\u0301\n")).names == ["b", "\u00e9"]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_an_option(write, encoding):
    path = write(CODEX.replace("GNG", "Gnäg").encode(encoding))
    with pytest.raises(DataError, match="edges.csv.*not utf-8 text.*--encoding"):
        read_connectome(path)
    assert edges_of(read_connectome(path, encoding=encoding)) == CODEX_EDGES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"1,2,3,4\n4,5,6,7\n", "no source column among '1', '2', '3', '4'"),
        (b'pre,post,count,note\n1,2,3,"odd\n2,3,4,x\n3,4,5,x\n', "row 2, column 'note'.*quote is not closed"),
        (gzip.compress(CODEX.encode())[:-20], "cannot be read"),
        (b"x" * 200_000, "no source column"),
        (b"x" * 5_000_000, "row 1: over 4,194,304 characters"),
        (b"pre,post\n" + b"a,b\n" * 9000 + b"a,\xe9\n", "not utf-8 text"),
        (b'pre,post\n1,"2\n' + b"3,4\n" * 2_500_000, "quote is not closed"),
        (b"pre post count\n1 2 3\n\n2 3 4 5\n", "row 4: has over 3 cells"),
        (b"pre post count\n1 2 3 4 5 6\n2 3 4\n", "row 2: has over 3 cells"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_files_are_named(write, content, message):
    with pytest.raises(DataError, match=f"edges.csv.*{message}"):
        read_connectome(write(content))


@pytest.mark.parametrize("suffix", [".parquet", ".feather", ".xlsx", ".zip", ".npz", ".graphml", ".mtx"])
def test_a_download_that_was_cut_short_is_named(write, suffix):
    with pytest.raises(DataError, match=f"edges{suffix}: cannot be read as"):
        read_connectome(write(b"PK\x03\x04 cut short", f"edges{suffix}"))


def test_rows_are_numbered_across_blocks(write):
    rows = f"{A},{B},0\n" * 150_000
    with pytest.raises(DataError, match="row 300005, column 'count': 'x'"):
        read_connectome(write(f"title\npre,post,count\n{rows} \n{rows}\n1,2,x\n"))


def test_a_codex_export_of_flywire_imports_to_exactly_that_graph(data, tmp_path):
    stored, table = dict(np.load(data / "flywire783/graph.npz")), data / "flywire783/neurons.csv.gz"
    sources = np.repeat(np.arange(len(stored["ids"])), np.diff(stored["indptr"]))
    random, counts = np.random.default_rng(1), np.abs(stored["weights"])
    part = random.integers(0, counts)
    edge, count = np.tile(np.arange(len(counts)), 2), np.concatenate([counts - part, part])
    order = random.permutation(np.flatnonzero(count))
    edge = edge[order]
    export = {
        "pre_root_id": stored["ids"][sources[edge]],
        "post_root_id": stored["ids"][stored["targets"][edge]],
        "neuropil": pa.array(["ME_L", "LO_L"]).take(order // len(counts)),
        "syn_count": count[order],
        "nt_type": pyarrow.csv.read_csv(table)["nt_type"].take(sources[edge]),
    }
    pyarrow.csv.write_csv(pa.table(export), tmp_path / "connections.csv")
    connectome = read_connectome(tmp_path / "connections.csv", table, threshold=5)
    (tmp_path / "connections.csv").unlink()
    for name, values in stored.items():
        assert np.array_equal(getattr(connectome, name), values), name
    assert connectome.synapses == 28_363_450
    assert connectome.annotations["cell_type"].count("DNp50") == 4
    assert read_connectome(data / "flywire783/graph.npz").digest == connectome.digest


def test_every_published_sample_reads(data):
    samples = data / "samples"
    tables = ["classification", "neurons", "consolidated_cell_types", "column_assignment"]
    codex = read_connectome(samples / "connections_10rows.csv", [samples / f"{x}.csv.gz" for x in tables])
    assert (codex.neurons, codex.edges, codex.synapses) == (139_255, 10, 39)
    assert edges_of(codex)[720575940629970489, 720575940631267655] == -7
    assert [codex.annotations[x][0] for x in ("side", "nt_type", "primary_type", "x")] == [
        "right",
        "ACH",
        "T5c",
        "-5",
    ]
    assert (
        read_connectome(samples / "connections_10rows.csv", samples / "Completeness_783.csv.gz").neurons
        == 138_639
    )
    neuprint = read_connectome(samples / "male_optic_lobe_roi_connections_10rows.csv")
    assert (neuprint.edges, edges_of(neuprint)[10009, 10015]) == (8, 9)
    worm = read_connectome(samples / "herm_full_edgelist.csv")
    assert (worm.edges, edges_of(worm)["I1L", "I2L"]) == (4681, 10)


@pytest.mark.parametrize(("neurons", "edges", "least_moved"), [(500, 6000, 0.9), (12, 400, 0), (1, 1, 0)])
def test_shuffles_keep_degrees_and_outgoing_weights(neurons, edges, least_moved):
    random = np.random.default_rng(neurons)
    ends = (neurons * random.random((2, edges)) ** 1.5).astype(int)
    real = read_connectome({"pre": ends[0], "post": ends[1], "weight": random.integers(1, 99, edges)})
    control = real.shuffled(seed=3)
    assert np.array_equal(control.indptr, real.indptr)
    assert sorted(control.targets) == sorted(real.targets)
    outgoing = [sorted(zip(sources_of(x), x.weights, strict=True)) for x in (control, real)]
    assert outgoing[0] == outgoing[1]
    pairs = list(edges_of(control))
    assert pairs == sorted(pairs) and len(pairs) == real.edges
    moved = set(pairs) - set(edges_of(real))
    assert len(moved) >= least_moved * real.edges
    assert all(source != target for source, target in moved)
    assert control.digest == real.shuffled(seed=3).digest
    assert control.metadata["shuffled_from"] == real.digest
    if least_moved:
        assert control.digest != real.shuffled(seed=4).digest
