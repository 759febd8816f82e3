"""One small graph in every format and layout."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse

from spiked.importing import DataError, read_connectome
from tests.science.tables import CODEX, CODEX_EDGES, A, B, edges_of

pytestmark = pytest.mark.filterwarnings("ignore::spiked.importing.DataWarning")

EDGES = {("ADE", "RIG"): 5, ("ADE", "URX"): 12, ("RIG", "URX"): 2, ("URX", "ADE"): 7}
ROWS = [(*pair, count) for pair, count in EDGES.items()]
FRAME = pd.DataFrame(ROWS, columns=["pre", "post", "weight"])
DENSE = np.array([[0, 5, 12], [0, 0, 2], [7, 0, 0]])
BY_POSITION = {(0, 1): 5, (0, 2): 12, (1, 2): 2, (2, 0): 7}

TEXTS = {
    "no header": FRAME.to_csv(index=False, header=False),
    "no header, comments and spaces": "# edges from A to B\n"
    + FRAME.to_csv(sep=" ", index=False, header=False),
    "no header, byte-order mark": "\ufeff" + FRAME.to_csv(sep=" ", index=False, header=False),
    "aligned": FRAME.to_string(index=False),
    "printed with its index": FRAME.to_string(),
    "header as a comment": "# " + FRAME.to_csv(sep=" ", index=False),
    "spaces above tabs": "pre post weight\n" + FRAME.to_csv(sep="\t", index=False, header=False),
    "R's row names": FRAME.to_csv(sep=" ", quoting=2, index_label=False),
    "a title with a comma": "Head circuit, adult\n" + FRAME.to_csv(sep=" ", index=False),
    "bulk": FRAME.to_csv(index=False, header=[":START_ID(Cell)", ":END_ID(Cell)", "weight:long"]),
    "matrix": ",ADE,RIG,URX\nADE,0,5,12\nRIG,0,0,2\nURX,7,0,0\n",
    "matrix with gaps, in another order": "cell;URX;ADE;RIG\nRIG;2;;\nADE;12;;5\nURX;;7;\n",
    "matrix from R": '"ADE" "RIG" "URX"\n"ADE" 0 5 12\n"RIG" 0 NA 2\n"URX" 7 0 0\n',
    "matrix labelled along its top": "ADE,RIG,URX\n0,5,12\n0,0,2\n7,0,0\n",
    "matrix with totals": "pre,ADE,RIG,URX,Total\nADE,0,5,12,17\nRIG,0,0,2,2\nURX,7,0,0,7\nTotal,7,5,14,26\n",
    "matrix by target": "post\\pre,ADE,RIG,URX\nADE,0,0,7\nRIG,5,0,0\nURX,12,2,0\n",
    "matrix with a title": "Rows are postsynaptic\n,ADE,RIG,URX\nADE,0,0,7\nRIG,5,0,0\nURX,12,2,0\n",
    "matrix with groups": ",,Pre,,\n,,ADE,RIG,URX\n,,,,\nPost,ADE,0,0,7\n,RIG,5,0,0\n,URX,12,2,0\n",
    "matrix labelled all round": ",ADE,RIG,URX,\nADE,,5,12,ADE\nRIG,,,2,RIG\nURX,7,,,URX\n,ADE,RIG,URX,\n",
}


@pytest.mark.parametrize("form", TEXTS)
def test_layouts_of_text(write, form):
    assert edges_of(read_connectome(write(TEXTS[form]))) == EDGES


def test_a_matrix_need_not_be_square(write):
    path = write(f",{A},7\n{B},3,0\n")
    assert edges_of(read_connectome(path)) == {(B, A): 3}
    assert edges_of(read_connectome(path, matrix_rows="targets")) == {(A, B): 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b\na,0,1\nb,x,0\n", "row 'b', column 'a': 'x' is not a whole number"),
        (",a,b\na,0,1\nb,2\n", "row 3: its cells do not match the 2 labels"),
        (",a,b\na,0,1\n,2,0\n", "label of row 2: the empty cell names no neuron"),
        (",a,b,a\na,0,1,2\nb,2,0,0\n", "'a' is given twice"),
        ("1,2,3\n2,3,0\n3,1,5\n", "could be a matrix or a list of edges"),
        (",up,down,n\n0,1,2,3\n1,2,3,4\n", "no source column"),
        (",0,1,2\n0,1,2,3\n1,2,3,4\n2,3,4,5\n3,4,5,6\n", "no source column"),
        ("up,down,strength\n1,2,3\n2,3,4\n3,1,5\n", "no source column"),
        ("0,7,8,9\n7,0,1,0\n8,0,0,2\n9,3,0,0\n", "could be ids; clear the corner"),
        ("%%MatrixMarket matrix coordinate integer general\n3 3 1\n1 2 5\n", "must end in .mtx"),
        ("up,down\na,b\n", "no source column"),
        ("1,2,3,4\n2,3,4,1\n3,4,5,2\n5,1,2,2\n", "no source column"),
    ],
)
def test_unclear_layouts_are_refused(write, text, message):
    with pytest.raises(DataError, match=message):
        read_connectome(write(text))


def test_three_rows_of_three_counts_are_edges_unless_the_user_says_otherwise(write):
    path = write("1,2,5\n2,3,6\n3,1,7\n")
    assert edges_of(read_connectome(path)) == {(1, 2): 5, (2, 3): 6, (3, 1): 7}
    assert read_connectome(path, matrix_rows="sources").edges == 9


@pytest.mark.parametrize("size", [3, 4, 130])
def test_dense_arrays(tmp_path, size):
    dense = np.pad(DENSE, (0, size - 3))
    np.save(tmp_path / "w.npy", dense)
    np.savez(tmp_path / "w.npz", dense)
    np.savetxt(tmp_path / "w.txt", dense)
    scipy.io.mmwrite(tmp_path / "w.mtx", scipy.sparse.coo_array(dense))
    pd.DataFrame(dense).to_csv(tmp_path / "w.csv")
    for source in (dense, dense.astype(np.float32), pd.DataFrame(dense), *tmp_path.iterdir()):
        found = read_connectome(source)
        assert (edges_of(found), found.neurons) == (BY_POSITION, size), source


def test_frames_without_a_header_or_an_index():
    assert edges_of(read_connectome(pd.DataFrame(ROWS))) == EDGES
    assert read_connectome(pd.DataFrame([(1, 2, 5), (2, 3, 6), (3, 1, 7)])).edges == 3
    assert edges_of(read_connectome(pd.DataFrame(DENSE, columns=["ADE", "RIG", "URX"]))) == EDGES


def test_a_value_is_not_taken_for_the_header_of_an_unnamed_index(write):
    cells = write(",kind\nADE,neuron\nRIG,neuron\n", "cells.csv")
    assert read_connectome(FRAME, cells).annotations == {"kind": ["neuron", "neuron", ""]}


def test_pivoted_frames(tmp_path):
    pivot = FRAME.pivot_table(index="pre", columns="post", values="weight")
    pivot.to_parquet(tmp_path / "w.parquet")
    pivot.T.to_csv(tmp_path / "w.csv")
    for source in (pivot, pivot.T, pivot.reset_index(), pd.read_csv(tmp_path / "w.csv"), *tmp_path.iterdir()):
        assert edges_of(read_connectome(source)) == EDGES


@pytest.mark.parametrize(
    "index", [[30, 10, 20], pd.RangeIndex(10, 40, 10), pd.RangeIndex(10, 40, 10, name="id")]
)
def test_ids_in_an_index(tmp_path, index):
    cells = pd.DataFrame({"name": [f"cell {i}" for i in index], "x": "y"}, index=index)
    cells.to_csv(tmp_path / "c.csv")
    cells.to_csv(tmp_path / "r.txt", sep=" ", index_label=False, quoting=2)
    cells.to_parquet(tmp_path / "c.parquet")
    cells.reset_index().to_feather(tmp_path / "c.feather")
    for table in (cells, *tmp_path.iterdir()):
        found = read_connectome({"pre": [10, 20], "post": [20, 30]}, table)
        assert found.annotations["neuron_name"] == ["cell 10", "cell 20", "cell 30"], table


def test_row_numbers_are_not_taken_for_ids_beside_a_column_that_could_be():
    with pytest.raises(DataError, match="no id column among 'number'"):
        read_connectome({"pre": [1], "post": [2]}, pd.DataFrame({"number": [1, 2, 3]}))


def test_bulk_neuron_tables(write):
    cells = ":ID(Body-ID),bodyId:long,AL(R):boolean,aL(R):boolean,roiInfo:string,:LABEL\n"
    cells += '7,7,true,,"{""AL(R)"": {""pre"": 1, ""post"": 2}}",Segment;Neuron\n'
    edges = write(":START_ID(Body-ID),weight:int,weightHP:int,:END_ID(Body-ID)\n7,9,4,8\n")
    found = read_connectome(edges, write(cells, "cells.csv"))
    assert edges_of(found) == {(7, 8): 9}
    assert list(found.annotations) == ["id", "al_r", "al_r_", "roi_info", "label"]
    assert read_connectome(edges, count="weightHP:int").synapses == 4


@pytest.mark.parametrize(
    ("text", "number"), [("3e+05", 300_000), ("1.2e+07", 12_000_000), ("1.234500000000000000e+04", 12_345)]
)
def test_exact_ids_in_scientific_notation(write, text, number):
    assert edges_of(read_connectome(write(f"pre,post\n{text},5\n"))) == {(number, 5): 1}


@pytest.mark.parametrize("text", ["1.23457e+06", "1.23E+04", "5.8E+11", "7.205759406000000000e+17", "1e+99"])
def test_rounded_ids_in_scientific_notation(write, text):
    with pytest.raises(DataError, match="scientific notation"):
        read_connectome(write(f"pre,post\n{text},5\n"))


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def tarred(content):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("../export/edges.csv")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


PACKED = {
    "csv.bz2": bz2.compress,
    "csv.xz": lzma.compress,
    "csv.zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "tgz": tarred,
    "renamed": gzip.compress,
    "csv.gz": bytes,  # as Safari leaves a download
    "zip": lambda data: zipped({"a/e.csv": data, "__MACOSX/a/._e.csv": b"\0", "README": "Read me first."}),
    "gz.zip": lambda data: zipped({"e.csv.gz": gzip.compress(data)}),
    "parquet.zip": lambda data: zipped({"e.parquet": pd.read_csv(io.BytesIO(data)).to_parquet()}),
}


@pytest.mark.parametrize("suffix", PACKED)
def test_compressed_files_and_archives(write, suffix):
    assert (
        edges_of(read_connectome(write(PACKED[suffix](CODEX.encode()), f"edges#1.{suffix}"))) == CODEX_EDGES
    )


def test_members_are_found_by_what_they_hold_or_by_name(write):
    members = {"x/edges.csv": CODEX, "x/cells.csv": f"root_id,type\n{A},MN9\n"}
    path = write(zipped(members), "all.zip")
    assert read_connectome(path, path).annotations["type"][0] == "MN9"
    write(zipped(members | {"x/old.csv": "pre,post\n1,2\n"}), "all.zip")
    with pytest.raises(DataError, match="each of 'x/edges.csv', 'x/old.csv' holds edges; name one"):
        read_connectome(path)
    chosen = read_connectome(f"{path}#old.csv")
    assert (edges_of(chosen), chosen.metadata["source"]) == ({(1, 2): 1}, "all.zip#old.csv")
    with pytest.raises(DataError, match="no member 'new.csv' among"):
        read_connectome(f"{path}#new.csv")
    with pytest.raises(DataError, match="nested over 4 deep"):
        read_connectome(write(tarred(tarred(tarred(b"pre,post\n1,2\n"))), "deep"))


def test_workbooks(write, tmp_path):
    pytest.importorskip("python_calamine")
    pytest.importorskip("openpyxl")
    path = tmp_path / "circuit.xlsx"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame().to_excel(book, sheet_name="Empty")
        FRAME.to_excel(book, sheet_name="Wiring", startrow=2, startcol=1, index=False)
        pd.DataFrame({"cell": ["RIG"], "nt": ["GABA"]}).to_excel(book, sheet_name="Cells", index=False)
    assert edges_of(read_connectome(path, path)) == EDGES | {("RIG", "URX"): -2}
    with pytest.raises(DataError, match="no sheet 'Edges' among 'Empty', 'Wiring', 'Cells'"):
        read_connectome(f"{path}#Edges")
    for ends in ([str(A), str(B)], [10, 20]):
        pd.DataFrame([ends], columns=["pre", "post"]).to_excel(path, index=False)
        assert edges_of(read_connectome(path)) == {tuple(map(int, ends)): 1}
    pd.DataFrame({"pre": [A], "post": [B]}).to_excel(path, index=False)
    with pytest.raises(DataError, match="row 2, column 'pre'.*loses its last digits"):
        read_connectome(path)
    assert edges_of(read_connectome(write(CODEX.replace(",", "\t"), "text.xls"))) == CODEX_EDGES


GROUPED_CELLS = pd.DataFrame({"nt": ["GABA", "GABA", "ACH"], "cell": ["ADE", "RIG", "URX"], "side": "left"})


@pytest.mark.parametrize("corner", [0, 2])
def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path, corner):
    pytest.importorskip("python_calamine")
    pytest.importorskip("openpyxl")
    edges, cells = tmp_path / "edges.xlsx", tmp_path / "cells.xlsx"
    FRAME.set_index(["pre", "post"]).to_excel(edges, startrow=corner, startcol=corner)
    GROUPED_CELLS.set_index(["nt", "cell"]).to_excel(cells, startrow=corner, startcol=corner)
    assert edges_of(read_connectome(edges)) == EDGES
    signed = {(pre, post): count if pre == "URX" else -count for (pre, post), count in EDGES.items()}
    assert edges_of(read_connectome(edges, cells)) == signed


def test_merged_cells_add_no_edges(tmp_path):
    pytest.importorskip("python_calamine")
    book = pytest.importorskip("openpyxl").Workbook()
    rows = [["Head circuit"], ["pre", "post", "weight", "remark"], [], [*ROWS[0], "left"]]
    for row in [*rows, [None, None, None, "right"], *ROWS[1:]]:
        book.active.append(row)
    for cells in ("A1:D1", "A2:A3", "B2:B3", "C2:C3", "A4:A5", "B4:B5", "C4:C5"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "tall.xlsx")
    assert edges_of(read_connectome(tmp_path / "tall.xlsx")) == EDGES


def test_a_format_that_hides_its_merges_is_read_only_without_gaps(tmp_path):
    pytest.importorskip("python_calamine")
    pytest.importorskip("odf")
    edges, cells = tmp_path / "edges.ods", tmp_path / "cells.ods"
    FRAME.to_excel(edges, index=False, engine="odf")
    GROUPED_CELLS.set_index(["nt", "cell"]).to_excel(cells, engine="odf")
    assert edges_of(read_connectome(edges)) == EDGES
    with pytest.raises(DataError, match="row 3, column 'nt'.*may be merged.*save the workbook as .xlsx"):
        read_connectome(edges, cells)


@pytest.mark.parametrize("form", ["graphml", "graphml.gz", "gexf", "gml", "memory"])
def test_graph_files(tmp_path, form):
    networkx = pytest.importorskip("networkx")

    def read(graph):
        if form == "memory":
            return read_connectome(graph)
        getattr(networkx, f"write_{form.partition('.')[0]}")(graph, tmp_path / f"g.{form}")
        return read_connectome(tmp_path / f"g.{form}")

    graph = networkx.MultiDiGraph()
    graph.add_weighted_edges_from([*ROWS, ("ADE", "RIG", 1)])
    graph.add_nodes_from([("RIG", {"transmitter": "GABA"}), "CAN"])
    found = read(graph)
    assert edges_of(found) == EDGES | {("ADE", "RIG"): 6, ("RIG", "URX"): -2}
    assert found.names == ["ADE", "CAN", "RIG", "URX"]
    assert edges_of(read(networkx.Graph([(A, B)]))) == {(A, B): 1, (B, A): 1}
    numbered = networkx.DiGraph([("n0", "n1")])
    networkx.set_node_attributes(numbered, {"n0": "RIG", "n1": "ADE"}, "name")
    assert edges_of(read(numbered)) == {("RIG", "ADE"): 1}
    with pytest.raises(DataError, match="gives the edges delays"):
        read(networkx.DiGraph([(1, 2, {"weight": 3, "delay": 1.5})]))
