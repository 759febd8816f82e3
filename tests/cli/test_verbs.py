"""What spikectl's verbs do to a daemon."""

import json
import signal
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest

from tests.cli.programs import PATIENCE, A, B, C, D, Programs, wait_until


def counts(ctl, length, more=""):
    return [row["spikes"] for row in ctl(f"step n {length} --counts all {more}")["counts"]]


def spikes(ctl, network, length):
    return ctl.text(f"step {network} {length} --spikes -")


def test_a_step_reports_counts_spikes_and_traces(ctl, quiet):
    assert ctl(f"input events n kick {A} 1 2")["step"] == 0
    result = ctl(
        "step n 5ms --counts side=left --sum ends --spikes s.csv --traces t.csv --traces-of ends --every 2"
    )
    assert (result["step"], result["spikes"], result["sums"]) == (5, 3, [{"neurons": "ends", "spikes": 2}])
    assert result["counts"] == [{"id": A, "spikes": 1, "rate_hz": 200}, {"id": D, "spikes": 0, "rate_hz": 0}]
    assert [(row["step"], row["id"]) for row in ctl.table("s.csv")] == [("1", A), ("2", B), ("3", C)]
    assert [(row["step"], row[C]) for row in ctl.table("t.csv")] == [("0", "0"), ("2", "2"), ("4", "0")]


def test_a_trace_names_any_state_variable(ctl, quiet):
    ctl(f"input events n kick {A} 0 2")
    trace = f"step n 3 --traces t.csv --traces-of {A} --variable"
    ctl(f"{trace} refractory")
    assert [row[A] for row in ctl.table("t.csv")] == ["2", "1", "0"]
    with ctl.start(f"{trace} voltage") as process:
        assert "membrane" in process.stderr.read()  # it lists those that there are
        assert process.wait(PATIENCE) != 0


def test_tick_inputs(ctl, quiet):
    ctl(f"input pulse n p {D} 2 --period 10 --on 1 --at 20 --expires 25")
    assert counts(ctl, 100) == [0, 0, 0, 3]
    ctl.refusal("input update n p 2 --at 3", 5)
    assert ctl("input update n p 2 --at 3 --late") == {"step": 100, "late": True}
    assert counts(ctl, 20) == [0, 0, 0, 2]
    ctl("input remove n p")
    ctl(f"input drive n d {C},{D} 0")
    assert counts(ctl, 1, "--input d=2,0") == [0, 0, 1, 0]
    ctl("network reset n --clear-inputs")
    ctl("input noise n hiss 4 2")
    assert min(counts(ctl, 100)) > 0


@pytest.mark.parametrize(("origin", "first"), [("", 0), ("--origin 0", 1)])
def test_a_cycle_starts_where_its_input_lands_unless_it_has_an_origin(ctl, quiet, origin, first):
    ctl("step n 11")
    ctl(f"input pulse n p {D} 2 --period 12 --on 1 {origin}")
    assert spikes(ctl, "n", 3).split()[1:] == [f"{11 + first},{D}"]


def test_vision_reads_an_image_saved_in_either_order(ctl, quiet):
    bright_top_right = np.array([[0, 255], [0, 0]], np.uint8)
    np.save(ctl.folder / "image.npy", np.asfortranarray(bright_top_right))
    ctl(f"input vision n eye {C},{D} 0,0 0,0 --left-eye 0,1 --gain 2")
    ctl("input update n eye --image image.npy")
    assert counts(ctl, 1) == [0, 0, 0, 1]


def test_exp_lif_inputs(ctl, chain):
    assert ctl("network create n chain --model exp_lif --seed 18446744073709551615")["seed"] == D
    ctl(f"input poisson n sugar {A} 200")
    ctl(f"input silence n mute {B}")
    ctl(f"input drive n steady {D} 1000")
    ctl(f"input refractory n slow {D} 20")
    a, b, c, d = counts(ctl, "0.2s")
    assert (a > 0, b > 0, c, d) == (True, True, 0, 10)


@pytest.mark.parametrize(
    ("image", "seen"),
    [([[0, 51]], 0.2), ([[0.0, 0.2]], 0.2), ([[False, True]], 1), (np.array([[0, 51]], "u2"), 0.2)],
)
def test_an_image_is_as_bright_whatever_its_type(ctl, quiet, image, seen):
    np.save(ctl.folder / "image.npy", image)
    ctl(f"input vision n eye {D} 1 0 --gain 0.5 --image image.npy")
    ctl("step n 1")
    assert ctl("state get n membrane")["membrane"][3] == pytest.approx(0.5 * seen * np.exp(-1 / 20))


def test_only_trials_waive_the_refractory_period_by_default(ctl, chain):
    ctl("network create n chain --model exp_lif")
    ctl(f"input drive n steady {D} 10000")
    for flag, expected in [("", 10), ("--keep-refractory", 10), ("--waive-refractory", 220)]:
        ctl(f"input poisson n none {D} 0 {flag}")
        assert counts(ctl, 220)[3] == expected
        ctl("network reset n")
    batch = f"trials chain 220 --drive {D}:10000 --poisson {D}:0"
    assert (ctl(batch)["spikes"], ctl(f"{batch} --keep-refractory")["spikes"]) == (220, 10)


def test_state_and_gains(ctl, quiet):
    ctl("state set n membrane 0.5 --neurons side=left")
    assert ctl("state get n membrane")["membrane"] == [0.5, 0, 0, 0.5]
    ctl("state get n --to state")
    assert np.load(ctl.folder / "state/membrane.npy").tolist() == [0.5, 0, 0, 0.5]
    ctl("gains set n 1 0.25")
    assert ctl("gains get n") == {"edges": [1], "values": [0.25]}
    ctl("gains get n --to gains")
    assert np.load(ctl.folder / "gains/gains.npy").tolist() == [0.25]


def test_learning(ctl, quiet):
    assert ctl(f"learning start n --from {B} --to all --strongest 1 --set rate=0.5")["edges"] == [1]
    ctl(f"input events n kick {A} 0 2")
    ctl("step n 5")
    assert ctl("learning freeze n")["frozen"]
    ctl("step n 1 --reward 1")
    assert ctl("gains get n")["values"] == [1]
    ctl("learning thaw n")
    ctl("reward n -1")
    ctl("step n 1")
    assert ctl("gains get n")["values"][0] < 0.97
    assert ctl("learning stop n")["edge_count"] == 0


@pytest.mark.parametrize(
    ("dtype", "flags", "held"), [("f8", "", "f32"), ("f2", "", "f16"), ("f4", "--bf16 --packed", "bf16")]
)
def test_readouts(ctl, quiet, dtype, flags, held):
    weights = np.array([[2, 0.5, 0], [0, 0, 0]], dtype)
    np.save(ctl.folder / "w.npy", weights)
    np.save(ctl.folder / "transposed.npy", weights.T)
    assert "3 x 2" in ctl.refusal("readout set n out --neurons index:0-2 --weights transposed.npy", 2)
    assert (
        ctl(f"readout set n out --neurons index:0-2 --weights w.npy --bias 0,7 {flags}")["readouts"][0][
            "type"
        ]
        == held
    )
    ctl(f"input events n kick {A} 0 2")
    result = ctl("step n 5 --readout out --rates out")
    assert min(result["rates"]["out"]) > 0
    assert result["readouts"]["out"] == pytest.approx(weights.astype(float) @ result["rates"]["out"] + [0, 7])
    assert ctl("readout remove n out")["readouts"] == []


def test_derive_list_and_delete(ctl, quiet):
    assert ctl(f"graph derive chain lesion --from {A}")["edges"] == 1
    assert ctl("graph derive chain weak --edges 0,1 --scale 0.5")["synapses"] == 400
    ctl("graph delete weak")
    assert [line.split()[0] for line in ctl.text("graph list").splitlines()] == ["name", "chain", "lesion"]
    assert ctl.text("network list").splitlines()[1].split()[2:5] == ["chain", "tick", "0"]
    ctl(f"network delete {ctl('network show n')['id']}")
    assert ctl("network list") == []


def test_a_fork_and_a_reset_repeat_the_spikes(ctl, busy):
    opening = spikes(ctl, "n", 20)
    ctl("network fork n twin")
    assert spikes(ctl, "twin", 20) == spikes(ctl, "n", 20) != opening
    ctl("network reset n")
    assert spikes(ctl, "n", 20) == opening


def test_call_reaches_any_request(ctl, quiet):
    change = " ".join(
        f"changes.0.define.{field}" for field in ("name=d", f"neurons={A}", "drive.values:f32=2")
    )
    result = ctl(f"call step network=n steps=2 {change} outputs.spikes=all")
    assert result["outputs"]["spikes"]["neurons"] == [0, 1]


def test_trials_give_rates_and_seeds_that_rerun(ctl, chain):
    result = ctl(f"trials chain 200ms --repeats 5 --seed 3 --poisson {A}:200 --each each.csv --spikes s.csv")
    each = [row for row in ctl.table("each.csv") if row["id"] == A]
    rates = [int(row["spikes"]) * 5 for row in each]
    assert {
        "id": A,
        "mean_hz": pytest.approx(np.mean(rates)),
        "sd_hz": pytest.approx(np.std(rates, ddof=1)),
    } in result["rates"]
    assert len(ctl.table("s.csv")) == result["spikes"]
    alone = ctl(f"trials chain 200ms --seed {each[3]['seed']} --poisson {A}:200 --counts {A}")
    assert alone["rates"][0]["mean_hz"] == pytest.approx(rates[3])
    assert alone["rates"][0]["sd_hz"] is None
    assert ctl("job list") == []


def test_sweeps_and_screens(ctl, chain):
    sweep = ctl(f"trials chain 200ms --sweep {A}:0,300 --sum ends")["rates"]
    assert [(row["condition"], row["id"], row["mean_hz"] > 0) for row in sweep] == [
        ("0 Hz", "ends", False),
        ("300 Hz", "ends", True),
    ]
    screen = ctl(f"trials chain 200ms --poisson {A}:300 --screen {B},{D} --counts {C}")["rates"]
    assert {row["condition"]: row["mean_hz"] > 0 for row in screen} == {"control": True, B: False, D: True}


def test_a_detached_job_is_read_later(ctl, chain):
    batch = f"trials chain 100 --model tick --set kicks=2 --repeats 4 --drive {D}:0.3"
    ctl(f"{batch} --detach --name later")
    assert ctl("job results later")["rates"] == ctl(batch)["rates"] != []
    assert ctl("job show later")["state"] == "done"
    ctl("job delete later")
    endless = ctl("trials chain 100000000 --model tick --repeats 100 --detach")
    assert endless["name"]  # or the server would end it
    assert ctl(f"job cancel {endless['id']}")["state"] == "cancelled"


@pytest.mark.parametrize(
    ("model", "steps"), [("", 300), ("--model tick", 30), ("--model tick --set dt_ms=5", 6)]
)
def test_a_trials_time_goes_by_the_servers_dt(ctl, chain, model, steps):
    assert ctl(f"trials chain 30ms --detach {model}")["steps"] == steps
    assert len(ctl("job list")) == 1


def test_a_job_that_someone_cancelled_is_not_reported_as_whole(ctl, chain):
    with ctl.start("trials chain 2000 --repeats 1000000000 --name mine --json") as running:
        wait_until(lambda: any(job["finished"] for job in ctl("job list")))
        ctl("job cancel mine")
        output, errors = ctl.finish(running, 5)
    assert f"only {json.loads(output)['trials']} of the job's 1000000000 trials" in errors

    ctl("trials chain 100000000 --repeats 100 --detach --name later")
    ctl("job cancel later")
    assert "cancelled" in ctl.refusal("job results later", 5)


def test_trials_whose_output_fails_leave_no_job(ctl, busy):
    batch = "trials g 100 --model tick --repeats 1000000000"
    assert "cannot create" in ctl.refusal(f"{batch} --each no/such/folder", 1)
    with ctl.start(f"{batch} --each -") as running:
        running.stdout.readline()
        running.stdout.close()
        assert running.wait(PATIENCE) != 0
    assert ctl("job list") == []


def test_a_clock_runs_and_its_frames_are_printed(ctl, quiet):
    ctl(f"input events n kick {A} 4 2")
    assert ctl("clock start n --period 2ms --speed 0.2 --sum all --paused")["clock"]["period_steps"] == 2
    ctl.refusal("step n 1", 5)
    ctl("clock resume n")
    assert [frame["sums"] for frame in ctl.lines("clock frames n --from 0 --count 5")] == [
        [0],
        [0],
        [2],
        [1],
        [0],
    ]
    assert ctl("clock pause n")["clock"]["state"] == "paused"
    assert ctl.text("clock frames n --latest --count 1").startswith("period")
    assert ctl("clock stop n")["clock"]["state"] == "off"


def test_ctrl_c_cancels_a_step_after_showing_progress(ctl, busy):
    code, drawn = ctl.in_terminal("step n 1000000000", until="of 1000000000 steps")
    network = ctl("network show n")
    assert (code, network["target_step"]) == (130, network["step"])
    assert f"{network['step']}\r\n" in drawn


def test_ctrl_c_cancels_trials_and_leaves_no_job(ctl, busy):
    code, drawn = ctl.in_terminal("trials g 1000000 --model tick --repeats 10000", until="of 10000 trials")
    assert (code, "cancelled" in drawn, ctl("job list")) == (130, True, [])


def test_cancel_ends_another_clients_step(ctl, busy):
    with ctl.start("step n 1000000000 --json") as stepping:
        wait_until(lambda: ctl("network show n")["step"])
        reached = ctl("cancel n")["step"]
        assert json.loads(ctl.finish(stepping, 5)[0])["step"] == reached


def test_watch_accounts_for_every_spike_and_outlives_a_reset(ctl, quiet):
    ctl(f"input pulse n p {D} 2 --period 10 --on 1")
    with ctl.start("watch n --json --interval 0.02") as watching:
        pictures = map(json.loads, watching.stdout)
        next(pictures)
        for _ in range(2):
            ctl("step n 100")
            seen = 0
            while seen < 10:
                picture = next(pictures)
                seen += picture["spikes"]
            assert (seen, picture["busiest"][0]["id"]) == (10, D)
            ctl("network reset n")
            wait_until(lambda: next(pictures)["step"] == 0)
        watching.send_signal(signal.SIGINT)
        ctl.finish(watching)


@pytest.mark.parametrize(
    ("line", "sign"), [("watch n --interval 0.05", "█"), ("top --interval 0.05", "clocked")]
)
def test_live_views_draw_and_give_the_terminal_back(ctl, busy, line, sign):
    ctl("clock start n --period 10")
    code, drawn = ctl.in_terminal(line, until=sign)
    assert code == 0
    assert drawn.endswith("\x1b[?25h\x1b[?1049l")


def test_a_trace_has_tracks_whose_spans_do_not_overlap(ctl, busy):
    assert "did nothing" in ctl.refusal("trace n t.json --ms 1", 5)
    ctl("clock start n --period 2 --speed 0.2")
    summary = ctl("trace n t.json --ms 300")
    events = json.loads((ctl.folder / "t.json").read_text())["traceEvents"]
    names = {(event["pid"], event["tid"]): event["args"]["name"] for event in events if event["ph"] == "M"}
    tracks = defaultdict(list)
    for span in (event for event in events if event["ph"] == "X"):
        tracks[span["pid"], span["tid"]].append(span)
    assert sum(map(len, tracks.values())) == summary["spans"]
    assert {names[process, 0] for process, _ in tracks} == {"daemon", "engine"}
    assert any(names[track].startswith("SM ") for track in tracks)
    assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-4 for spans in tracks.values() for a, b in pairwise(spans))


def test_snapshots_exports_and_recordings(own_daemon, tmp_path):
    ctl = Programs(own_daemon.address, tmp_path)
    ctl("graph generate g --neurons 1000 --edges 10000")
    ctl("network create n g")
    ctl("step n 10")
    assert ctl("snapshot save n early")["step"] == 10
    ctl("export n present")
    ctl("record start n")
    ctl("input drive n light all 0.1 --at 15")
    lit = spikes(ctl, "n", 20)
    ctl("record stop n")
    ctl("export n recording --recording")
    assert ctl("import recording replay")["recorded_steps"] == 20
    assert spikes(ctl, "replay", 20) == lit

    ctl("import present copy --graph g")
    assert ctl("snapshot restore n early")["step"] == 10
    assert spikes(ctl, "copy", 20) == spikes(ctl, "n", 20) != lit
    ctl("snapshot delete n early")
    assert "early" not in [snapshot["label"] for snapshot in ctl("snapshot list n")]


def test_tokens_and_sharing_over_tcp(start_daemon, tmp_path):
    daemon = start_daemon(tcp=True, state=tmp_path / "state")
    owner = Programs(daemon.address, tmp_path)
    owner("graph generate g --neurons 10 --edges 20")
    network = owner("network create n g")
    token = owner("token issue ada --label laptop")
    ada, theirs = (
        Programs(daemon.tcp_address, tmp_path, SPIKED_TOKEN=token["secret"]),
        f"{network['owner']}/n",
    )
    ada.refusal(f"network show {theirs}", 4)
    owner("share network n ada read")
    ada.refusal(f"step {theirs} 1", 7)
    owner("share network n ada control")
    assert ada(f"step {theirs} 1")["step"] == 1
    assert [user["user"] for user in ada("top --count 1 --interval 0.01")["users"]] == ["ada"]
    assert {row["resource"]: row["used"] for row in ada("usage")}["networks"] == 0
    assert token["secret"] not in owner.text("token list")
    owner(f"token revoke {token['id']}")
    ada.refusal("info", 7)
