"""Tables that read without an error, but mean another graph than their rows suggest."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from spiked.importing import DataError, read_connectome
from tests.science.tables import A, B, C, D, edges_of

pytestmark = pytest.mark.filterwarnings("ignore::spiked.importing.DataWarning")

RING = "pre,post,count\n1,2,3\n2,3,4\n3,1,5\n"


def lines(header, rows):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("header", "sent", "received"),
    [
        ("Neuron 1,Neuron 2,Type,Nbr", "Sp", "Rp"),
        ("Neuron 1,Neuron 2,Type,Nbr", "s", "r"),
        ("Origin,Target,Relation,Weight", "Send_joint", "Receive_joint"),
        ("cell_a,cell_b,direction,count", "output", "input"),
    ],
)
def test_an_edge_counts_once_whichever_ends_list_it(write, header, sent, received):
    rows = [("PVC", "DB3", sent, 6), ("DB3", "PVC", received, 6), ("PVC", "PLM", received, 2)]
    assert edges_of(read_connectome(write(lines(header, rows)))) == {("PVC", "DB3"): 6, ("PLM", "PVC"): 2}
    with pytest.raises(
        DataError, match="'PVC' -> 'DB3' is listed twice, with 6 synapses sent but 7 received"
    ):
        read_connectome(write(lines(header, [*rows, ("DB3", "PVC", received, 1)])))


def test_inputs_listed_under_pre_and_post_keep_their_direction(write):
    rows = [("a", "b", 3, "downstream"), ("a", "b", 3, "upstream"), ("c", "b", 4, "upstream")]
    found = read_connectome(write(lines("pre,post,count,direction", rows)))
    assert edges_of(found) == {("a", "b"): 3, ("c", "b"): 4}


def test_sides_are_not_taken_for_receiving_ends(write):
    assert edges_of(read_connectome(write("pre,post,count,side\na,b,3,R\n"))) == {("a", "b"): 3}


def test_nmj_is_no_cell_but_a_muscle_is(write):
    path = write("Neuron 1,Neuron 2,Type,Nbr\nDA2,NMJ,NMJ,9\nDA2,MDL07,NMJ,4\nAVA,DA2,S,1\n")
    assert read_connectome(path).names == ["AVA", "DA2", "MDL07"]


@pytest.mark.parametrize(
    ("column", "gap", "chemical"),
    [("type", "GapJunction", "Send"), ("type", "E", "C"), ("is_gap", True, False)],
)
def test_gap_junctions_join_both_ways_once_and_have_no_transmitter(write, column, gap, chemical):
    rows = [("a", "b", 2, gap, "GJ"), ("a", "b", 1, gap, ""), ("b", "c", 5, gap, ""), ("c", "b", 5, gap, "")]
    rows += [("c", "c", 4, gap, ""), ("a", "c", 7, chemical, "GABA")]
    found = read_connectome(write(lines(f"pre,post,count,{column},nt", rows)), electrical="sum")
    gaps = {("a", "b"): 3, ("b", "a"): 3, ("b", "c"): 5, ("c", "b"): 5, ("c", "c"): 4}
    assert edges_of(found) == gaps | {("a", "c"): -7}


def test_a_count_of_gap_junctions_does_not_mark_its_row_as_one(write):
    path = write("pre,post,chemical,electrical\na,b,3,1\nb,c,4,0\n")
    assert edges_of(read_connectome(path, count="chemical")) == {("a", "b"): 3, ("b", "c"): 4}


def test_a_file_of_gap_junctions_or_undirected_edges_joins_both_ways(write):
    both, text = {("a", "b"): 2, ("b", "a"): 2}, "pre,post,count\na,b,2\n"
    assert edges_of(read_connectome(write(text, "gap_junctions.csv"))) == both
    assert edges_of(read_connectome(write(text, "no_gap_junctions.csv"))) == {("a", "b"): 2}
    assert edges_of(read_connectome(write(",a,b\na,0,2\nb,0,0\n"), electrical="only")) == both
    assert edges_of(read_connectome(write("Source,Target,Type,Weight\na,b,Undirected,2\n"))) == both


@pytest.mark.parametrize(("header", "x", "y"), [("pre,post", A, B), ("bodyId_pre,bodyId_post", 10009, 52110)])
def test_the_id_of_no_segment_is_no_neuron(write, header, x, y):
    edges = write(lines(f"{header},weight", [(x, 0, 90_000), (0, y, 4), (y, x, 2), (0, 0, 1)]))
    cells = write(lines("pt_root_id,type", [(0, "p"), (0, "q"), (x, "r")]), "cells.csv")
    found = read_connectome(edges, cells)
    assert (found.ids.tolist(), edges_of(found)) == ([x, y], {(y, x): 2})
    assert read_connectome(write(f"{header},weight\n0,{y},4\n"), id_kind="integers").edges == 1


def test_zero_is_a_neuron_among_positions_but_not_in_a_matrix_of_root_ids(write):
    assert read_connectome(write("pre,post\n0,5000\n7000,5000\n")).neurons == 3
    assert edges_of(read_connectome(write(f",0,{A},{B}\n0,1,2,3\n{A},4,0,5\n"))) == {(A, B): 5}


ROUNDINGS = {
    "cut": lambda x: x // 1000 * 1000,
    "nearest": lambda x: round(x, -3),
    "float": lambda x: int(float(x)),
    "16 digits": lambda x: round(x, -2),
}


def root_ids(count, seed=0):
    return (A + np.random.default_rng(seed).choice(60_000_000, count, replace=False)).tolist()


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize(("neurons", "damaged"), [(12, 1), (300, 10), (20_000, 20)])
def test_a_few_rows_of_rounded_ids_are_refused(rounding, neurons, damaged):
    ids, rounded = root_ids(neurons), ROUNDINGS[rounding]
    rows = list(zip(ids, ids[1:] + ids[:1], strict=True))
    assert read_connectome(pd.DataFrame(rows, columns=["pre", "post"])).neurons == neurons
    rows += [(rounded(s), rounded(t)) for s, t in rows[: 2 * damaged : 2]]
    with pytest.raises(DataError, match="has rounded"):
        read_connectome(pd.DataFrame(rows, columns=["pre", "post"]))


@pytest.mark.parametrize("listed_only", [False, True])
def test_rounded_ids_show_against_a_neuron_table(listed_only):
    ids = root_ids(20_000)
    edges = {"pre": ids, "post": [round(x, -3) for x in ids[:3]] + ids[3:]}
    with pytest.raises(DataError, match="no table lists.*has rounded"):
        read_connectome(edges, {"id": ids}, listed_only=listed_only)


def test_true_ids_are_seldom_taken_for_rounded_ones():
    for seed in range(60):
        ids = root_ids(4 + 7 * seed, seed)
        assert read_connectome({"pre": ids[:-1], "post": ids[1:]}).neurons == len(ids)


@pytest.mark.parametrize("spelling", ["DD03", "dd3", "DD-3", "DD 003"])
def test_files_may_spell_a_name_differently(write, spelling):
    cells = write("neuron,nt\nDD3,GABA\nDD30,ACH\n", "cells.csv")
    found = read_connectome(write(f"pre,post\n{spelling},DD30\nDD30,{spelling}\n"), cells)
    assert edges_of(found) == {("DD3", "DD30"): -1, ("DD30", "DD3"): 1}
    within = write(f"pre,post\n{spelling},DD30\nDD30,DD3\n")
    with pytest.raises(DataError, match="differ only in (letter case|leading zeros)"):
        read_connectome(within, cells)
    assert read_connectome(within, id_kind="names").neurons == 3


def test_a_name_that_became_a_date_is_refused(write):
    with pytest.raises(DataError, match="'1-Dec' is a date"):
        read_connectome(write("pre,post\nAVA,1-Dec\nAVA,AVB\n"))


@pytest.mark.parametrize("odd", ["Right", "RIGHT", "right.", "R", "\uff52ight"])
def test_an_annotation_has_one_spelling(write, odd):
    tables = {"id": [1, 2, 3], "soma_side": ["right", "right", ""]}, {"id": [3], "Soma side": [odd]}
    assert read_connectome(write(RING), tables).annotations == {"soma_side": ["right"] * 3}
    assert read_connectome(write(RING), tables, where={"soma_side": odd}).edges == 3
    assert read_connectome(write(RING), tables, letter_case="keep").annotations["soma_side"][2] == odd


def test_cell_types_that_differ_in_case_are_the_users_to_judge(write):
    cells = {"id": [1, 2, 3], "type": ["Dm4", "DM4", "Dm4"]}
    with pytest.raises(DataError, match="'Dm4', 'DM4' differ only in letter case"):
        read_connectome(write(RING), cells)
    assert read_connectome(write(RING), cells, letter_case="merge").annotations["type"] == ["Dm4"] * 3
    assert read_connectome(write(RING), cells, letter_case="keep").annotations["type"] == cells["type"]


def test_numbers_in_annotations_have_one_spelling(write):
    cells = write("id;column;score;cluster\n1;12.0;0,50;1.1\n2;;5E-01;1.10\n3;7;1;2\n", "cells.csv")
    assert read_connectome(write(RING), cells).annotations == {
        "column": ["12", "", "7"],
        "score": ["0.5", "0.5", "1"],
        "cluster": ["1.1", "1.10", "2"],
    }


SIGNED = {
    "Codex": {"Predicted NT type": ["ACH", "GABA", "ACH"], "Verified NT type": ["", "", "GLUT"]},
    "neuPrint": {"predictedNt:string": ["acetylcholine", "gaba", "glutamate"]},
    "any name": {"chemistry": ["cholinergic", "GABAergic", "Glu"]},
    "after the target's": {"nt_post": ["GABA", "ACH", "ACH"], "nt_pre": ["ACH", "GABA", "GLUT"]},
    "mixtures": {"known_nt": ["gaba-negative, dopamine", "Serotonin_GABA", "sNPF; glutamate (0.9)"]},
    "lists": {"nt": [["ACH", "NPF"], ["GABA"], ["GLUT", "DA"]]},
    "probabilities": {"ach_avg": [0.8, 0.1, 0.3], "gaba_avg": [0.1, 0.8, 0.1], "glut_avg": [0.1, 0.1, 0.6]},
    "words": {"effect": ["Excitatory", "inhibitory", "inh"]},
    "letters": {"type": ["E", "I", "I"]},
    "numbers": {"polarity": [1.0, -1.0, -1.0]},
    "true if inhibitory": {"is_inhibitory": [False, True, True]},
    "one if excitatory": {"Excitatory": [1, 0, 0]},
}


@pytest.mark.parametrize("form", SIGNED)
def test_signs_and_transmitters_are_found_under_other_names(form):
    edges = {"pre": [1, 2, 3], "post": [2, 3, 1], "count": [3, 4, 5]}
    cells = {"banc_626_id": ["1", "2", "3"], **SIGNED[form]}
    assert read_connectome(edges, cells).weights.tolist() == [3, -4, -5]
    assert read_connectome(edges | {"nt_type": ["", "", ""]}, cells).weights.tolist() == [3, -4, -5]
    assert read_connectome(edges | SIGNED[form]).weights.tolist() == [3, -4, -5]
    assert read_connectome(edges, cells, unsigned=True).weights.tolist() == [3, 4, 5]


@pytest.mark.parametrize(
    "column",
    [
        {"nt_code": [0, 1, 2]},
        {"s": [1, -1, -1]},
        {"nt_type": ["", "", ""]},
        {"class": ["L5 inhibitory", "L4", "L2"]},
        {"transmitter_guess": ["A", "G", "G"]},
    ],
    ids=str,
)
def test_signs_that_are_not_understood_never_pass_as_none(column):
    edges = {"pre": [1, 2, 3], "post": [2, 3, 1], "count": [3, 4, 5]}
    for tables in ([edges | column], [edges, {"id": [1, 2, 3], **column}]):
        with pytest.raises(DataError, match=f"'{next(iter(column))}'.*no neuron gets a sign.*--unsigned"):
            read_connectome(*tables)
        assert read_connectome(*tables, unsigned=True).metadata["sign_rule"] == "unsigned"


def test_a_mixture_of_opposite_transmitters_needs_a_rule_or_another_column(write):
    cells = {"id": [1, 2, 3], "verified_nt": ["gaba, acetylcholine", "FMRFamide", "gaba"]}
    with pytest.raises(DataError, match="'gaba, acetylcholine' lists transmitters of opposite signs"):
        read_connectome(write(RING), cells)
    assert read_connectome(write(RING), cells, signs={"gaba, acetylcholine": -1}).weights.tolist() == [
        -3,
        4,
        -5,
    ]
    predicted = cells | {"predicted_nt": ["ACH", "GLUT", "ACH"]}
    assert read_connectome(write(RING), predicted).weights.tolist() == [3, -4, -5]


@pytest.mark.parametrize("ids", [[1, 2, 3], [D, A, C], ["z", "x", "y"], [2, 7, 30]], ids=str)
@pytest.mark.parametrize("form", [np.array, scipy.sparse.coo_array])
def test_a_table_with_a_row_for_each_row_of_a_matrix_names_them(form, ids):
    found = read_connectome(form(np.array([[0, 6, 0], [0, 0, 8], [0, 0, 0]])), {"id": ids})
    assert edges_of(found) == {(ids[0], ids[1]): 6, (ids[1], ids[2]): 8}


def test_positions_that_a_table_does_not_clearly_name_are_refused():
    matrix = np.array([[0, 6, 0], [0, 0, 8], [0, 0, 0]])
    assert read_connectome(matrix, {"id": [2, 0], "x": ["c", "a"]}).annotations == {"x": ["a", "", "c"]}
    by_index = {"Presynaptic_Index": [0, 1], "Postsynaptic_Index": [1, 2]}
    for edges, ids in ((matrix, [3, 1, 2]), (matrix, [1, 2]), (matrix, [1, 2, 3, 4]), (by_index, [1, 2, 3])):
        with pytest.raises(DataError, match="by position.*keep_order"):
            read_connectome(edges, {"id": ids})
    assert edges_of(read_connectome(matrix, {"id": [3, 1, 2]}, keep_order=True)) == {(3, 1): 6, (1, 2): 8}


@pytest.mark.parametrize("name", ["delay", "Delay (ms)", "axonalDelay", "latency_ms"])
def test_delays_are_refused_not_dropped(write, tmp_path, name):
    with pytest.raises(DataError, match="gives the edges delays"):
        read_connectome(write(f"pre,post,count,{name}\n1,2,3,0.5\n"))
    assert read_connectome(write(f"pre,post,count,{name}\n1,2,3,\n")).edges == 1
    np.savez(tmp_path / "g.npz", indptr=[0, 1], targets=[0], weights=[4], **{name: [2]})
    with pytest.raises(DataError, match="gives the edges delays"):
        read_connectome(tmp_path / "g.npz")
