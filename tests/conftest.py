"""Fixtures for every test that needs a daemon. Its back end is SPIKED_TEST_BACKEND."""

import os
import signal
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.support")

import spiked  # noqa: E402
from tests.support.daemon import BACKEND, ROOT, Daemon, is_sanitised  # noqa: E402

# A shell starts a background job with Ctrl-C ignored, and the tests of Ctrl-C would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def clear(server):
    for thing in (*server.jobs(), *server.networks(), *server.graphs()):
        thing.delete()
    for stream in server.streams():  # they outlive their networks, so that readers learn of the end
        with suppress(spiked.NotFoundError):
            server.call(unsubscribe={"stream": stream.id})


def connection_to(daemon):
    with daemon.connect(retry_seconds=1) as server:
        yield server
    if (status := daemon.process.poll()) is not None:
        # Only this test fails: the next gets a new daemon.
        daemon.kill()
        log = daemon.log()[-8000:]
        daemon.start()
        pytest.fail(f"spiked died with status {status}:\n{log}")
    with daemon.connect() as server:
        clear(server)


@pytest.fixture(scope="session", autouse=True)
def state_home(tmp_path_factory):
    """Keeps any daemon that a test starts out of the user's real state folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state-home")))
        yield


@pytest.fixture(scope="session")
def backend():
    return BACKEND


@pytest.fixture(scope="session")
def daemon():
    """One daemon for all the tests that can share it."""
    with Daemon(tcp=True) as shared:
        yield shared


@pytest.fixture
def server(daemon):
    """A connection to the shared daemon, which is emptied after the test."""
    yield from connection_to(daemon)


@pytest.fixture(scope="session")
def cpu_daemon():
    with Daemon(backend="cpu") as shared:
        yield shared


@pytest.fixture
def cpu_server(cpu_daemon):
    """Like `server`, but a second daemon and always on the CPU."""
    yield from connection_to(cpu_daemon)


@pytest.fixture
def start_daemon():
    """Starts daemons of the test's own, with Daemon's arguments, and stops them afterwards."""
    with ExitStack() as running:
        yield lambda *arguments, **options: running.enter_context(Daemon(*arguments, **options))


@pytest.fixture(scope="session")
def gpu():
    if BACKEND != "cuda":
        pytest.skip("needs a GPU and SPIKED_TEST_BACKEND=cuda")


@pytest.fixture(scope="session")
def unsanitised():
    """For slow tests whose code paths quicker ones cover too."""
    if is_sanitised():
        pytest.skip("too slow under a sanitizer")


@pytest.fixture(scope="session")
def shared():
    """The folder of reference scripts and real data."""
    folder = Path(os.environ.get("SPIKED_SHARED", ROOT.parent / "shared"))
    if not (folder / "reference").is_dir():
        pytest.skip("needs the reference scripts and data: set SPIKED_SHARED")
    return folder
