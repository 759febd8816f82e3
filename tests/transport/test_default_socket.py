"""Clients send nothing to a default socket that another user serves."""

import os
import socket
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import spiked
from tests.transport.support import run_client, start_client

OTHER = 54321


@pytest.fixture
def runtime():
    if os.geteuid() != 0:
        pytest.skip("needs root, to act as another user")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "spiked").mkdir()
        yield Path(folder)


@contextmanager
def served_by_another(path):
    """The file is the caller's, so only the kernel's word on the server gives it away."""
    with socket.socket(socket.AF_UNIX) as listening:
        listening.settimeout(60)
        listening.bind(str(path))
        os.seteuid(OTHER)
        try:
            listening.listen()
        finally:
            os.seteuid(0)
        yield listening


def first_bytes(listening):
    with listening.accept()[0] as accepted:
        return accepted.recv(100)


def test_another_user_s_server_is_sent_nothing(client, runtime):
    with served_by_another(runtime / "spiked/spiked.sock") as listening:
        succeeded, output = run_client(client, XDG_RUNTIME_DIR=runtime, SPIKED_TOKEN="secret")
        assert not succeeded and f"another user (uid {OTHER})" in output
        assert first_bytes(listening) == b""


def test_an_address_that_is_named_is_trusted(client, runtime):
    path = runtime / "spiked/spiked.sock"
    with (
        served_by_another(path) as listening,
        start_client(client, XDG_RUNTIME_DIR=runtime, SPIKED_ADDRESS=f"ipc://{path}"),
    ):
        assert first_bytes(listening).startswith(b"\0SP")


@pytest.fixture
def service(runtime, monkeypatch):
    """The path that Python takes for the system's socket."""
    monkeypatch.delenv("SPIKED_ADDRESS", raising=False)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(runtime))
    monkeypatch.setattr(spiked.server, "_SERVICE_SOCKET", str(runtime / "service.sock"))
    return runtime / "service.sock"


def test_the_check_is_made_again_on_reconnecting(runtime, service, start_daemon):
    path = runtime / "spiked/spiked.sock"
    daemon = start_daemon("--listen", f"ipc://{path}")
    with spiked.connect() as server:
        daemon.stop()
        with served_by_another(path) as listening:
            with pytest.raises(spiked.DeniedError):
                server.info()
            assert first_bytes(listening) == b""


def test_the_service_is_trusted_only_in_its_own_folder(service):
    with served_by_another(service) as listening:
        with pytest.raises(spiked.DeniedError):
            spiked.connect()
        assert first_bytes(listening) == b""
        os.chown(service.parent, OTHER, OTHER)
        with pytest.raises(spiked.DisconnectedError):
            spiked.connect(timeout=0.2)
        assert first_bytes(listening).startswith(b"\0SP")


def test_another_user_s_file_does_not_hide_the_service(runtime, service, start_daemon):
    start_daemon("--listen", f"ipc://{service}")
    (runtime / "spiked/spiked.sock").touch()
    os.chown(runtime / "spiked/spiked.sock", OTHER, OTHER)
    with spiked.connect() as server:
        assert server.address == f"ipc://{service}"
