"""What the rows of a table become: sums, order, ids, signs and refusals."""

import gzip
import hashlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from spiked.importing import DataError, DataWarning, read_connectome
from tests.science.tables import CODEX, CODEX_EDGES, A, B, C, D, edges_of

pytestmark = pytest.mark.filterwarnings("ignore::spiked.importing.DataWarning")


def test_rows_of_a_pair_are_summed_before_the_threshold(write):
    path = write(CODEX)
    assert edges_of(read_connectome(path)) == CODEX_EDGES
    strong = read_connectome(path, threshold=5)
    assert edges_of(strong) == {(A, B): 7, (B, C): -1200}
    assert strong.ids.tolist() == [A, B, C, D]
    assert strong.synapses == 1207
    assert strong.metadata["threshold"] == "5"
    assert strong.metadata["source_sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert "gaba, glutamate, histamine -1" in strong.metadata["sign_rule"]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_any_rows_in_any_order_give_the_plain_sums(data):
    ids = st.sampled_from([0, 1, 7, A, B, 2**63 + 1, 2**64 - 1])
    rows = data.draw(st.lists(st.tuples(ids, ids, st.integers(-900, 900)), min_size=1, max_size=30))
    threshold = data.draw(st.integers(1, 500))
    sums = {}
    for source, target, count in rows:
        sums[source, target] = sums.get((source, target), 0) + count
    found = [
        read_connectome(
            pd.DataFrame(order, columns=["pre", "post", "weight"], dtype=object),
            threshold=threshold,
            id_kind="integers",
        )
        for order in (rows, data.draw(st.permutations(rows)))
    ]
    assert list(edges_of(found[0]).items()) == sorted(x for x in sums.items() if abs(x[1]) >= threshold)
    assert found[0].digest == found[1].digest


def test_counts_too_wide_to_share_a_word_with_their_pair():
    n, big = 70_000, 2**31 - 1
    matrix = scipy.sparse.coo_array(([big, 3, 5 - big], ([n - 1, 0, n - 1], [2, 1, 2])), shape=(n, n))
    assert edges_of(read_connectome(matrix)) == {(0, 1): 3, (n - 1, 2): 5}


@pytest.mark.parametrize("form", ["tsv.gz", "parquet", "feather", "frame", "arrow", "categories"])
def test_every_format_gives_the_same_graph(write, tmp_path, form):
    frame = pd.read_csv(write(CODEX))
    source = tmp_path / f"edges.{form}"
    if form == "tsv.gz":
        source.write_bytes(gzip.compress(CODEX.replace(",", "\t").encode()))
    elif form == "parquet":
        frame.to_parquet(source)
    elif form == "feather":
        pyarrow.feather.write_feather(frame, source, chunksize=2)
    else:
        source = {"frame": frame, "arrow": pa.table(frame), "categories": frame.astype("category")}[form]
    connectome = read_connectome(source)
    assert edges_of(connectome) == CODEX_EDGES
    assert len(connectome.metadata["source_sha256"]) == 64


@pytest.mark.parametrize(
    "header",
    [
        "bodyId_pre,bodyId_post,weight",
        "body_pre,body_post,weight",
        "pre,post,count",
        "Source,Target,Weight",
        "pre_pt_root_id,post_pt_root_id,n_syn",
        "Presynaptic_ID,Postsynaptic_ID,Connectivity",
    ],
)
def test_usual_column_names(write, header):
    assert edges_of(read_connectome(write(f"{header}\n{B},{A},3\n"))) == {(B, A): 3}


def test_other_column_names_are_options(write):
    path = write("up,down,strength\n2,1,3\n2,1,4\n")
    with pytest.raises(DataError, match="no source column among 'up', 'down', 'strength'.*--source"):
        read_connectome(path)
    with pytest.raises(DataError, match="no count column.*count_rows"):
        read_connectome(path, source="up", target="down")
    assert edges_of(read_connectome(path, source="up", target="Down", count="strength")) == {(2, 1): 7}
    assert edges_of(read_connectome(path, source="up", target="down", count_rows=True)) == {(2, 1): 2}
    with pytest.raises(DataError, match="'weight', 'syn_count' could each be the count"):
        read_connectome(write("pre,post,weight,syn_count\n1,2,3,4\n"))


def test_names_ascend_and_get_indices_for_ids(write):
    connectome = read_connectome(write("source,target,weight\n RIML , AVAL ,2\nAVAL,DB1,3\n"))
    assert connectome.names == ["AVAL", "DB1", "RIML"]
    assert connectome.ids.tolist() == [0, 1, 2]
    assert edges_of(connectome) == {("AVAL", "DB1"): 3, ("RIML", "AVAL"): 2}


def test_ids_kept_as_text_are_still_ids(write):
    banc = pd.DataFrame({"pre": [str(B)], "post": [str(A)], "count": [3]})
    assert edges_of(read_connectome(banc)) == {(B, A): 3}
    guarded = write(f'pre,post,count\n\'{B},"=""{A}""",3\n')
    assert edges_of(read_connectome(guarded)) == {(B, A): 3}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("7.20576E+17,7.20576E+17,3", r"row 2, column 'pre': '7.20576E\+17' is an id saved in scientific"),
        (f"{A},{B},1\n{A},7.2e+17,3", r"row 3, column 'post': '7.2e\+17' is an id saved in scientific"),
        ("\n".join(f"{A // 1000 + i}000,1,3" for i in range(4)), "a spreadsheet or a float has rounded"),
        ("\n".join(f"{int(float(A + 999 * i))},1,3" for i in range(4)), "a float has rounded"),
        (f"1,{2**64},3", "row 2, column 'post': '18446744073709551616' is over 64 bits"),
        ("1,2,3\n1,-2,3", "row 3, column 'post': '-2' is not an integer id"),
        ("1,2,3\n1,,3", "row 3, column 'post': the empty cell names no neuron"),
        ("1,2,3\n\n  \n1,3,0.5", "row 5, column 'weight': '0.5' is not a whole number"),
        ("1,2,1.200", "'1.200' may be a fraction or have a thousands separator"),
        ("1,2,", "the empty cell is not a whole number"),
        ("1,2,3\n4,5,6\nMean,,9", "row 4, column 'pre': 'Mean' is not an integer id"),
        ("1,2,3\n1,2", "row 3: '1,2' has 2 cells, but the table has 3 columns"),
        ("a,b,3\na,#N/A,3", "row 3, column 'post': '#N/A' stands for a missing value"),
        ("aval,b,3\nb,AVAL,3", "'aval' and 'AVAL' differ only in letter case"),
        (f"{A},{B},30000\n{A},{B},2768", f"the weight of {A} -> {B}, 32768, does not fit"),
        ("1,2,-32769", "the weight of 1 -> 2, -32769, does not fit"),
        (f"1,2,{2**32 + 1}", "row 2, column 'weight': '4294967297' does not fit"),
        ("", "no rows below the header"),
    ],
)
def test_faulty_rows_are_refused_by_place(write, rows, message):
    with pytest.raises(DataError, match=f"edges.csv.*{message}"):
        read_connectome(write(f"pre,post,weight\n{rows}\n"))


def test_the_extreme_weights_fit(write):
    connectome = read_connectome(write("pre,post,weight\n1,2,32767\n2,1,-32768\n"))
    assert connectome.weights.tolist() == [32767, -32768]
    assert connectome.synapses == 65535


def test_a_stated_id_kind_is_trusted(write):
    assert read_connectome(write("pre,post,weight\n10,9,1\nNA,na,1\n"), id_kind="names").names == [
        "10",
        "9",
        "NA",
        "na",
    ]
    round_ids = write("pre,post,weight\n" + "".join(f"{i * 10**17},1,1\n" for i in range(1, 5)))
    assert read_connectome(round_ids, id_kind="integers").neurons == 5


def test_float_ids_are_refused_unless_exact():
    frame = pd.DataFrame({"pre": [float(A)], "post": [1.0], "weight": [2.0]})
    with pytest.raises(DataError, match="row 1, column 'pre'.*saved as a float"):
        read_connectome(frame)
    assert edges_of(read_connectome(frame.assign(pre=10009.0))) == {(10009, 1): 2}


def test_electrical_rows_are_summed_only_on_request(write):
    path = write("Source,Target,Weight,Mode\na,b,3,Chemical\na,b,4,electrical\nb,c,1,Gap Junction\n")
    gaps = {("a", "b"): 4, ("b", "a"): 4, ("b", "c"): 1, ("c", "b"): 1}
    with pytest.warns(DataWarning, match="2 electrical rows were left out"):
        assert edges_of(read_connectome(path)) == {("a", "b"): 3}
    assert edges_of(read_connectome(path, electrical="only")) == gaps
    assert edges_of(read_connectome(path, electrical="sum")) == gaps | {("a", "b"): 7}
    with pytest.raises(DataError, match="row 3, column 'type': 'ephaptic' is neither"):
        read_connectome(write("pre,post,weight,type\na,b,3,chemical\na,b,4,ephaptic\n"))


def test_kinds_of_rows_that_are_not_understood_are_reported(write):
    with pytest.warns(DataWarning, match="taken as chemical whatever their type: 'axonal', 'somatic'"):
        read_connectome(write("pre,post,weight,type\na,b,3,axonal\na,b,4,somatic\n"))
    coded = write("pre,post,weight,typ\na,b,3,0\na,b,4,2\n")
    with pytest.raises(DataError, match="codes '0', '2' in column 'typ' may mark gap junctions"):
        read_connectome(coded)
    assert edges_of(read_connectome(coded, electrical="sum")) == {("a", "b"): 7}


def test_a_column_of_records_is_refused():
    with pytest.raises(DataError, match="unusable type.*struct"):
        read_connectome({"pre": [1], "post": [2], "count": [3], "nt_type": [{"GABA": 0.9}]})


def test_signs_in_words(write):
    path = write("pre,post,count,sign\n1,2,3,+\n2,1,4,Inhibitory\n3,1,5,-1\n")
    assert read_connectome(path).weights.tolist() == [3, -4, -5]


def test_unsigned_data_is_reported(write):
    with pytest.warns(DataWarning, match="unsigned"):
        connectome = read_connectome(write("pre,post,weight\n1,2,3\n"))
    assert connectome.metadata["sign_rule"] == "unsigned"


def test_the_transmitter_rule_can_be_changed(write):
    changed = read_connectome(write(CODEX), signs={"Glutamate": 1, "ACH": 0})
    assert edges_of(changed) == {(B, C): -1200, (C, A): 2}
    assert "acetylcholine left out" in changed.metadata["sign_rule"]
    with pytest.raises(DataError, match="no neuron has the transmitter 'glutamat'"):
        read_connectome(write(CODEX), signs={"glutamat": 1})
    with pytest.raises(DataError, match="needs transmitters"):
        read_connectome(write("pre,post,weight\n1,2,3\n"), signs={"gaba": 1})
    novel = write(CODEX.replace("GLUT", "glycine"))
    with pytest.raises(DataError, match="row 5, column 'nt_type': 'glycine' is not a transmitter"):
        read_connectome(novel)
    assert edges_of(read_connectome(novel, signs={"glycine": -1})) == CODEX_EDGES


def test_a_neuron_has_the_sign_of_most_of_its_synapses(write):
    path = write("pre,post,count,nt_type\n1,2,3,ACH\n1,2,4,GABA\n1,3,9,\n2,3,1,\n")
    connectome = read_connectome(path)
    assert edges_of(connectome) == {(1, 2): -7, (1, 3): -9, (2, 3): 1}
    assert len(connectome.notes) == 2


def test_a_sign_column_comes_before_transmitters_unless_a_rule_is_given(write):
    edges = write("pre,post,count\n1,2,3\n2,3,4\n3,1,5\n")
    cells = write("id,sign,nt_type\n1,-1,ACH\n2,1,GABA\n3,,GABA\n", "cells.csv")
    assert read_connectome(edges, cells).weights.tolist() == [-3, 4, -5]
    assert read_connectome(edges, cells, signs={}).weights.tolist() == [3, -4, -5]
    with pytest.raises(DataError, match="no table has the sign column 'polarity'"):
        read_connectome(edges, cells, sign="polarity")
    with pytest.raises(DataError, match="row 3, column 'Excitatory': '0' is not a sign"):
        read_connectome(write("pre,post,count,Excitatory\n1,2,3,-1\n2,1,3,0\n"))


@pytest.mark.parametrize(
    "leave_out", [[], ["Presynaptic_ID", "Postsynaptic_ID"], ["Excitatory x Connectivity"]]
)
def test_a_completeness_list_fixes_the_order(write, tmp_path, leave_out):
    edges = {
        "Presynaptic_ID": [A, C, C],
        "Postsynaptic_ID": [C, A, B],
        "Presynaptic_Index": [3, 0, 0],
        "Postsynaptic_Index": [0, 3, 1],
        "Connectivity": [2, 3, 4],
        "Excitatory": [1, -1, -1],
        "Excitatory x Connectivity": [2, -3, -4],
    }
    pyarrow.parquet.write_table(pa.table(edges).drop_columns(leave_out), tmp_path / "c.parquet")
    listed = write(",Completed\n" + "".join(f"{i},True\n" for i in (C, B, D, A)), "Completeness.csv")
    for table in (listed, pd.read_csv(listed), pd.read_csv(listed, index_col=0)):
        connectome = read_connectome(tmp_path / "c.parquet", table)
        assert connectome.ids.tolist() == [C, B, D, A]
        assert list(edges_of(connectome).items()) == [((C, B), -4), ((C, A), -3), ((A, C), 2)]


def test_edges_outside_a_completeness_list(write):
    listed = write(f",Completed\n{B},True\n{A},True\n", "Completeness.csv")
    with pytest.raises(DataError, match=f"Completeness.csv lacks 2 of the neurons.*{C}"):
        read_connectome(write(CODEX), listed)
    assert edges_of(read_connectome(write(CODEX), listed, listed_only=True)) == {(A, B): 7}


def test_neuron_tables_add_neurons_and_annotations(write):
    first = write(f"root_id,Cell Type,side\n{B},MN9,\n5,L1,left\n{B},MN9,\n", "a.csv")
    second = write(f"bodyId,side,somaSide\n{B},right,R\n5,right,\n", "b.csv")
    connectome = read_connectome(write(CODEX), [first, second])
    assert connectome.ids.tolist() == [5, A, B, C, D]
    assert connectome.annotations == {
        "cell_type": ["L1", "", "MN9", "", ""],
        "side": ["left", "", "right", "", ""],
        "soma_side": ["", "", "R", "", ""],
    }
    assert any("b.csv disagrees" in note for note in connectome.notes)
    with pytest.raises(DataError, match=f"row 3, column 'id': '{A}' is listed again with another type"):
        read_connectome(write(CODEX), write(f"id,type\n{A},x\n{A},y\n", "c.csv"))
    with pytest.raises(DataError, match="c.csv has none of the neurons"):
        read_connectome(write(CODEX), write("id,type\n1,x\n", "c.csv"))


def test_malecns_form_is_filtered_by_annotation(tmp_path):
    tables = {
        "edges": {"body_pre": [1, 2, 3, 9], "body_post": [2, 1, 1, 1], "weight": [5, 6, 7, 8]},
        "cells": {"bodyId": [1, 2, 3], "status": ["Traced", "Traced", None], "xyz": [[1], [2], [3]]},
        "transmitters": {"body": [1, 2, 77], "consensus_nt": ["histamine", "unclear", "other"]},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_feather(tmp_path / name)
    edges, *neurons = (tmp_path / name for name in tables)
    connectome = read_connectome(edges, neurons, where={"status": "traced"})
    assert edges_of(connectome) == {(1, 2): -5, (2, 1): 6}
    assert connectome.neurons == 2
    with pytest.raises(DataError, match="no neuron is left with status 'Done'.*'Traced'"):
        read_connectome(edges, neurons, where={"status": "Done"})


def test_matrices(tmp_path):
    matrix = scipy.sparse.csr_array(np.array([[0, 2, 0], [-3, 0, 0], [0, 0, 0]]))
    scipy.sparse.save_npz(tmp_path / "scipy.npz", matrix)
    for source in (matrix, matrix.tocsc().astype(float), tmp_path / "scipy.npz"):
        assert edges_of(read_connectome(source)) == {(0, 1): 2, (1, 0): -3}
    assert edges_of(read_connectome(matrix, ids="cab")) == {("a", "c"): -3, ("c", "a"): 2}
    np.savez(tmp_path / "g.npz", indptr=[0, 3, 3, 3], targets=[1, 0, 1], weights=[1, 2, 3], ids=[C, A, B])
    stored = read_connectome(tmp_path / "g.npz")
    assert stored.ids.tolist() == [A, B, C]
    assert list(edges_of(stored).items()) == [((C, A), 4), ((C, C), 2)]
    with pytest.raises(DataError, match="not square"):
        read_connectome(matrix[:2])
    with pytest.raises(DataError, match="'0.2' is not a whole number"):
        read_connectome(matrix / 10)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"indptr": [0, 2, 1]}, "indptr does not rise"),
        ({"targets": [2]}, "'2' is not one of the 2 neurons"),
        ({"weights": [1, 2]}, "2 weights for 1 targets"),
        ({"ids": [7, 7]}, "the id '7' is given twice"),
        ({"ids": [7]}, "1 ids for 2 neurons"),
        ({"ids": [float(A), 1.0]}, "saved as a float"),
        ({"ids": np.array([1, None])}, "cannot be read as .npz"),
    ],
)
def test_malformed_csr(tmp_path, change, message):
    np.savez(tmp_path / "g.npz", **{"indptr": [0, 1, 1], "targets": [1], "weights": [4], **change})
    with pytest.raises(DataError, match=f"g.npz.*{message}"):
        read_connectome(tmp_path / "g.npz")
