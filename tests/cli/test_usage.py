"""spikectl's help, exit codes and reading of arguments and files."""

import json
import re

import numpy as np
import pytest

import spiked
from tests.cli.programs import CHAIN_IDS, PATIENCE, A, B, C, D, Programs
from tests.support.daemon import ROOT


@pytest.fixture
def offline(tmp_path):
    return Programs("ipc:///nonexistent/spiked.sock", tmp_path)


def test_every_verb_has_help_and_is_in_the_manuals(offline):
    verbs = re.findall(r"^  ([a-z]+(?: [a-z]+)?) +[A-Z]", offline.text("--help"), re.MULTILINE)
    assert len(verbs) > 50
    manual = (ROOT / "man/spikectl.1").read_text()
    for verb in verbs:
        assert offline.text(f"{verb} --help").startswith(f"Usage: spikectl {verb}")
        assert verb in manual
    assert offline.text("help graph upload") == offline.text("graph upload -h")
    assert "graph upload" in offline.text("help graph")


def test_with_no_server_it_says_where_it_looked(offline):
    assert "ipc:///nonexistent" in offline.refusal("info --address ipc:///nonexistent", 3)


def test_the_default_address_is_in_the_runtime_folder(daemon, tmp_path):
    runtime = daemon.folder / "runtime"
    runtime.mkdir()
    (runtime / "spiked").symlink_to(daemon.folder)
    assert Programs("", tmp_path, XDG_RUNTIME_DIR=str(runtime))("info")["backend"]


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("", 2, "choose"),
        ("fly", 2, "no verb 'fly'"),
        ("step n", 2, "LENGTH is missing"),
        ("step n 1 2", 2, "too many"),
        ("step n 1 --count all", 2, "no option --count"),
        ("step n 1 --counts", 2, "--counts NEURONS"),
        ("step n 0.5ms", 2, "whole number of steps"),
        ("step n -3", 2, "whole number"),
        ("step n 2.0", 2, "1.5s"),
        ("graph select chain 77", 4, "id 77"),
        ("graph select chain ids.csv", 2, "@ids.csv"),
        ("step nobody 1", 4, "nobody"),
        ("step n 1 --expect 5", 5, "5"),
        ("step n 1 --counts 720575940620900446", 4, "720575940620900446"),
        ("step n 1 --counts 7.20576E+17", 2, "float"),
        ("step n 1 --counts side=Left", 4, "'left'"),
        ("step n 1 --counts side=left,type=b", 4, "no neuron has all"),
        ("step n 1 --counts index:4", 2, "index 4"),
        ("step n 1 --spikes no/such/folder", 1, "cannot create"),
        ("step n 1 --spikes /dev/full", 1, "No space"),
        ("network create n chain", 5, "n"),
        ("network create m chain --set treshold=1", 2, "threshold"),
        ("network create m chain --model hh", 2, "exp_lif"),
        ("input drive n d all nan", 2, "finite"),
        ("graph delete chain", 5, "chain"),
        ("graph generate huge --neurons 99999999999999", 6, "neurons"),
        ("share graph chain ada write", 2, "none, read, control"),
        ("step n 1 --counts colour=red", 4, "'side', 'type'"),
        ("trials chain 1 --repeats 0", 2, "at least 1"),
        ("clock start n --speed 0", 2, "above 0"),
        ("input pulse n p all 1 --on 5", 2, "--expires"),
        ("share stream 5 ada read", 4, "no stream"),
        ("step n 1 --time 5", 2, "no option --time"),
        ("step n 1 -json", 2, "no option -json"),
        ("step n 1 --json=yes", 2, "write it as --json"),
        ("step n 1 --every 2", 2, "without --traces"),
        ("step n 1 --spikes - --traces - --traces-of all", 2, "cannot both"),
        ("trials chain 1 --sweep ends:1,2 --sweep all:3", 2, "only once"),
        ("trials chain 1 --keep-refractory", 2, "without --poisson"),
        ("trials chain 1 --spikes-of ends", 2, "without --spikes"),
        ("readout set n out --weights 1 --tau-ms 5", 2, "without --neurons"),
        ("input pulse n p all 1 --origin 5", 2, "without --period"),
        ("call fly", 2, "server_info"),
    ],
)
def test_a_refusal_has_a_code_and_names_the_cause(ctl, quiet, line, code, words):
    assert words in ctl.refusal(line, code)


def test_options_go_anywhere_and_negative_numbers_are_not_options(ctl, quiet):
    ctl("--timeout=60 input drive --at 1 n d ends -.5,-1e-1 --timeout 60")
    ctl("network fork -- n --odd")
    assert ctl("step --expect=0 --counts all -- --odd 2")["step"] == 2
    assert [round(v, 1) for v in ctl("state get -- --odd membrane")["membrane"]] == [-0.5, 0, -0.1, 0]


@pytest.mark.parametrize(
    ("array", "line", "words"),
    [
        ([[51.0, 255.0]], "input vision n eye ends 0,1 0,0 --image a.npy", "divide by 255"),
        ([[0, 4095]], "input vision n eye ends 0,1 0,0 --image a.npy", "4095"),
        (np.ones((2, 3)), "input drive n d ends a.npy", "2 x 3"),
        (np.ones((2, 3)), "input update n d a.npy", "2 x 3"),
        (np.ones((2, 3)), "step n 1 --input d=a.npy", "2 x 3"),
        (np.ones((2, 3)), "trials chain 1 --drive ends:a.npy", "2 x 3"),
        (np.ones((2, 3)), "readout set n out --weights a.npy", "2 x 3"),
    ],
)
def test_an_array_that_would_be_misread_is_refused(ctl, quiet, array, line, words):
    ctl("input drive n d ends 0")
    ctl("readout set n out --neurons ends")
    np.save(ctl.folder / "a.npy", array)
    assert words in ctl.refusal(line, 2)


def test_errors_are_json_too(ctl):
    assert json.loads(ctl.refusal("network show nobody --json", 4))["error"]["code"] == "not_found"


def test_a_bad_token_is_refused(ctl):
    (ctl.folder / "token").write_text("wrong\n")
    assert "token" in ctl.refusal("graph list --token-file token", 7)


@pytest.mark.parametrize(
    ("neurons", "ids"),
    [
        ("all", [A, B, C, D]),
        (f"{D},{A}", [D, A]),
        ("index:3,0-1", [D, A, B]),
        ("ends", [A, C]),
        ("side=left", [A, D]),
        ("Side=left,cell_type=d", [D]),
        ("'type=a|b|c,side=right'", [B, C]),
    ],
)
def test_neurons_are_chosen_with_exact_ids(ctl, chain, neurons, ids):
    assert ctl(f"graph select chain {neurons}") == ids


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{D}\n",
        f"\ufeff{A}\r\n{D}",
        f"{A}\r{D}\r",
        f'Sugar neurons;;\n\nroot_id;;\n"{A}";;\n;;\n {D} ;;\n',
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(ctl, chain, text):
    (ctl.folder / "ids.csv").write_bytes(text.encode())
    assert ctl("graph select chain @ids.csv") == [A, D]


def test_small_whole_numbers_may_be_written_as_floats(ctl, chain):
    (ctl.folder / "at.txt").write_text("Table 1\ninfluence\n# picked by eye\n3.0\n1e+00\n")
    assert ctl("graph select chain index:@at.txt") == [D, B]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (f"{A},left\n".encode(), "line 1"),
        (b"id\n7.20576E+17\n", "line 2: '7.20576E+17' has been through a float"),
        (f"{A}\ntotal\n".encode(), "line 2"),
        (A.encode("utf-16"), "UTF-8"),
        (b"id\n", "no numbers"),
        (f"{A}\n#N/A\n".encode(), "line 2: '#N/A'"),
        (f"maybe {A}\n{B}\n".encode(), "line 1: 'maybe"),
        (f"id\nNA\n{A}\n".encode(), "line 2"),
    ],
)
def test_an_ambiguous_list_is_refused(ctl, chain, data, words):
    (ctl.folder / "ids.csv").write_bytes(data)
    assert words in ctl.refusal("graph select chain @ids.csv", 2)


def save_chain(folder, **changed):
    folder.mkdir()
    arrays = {
        "indptr": [0, 1, 2, 2, 2],
        "targets": [1, 2],
        "weights": [400.0, -3.0],
        "ids": np.array(CHAIN_IDS, "u8"),
    }
    for name, values in {**arrays, **changed}.items():
        np.save(folder / name, values)


def test_a_graph_goes_up_and_comes_down_exactly(ctl):
    save_chain(ctl.folder / "up")
    graph = ctl(f"graph upload g up --group pair={A},{D} --note 'from=a=b'")
    assert (graph["synapses"], graph["metadata"]) == (403, [{"key": "from", "value": "a=b"}])
    assert ctl("graph select g pair") == [A, D]
    ctl("graph download g down")
    for name in ("indptr", "targets", "weights", "ids"):
        assert (
            np.load(ctl.folder / f"down/{name}.npy").tolist()
            == np.load(ctl.folder / f"up/{name}.npy").tolist()
        )


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"weights": [40000, 1]}, "element 0 is 40000"),
        ({"weights": [1, 0.5]}, "0.5, is not whole"),
        ({"targets": [1, -1]}, "element 1 is -1"),
        ({"ids": np.array(CHAIN_IDS, float)}, "floats"),
        ({"targets": np.array([1, 2], ">u4")}, "little-endian"),
        ({"targets": np.array(["a", "b"])}, "integers or floats"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(ctl, changed, words):
    save_chain(ctl.folder / "up", **changed)
    assert words in ctl.refusal("graph upload g up", 2)
    assert ctl("graph list") == []


def test_a_truncated_array_is_refused_at_any_length(offline):
    np.save(offline.folder / "whole.npy", np.arange(4))
    whole = (offline.folder / "whole.npy").read_bytes()
    for length in range(0, len(whole), 13):
        (offline.folder / "cut.npy").write_bytes(whole[:length])
        assert "cut.npy" in offline.refusal("gains set n cut.npy 1", 2)


def test_users_text_cannot_steer_the_terminal(ctl):
    save_chain(ctl.folder / "up")
    ctl("graph upload g up --note 'note=\x1b[2J\x9bé'")
    assert "\\x1b[2J\\x9bé" in ctl.text("graph show g")
    assert "\x1b" not in ctl.refusal("'\x1b[2J'", 2)


def test_reading_frames_fails_when_the_server_stops(start_daemon, tmp_path):
    daemon = start_daemon()
    daemon.connect().generate(None, 10, 10).network(spiked.Tick(), "n").start_clock(speed=0.1)
    with Programs(daemon.address, tmp_path).start("--json clock frames n") as process:
        assert process.stdout.readline()
        daemon.stop()
        assert process.wait(PATIENCE) in (1, 3)  # told so, or cut off first
