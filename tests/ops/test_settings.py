"""The flags, the configuration file, its check and its reload."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

import spiked
from tests.ops.helpers import events, login, wait_for
from tests.ops.scenes import small_graph
from tests.support.daemon import BIN, ROOT


def run(*arguments):
    return subprocess.run([BIN / "spiked", *arguments], capture_output=True, text=True, timeout=60)


def check(settings, text, *arguments):
    settings.write_bytes(text if isinstance(text, bytes) else text.encode())
    return run("--config", settings, "--check", *arguments)


def test_the_example_is_valid_with_its_comments_taken_off(settings):
    example = (ROOT / "systemd" / "spiked.conf").read_text()
    assert check(settings, example).returncode == 0
    opened = re.sub(r"^# (?!tls_)(\w+ = | +\{|\);)", r"\1", example, flags=re.MULTILINE)
    assert "\nuser_quotas" in opened
    assert check(settings, opened).stdout == "The settings are valid.\n"


@pytest.mark.parametrize(
    "text",
    [
        "",
        '\ufeffBackend = "CPU"\r\n\r\nThreads = 2\r\n',
        'listen = "tcp://127.0.0.1:1"; devices = 1;',
        'listen = ["tcp://[::1]:1", "tcp://localhost:2"];',
        'listen = ["tcp://0.0.0.0:1"]; allow_plain_tcp = true;',
        'device_memory = "20 GiB"; quota = { disk = 5000000000; };',
    ],
)
def test_files_as_people_write_them_are_valid(settings, text):
    result = check(settings, text)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n\nsnapshot_second = 5;", r'conf:3: there is no setting "snapshot_second".*snapshot_seconds'),
        ("threads = ;", r"conf:1: syntax error"),
        ("threads = -1;", r"threads must be a whole number from 0 to 1024"),
        ("threads = [1, 2];", r"threads must be .* one value"),
        ('backend = "gpu";', r"auto, cpu or cuda"),
        ('device_memory = "1.5G";', r"whole number of bytes"),
        ('device_memory = "99999999T";', r"whole number of bytes"),
        ("devices = [0, 0];", r"device 0 is given twice"),
        ("socket_mode = 660;", r'in quotes, such as "0660"'),
        ('socket_mode = "0689";', r"octal"),
        ("quota = { discs = 1; };", r'no setting "discs"'),
        ("quota = 5;", r"quota must be a group"),
        ("user_quotas = ({ networks = 1; });", r"user_quotas must be a list"),
        ("user_quotas = (5);", r"user_quotas must be a list"),
        ('user_quotas = ({ user = "a"; }, { user = "a"; });', r"only once"),
        ('listen = ["tcp://0.0.0.0:1"];', r"unencrypted.*allow_plain_tcp"),
        ('listen = ["tcp://:1"];', r"unencrypted.*allow_plain_tcp"),
        ('listen = ["tcp://127.0.0.1.example.org:1"];', r"unencrypted"),
        ('listen = ["tcp://127.0.0.1"];', r"needs a port"),
        ('listen = ["tcp://127.0.0.1:70000"];', r"needs a port|not an address"),
        ('listen = ["ws://127.0.0.1:1"];', r"must begin with"),
        ('listen = ["/run/spiked.sock"];', r"not an address"),
        (f'listen = ["ipc:///{"x" * 120}"];', r"1 to 107 bytes"),
        ('listen = ["tls+tcp://127.0.0.1:1"];', r"tls_certificate and tls_key"),
        ('tls_certificate = "/none.crt"; tls_key = "/none.key";', r"cannot read /none.crt"),
        ('metrics_listen = "9420";', r"http://HOST:PORT"),
        ("threads = 2;".encode("utf-16"), r"save it as UTF-8"),
    ],
)
def test_a_mistake_is_named(settings, text, cause):
    result = check(settings, text)
    assert result.returncode == 2
    assert re.search(cause, result.stderr), result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--nonsense"], "--help"),
        (["extra"], "unexpected argument 'extra'"),
        (["--threads", "2x"], "whole number"),
        (["--state", ""], "may not be empty"),
        (["--config", "/"], "cannot read /: Is a directory"),
        (["--listen", "tcp://0.0.0.0:1"], "allow_plain_tcp"),
    ],
)
def test_a_bad_flag_is_named(arguments, cause):
    result = run("--check", *arguments)
    assert result.returncode == 2
    assert cause in result.stderr


def test_flags_replace_the_lists_of_the_file(settings):
    assert (
        check(
            settings, 'listen = ["tcp://0.0.0.0:1"]; devices = [0];', "--listen", "ipc:///a", "--device", "0"
        ).returncode
        == 0
    )


def test_the_man_pages_name_every_flag_and_setting(settings):
    flags = re.findall(r"--[a-z-]+", run("--help").stdout)
    refusals = check(settings, "x = 1;").stderr + check(settings, "quota = { x = 1; };").stderr
    names = [name for listed in re.findall(r"there are (.*)", refusals) for name in listed.split(", ")]
    assert len(flags) > 10 and len(names) > 20
    for page, words in (("spiked.8", flags), ("spiked.conf.5", names)):
        text = (ROOT / "man" / page).read_text().replace("\\-", "-")
        assert [word for word in words if word not in text] == []


def reload(daemon, settings, text, outcome="settings reloaded"):
    before = len(events(daemon, outcome))
    settings.write_text(text)
    daemon.process.send_signal(signal.SIGHUP)
    return wait_for(lambda: events(daemon, outcome)[before:])[0]


def test_a_reload_changes_quotas_and_administrators_of_open_connections(configured, settings):
    daemon = configured("quota = { networks = 1; };")
    ada = login(daemon, "ada")
    graph = small_graph(ada)
    first = graph.network(spiked.Tick())
    with pytest.raises(spiked.QuotaError):
        graph.network(spiked.Tick())

    reload(daemon, settings, 'administrators = ["ada"]; user_quotas = ({ user = "ada"; networks = 2; });')
    assert ada.info().administrator
    graph.network(spiked.Tick())

    reload(daemon, settings, "quota = { networks = 1; };")
    assert not ada.info().administrator
    assert first.step(5).step == 5


def test_a_bad_reload_keeps_the_present_settings(configured, settings):
    daemon = configured('administrators = ["ada"];')
    failure = reload(
        daemon, settings, "administrators = [];\nthreads = many;", "the settings were not reloaded"
    )
    assert "conf:2" in failure["cause"]
    assert login(daemon, "ada").info().administrator


def test_a_reload_says_what_needs_a_restart(configured, settings, state):
    daemon = configured("")
    for times in (1, 2):
        reload(daemon, settings, f'state = "{state}";')
        assert [e["setting"] for e in events(daemon, "a changed setting needs a restart")] == [
            "state"
        ] * times
    assert not daemon.connect().info().persistent


def test_children_can_be_waited_for_whatever_the_launcher_ignored(start_daemon):
    """While SIGCHLD is ignored the system drops their status, and a failed compilation would pass."""
    daemon = start_daemon(prefix=["env", "--ignore-signal=CHLD"])
    ignored = re.search(r"SigIgn:\s+(\w+)", Path(f"/proc/{daemon.pid}/status").read_text())[1]
    assert not int(ignored, 16) & 1 << (signal.SIGCHLD - 1)
