"""Logs, metrics, health, the notify protocol and the systemd unit."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from threading import Thread

import pytest

import spiked
from tests.ops.helpers import events, fetch, login, used, wait_for
from tests.ops.scenes import small_graph
from tests.support.daemon import BIN, ROOT

METRICS = 'metrics_listen = "http://127.0.0.1:0";'
SAMPLE = re.compile(r'(spiked_[a-z_]+(?:\{(?:[a-z]+="(?:[^"\\\n]|\\["\\n])*",?)+\})?) ([0-9.e+-]+)')
AWKWARD = 'a"b\\ {x="y"} %s \u202e'


def samples(daemon):
    status, text = fetch(daemon, "/metrics")
    assert status == 200
    matches = [SAMPLE.fullmatch(line) for line in text.splitlines() if not line.startswith("# ")]
    assert all(matches), text
    return {match[1]: float(match[2]) for match in matches}


def test_metrics_follow_the_work_and_keep_names_as_text(configured, state):
    daemon = configured(METRICS + "metrics_users = true;", state=state)
    user = login(daemon, AWKWARD)
    network = small_graph(user, "secret project").network(spiked.Tick())
    for _ in range(3):
        network.step(10)
    with pytest.raises(spiked.NotFoundError):
        user.call(describe_job={"id": 1})
    wait_for(lambda: samples(daemon)['spiked_errors_total{code="NOT_FOUND"}'] == 1)
    now = samples(daemon)
    label = AWKWARD.replace("\\", "\\\\").replace('"', '\\"')
    assert now['spiked_requests_total{call="step"}'] == 3
    assert now['spiked_objects{kind="network"}'] == 1
    assert now['spiked_device_slices_total{device="0"}'] >= 3
    assert now[f'spiked_user_disk_bytes{{user="{label}"}}'] == used(user, "disk") > 0
    assert "secret project" not in fetch(daemon, "/metrics")[1]
    assert fetch(daemon, "/health") == (200, "ok\n")
    assert fetch(daemon, "/other")[0] == 404


def test_by_default_metrics_name_no_user(configured, state):
    daemon = configured(METRICS, state=state)
    small_graph(login(daemon, "ada-lovelace")).network(spiked.Tick()).step(10)
    wait_for(lambda: samples(daemon)['spiked_objects{kind="network"}'] == 1)
    text = fetch(daemon, "/metrics")[1]
    assert "ada-lovelace" not in text and "user=" not in text


def test_a_taken_metrics_port_stops_the_start(configured):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(AssertionError, match="serve metrics"),
    ):
        configured(f'metrics_listen = "http://127.0.0.1:{taken.getsockname()[1]}";')


def test_every_log_line_is_json_in_plain_ascii(start_daemon, state):
    daemon = start_daemon("--log-level", "debug", state=state)
    small_graph(login(daemon, AWKWARD), AWKWARD)
    daemon.stop()
    daemon.start()
    assert all({"time", "level", "event"} <= json.loads(line).keys() for line in daemon.log().splitlines())
    assert daemon.log().isascii()
    assert [(entry["name"], entry["owner"]) for entry in events(daemon, "restored")] == [(AWKWARD, AWKWARD)]


def test_the_log_level_and_the_journals_prefix(start_daemon):
    assert start_daemon("--log-level", "error").log() == ""
    assert start_daemon(env={"SPIKED_JOURNAL": "1"}).log().startswith('<6>{"time"')


class Manager:
    """Stands in for systemd's end of the notify socket."""

    def __init__(self, address):
        self.env = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "150000"}
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(re.sub("^@", "\0", address))
        self.messages = []
        self.reader = Thread(target=self.read)
        self.reader.start()

    def read(self):
        while message := self.socket.recv(4096):
            self.messages.append(message.decode())

    def states(self):
        return [m.split("\n")[0] for m in self.messages if not m.startswith(("WATCHDOG", "EXTEND"))]

    def pings(self):
        return self.messages.count("WATCHDOG=1")

    def is_fed(self):
        before = self.pings()
        time.sleep(0.5)
        return self.pings() > before

    def close(self):
        self.socket.shutdown(socket.SHUT_RD)
        self.reader.join()
        self.socket.close()


@pytest.fixture
def manager(request):
    with tempfile.TemporaryDirectory() as folder:
        manager = Manager(f"{getattr(request, 'param', '')}{folder}/notify")
        yield manager
        manager.close()


@pytest.mark.parametrize("manager", ["", "@"], indirect=True)
def test_the_notify_protocol(manager, configured):
    daemon = configured("", env=manager.env)
    wait_for(lambda: manager.states() == ["READY=1"] and manager.pings() >= 3)
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: len(manager.states()) == 3)
    daemon.stop()
    wait_for(lambda: manager.states() == ["READY=1", "RELOADING=1", "READY=1", "STOPPING=1"])
    assert any(re.fullmatch(r"RELOADING=1\nMONOTONIC_USEC=\d+", message) for message in manager.messages)


def test_another_process_s_watchdog_is_not_fed(manager, configured):
    configured("", env={**manager.env, "WATCHDOG_PID": str(os.getpid())})
    wait_for(manager.states)
    assert not manager.is_fed()


@pytest.mark.parametrize(
    ("fault", "complaint"), [("hang", "a slice is overdue\n"), ("stall", "the event loop is stuck\n")]
)
def test_trouble_fails_the_health_check_and_the_watchdog(manager, configured, tmp_path, fault, complaint):
    env = {**manager.env, "SPIKED_FAULTS": str(tmp_path)}
    daemon = configured(METRICS + "overdue_seconds = 1;", env=env, program="spiked_with_hooks")
    network = small_graph(daemon.connect()).network(spiked.Tick())
    (tmp_path / fault).touch()
    step = Thread(target=network.step)
    step.start()
    try:
        wait_for(lambda: fetch(daemon, "/health") == (503, complaint))
        wait_for(lambda: not manager.is_fed())
    finally:
        with suppress(FileNotFoundError):
            (tmp_path / fault).unlink()
        step.join()
    wait_for(lambda: fetch(daemon, "/health")[0] == 200 and manager.is_fed())


def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze")
    unit = tmp_path / "spiked.service"
    text = (ROOT / "systemd" / "spiked.service").read_text()
    unit.write_text(re.sub(r"^(Exec\w+=)spiked", rf"\1{BIN / 'spiked'}", text, flags=re.MULTILINE))
    verify = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True, text=True)
    assert (verify.returncode, verify.stdout + verify.stderr) == (0, "")
    security = ["systemd-analyze", "security", "--offline=true", "--threshold=25", unit]
    assert subprocess.run(security, capture_output=True).returncode == 0
