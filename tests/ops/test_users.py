"""Who a caller is: by uid on ipc, and by token over tcp and TLS."""

import os
import pwd
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

import spiked
from tests.ops.helpers import login
from tests.ops.scenes import small_graph
from tests.support.daemon import BIN, free_port
from tests.transport.support import make_certificate


def test_a_local_caller_is_known_by_their_login_name(server):
    assert server.user == pwd.getpwuid(os.geteuid()).pw_name
    assert server.info().administrator


@pytest.mark.parametrize(("mode", "admitted"), [("0666", True), ("0600", False)])
def test_another_uid_is_another_user_if_the_socket_admits_it(configured, as_root, mode, admitted):
    daemon = configured(f'socket_mode = "{mode}";')
    small_graph(daemon.connect())
    daemon.folder.chmod(0o755)
    os.seteuid(54321)
    try:
        if not admitted:
            with pytest.raises(spiked.DisconnectedError, match="denied"):
                daemon.connect()
            return
        other = daemon.connect()
    finally:
        os.seteuid(0)
    assert (other.user, other.info().administrator, other.graphs()) == ("uid:54321", False, [])


def test_the_default_socket_is_in_a_private_folder():
    with tempfile.TemporaryDirectory() as runtime:

        def run():
            command = [BIN / "spiked", "--backend", "cpu", "--exit-with-stdin", "--temporary"]
            env = {**os.environ, "XDG_RUNTIME_DIR": runtime}
            return subprocess.run(command, env=env, input="", capture_output=True, text=True, timeout=60)

        assert f"ipc://{runtime}/spiked/spiked.sock" in run().stdout
        folder = Path(runtime, "spiked")
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        folder.chmod(0o777)
        refused = run()
        assert refused.returncode != 0
        assert "only this user can enter" in refused.stderr


def test_tcp_needs_a_whole_token(start_daemon):
    daemon = start_daemon(tcp=True)
    token = daemon.connect().issue_token("ada")
    secret = token.secret
    assert daemon.connect(daemon.tcp_address, token=secret).user == "ada"
    flipped = secret[:-1] + ("0" if secret[-1] != "0" else "1")
    for wrong in ("", token.id, secret[:-1], secret + "0", flipped, "X" + secret[1:]):
        with pytest.raises(spiked.UnauthenticatedError):
            daemon.connect(daemon.tcp_address, token=wrong)
    with pytest.raises(spiked.UnauthenticatedError):
        daemon.connect(token=flipped)


def test_a_token_lasts_until_it_is_revoked_and_only_its_hash_is_stored(stored, state):
    admin = stored.connect()
    kept, revoked = admin.issue_token("ada", label="laptop"), admin.issue_token("ada", label="lost")
    connected = stored.connect(token=revoked.secret)
    admin.revoke_token(revoked.id)
    with pytest.raises(spiked.UnauthenticatedError):
        connected.graphs()

    stored.kill()
    stored.start()
    listed = stored.connect(token=kept.secret).tokens()
    assert [(t.id, t.user, t.label, t.secret) for t in listed] == [(kept.id, "ada", "laptop", "")]
    with pytest.raises(spiked.UnauthenticatedError):
        stored.connect(token=revoked.secret)
    key = kept.secret.rpartition("_")[2]
    written = b"".join(path.read_bytes() for path in state.iterdir()) + stored.log().encode()
    assert key.encode() not in written and bytes.fromhex(key) not in written
    assert all(path.stat().st_mode & 0o077 == 0 for path in (state, *state.iterdir()))


def test_users_manage_only_their_own_tokens(start_daemon):
    daemon = start_daemon()
    ada, bob = login(daemon, "ada"), login(daemon, "bob")
    second = ada.issue_token()
    assert [token.user for token in ada.tokens()] == ["ada", "ada"]
    with pytest.raises(spiked.DeniedError):
        bob.issue_token("ada")
    with pytest.raises(spiked.NotFoundError):
        bob.revoke_token(second.id)
    ada.revoke_token(second.id)
    assert [token.user for token in daemon.connect().tokens()] == ["ada", "bob"]


@pytest.mark.parametrize("user", ["*", "two\nlines", "x" * 256])
def test_a_token_needs_a_proper_name(server, user):
    with pytest.raises((spiked.InvalidError, spiked.LimitError), match="name"):
        server.issue_token(user)


def serve_tls(configured, certificate, key):
    address = f"tls+tcp://localhost:{free_port()}"
    return configured(f'tls_certificate = "{certificate}"; tls_key = "{key}";', "--listen", address), address


def list_graphs_in_c(address, token, authority):
    env = {**os.environ, "SPIKED_ADDRESS": address, "SPIKED_TOKEN": token, "SPIKED_CA_FILE": str(authority)}
    return subprocess.run(
        [BIN / "spikectl", "graph", "list"], env=env, capture_output=True, text=True, timeout=60
    )


def test_both_clients_work_over_tls_and_verify_the_server(configured, tmp_path):
    certificate = make_certificate(tmp_path, "server")
    stranger = make_certificate(tmp_path, "stranger")
    daemon, address = serve_tls(configured, certificate, certificate.with_suffix(".key"))
    token = daemon.connect().issue_token("ada").secret

    ada = daemon.connect(address, token=token, ca_file=certificate)
    assert small_graph(ada).network(spiked.Tick()).step(10).step == 10
    in_pieces = os.urandom(2 * ada.limits.message_bytes)
    assert ada.call(echo={"data": in_pieces}).data == in_pieces
    assert "brain" in list_graphs_in_c(address, token, certificate).stdout
    with pytest.raises(spiked.UnauthenticatedError):
        daemon.connect(address, ca_file=certificate)
    with pytest.raises(spiked.DisconnectedError):
        daemon.connect(address, token=token, ca_file=stranger)
    assert list_graphs_in_c(address, token, stranger).returncode != 0


def test_a_certificate_for_another_host_is_refused(configured, tmp_path):
    certificate = make_certificate(tmp_path, "server", hosts="DNS:elsewhere.example")
    daemon, address = serve_tls(configured, certificate, certificate.with_suffix(".key"))
    token = daemon.connect().issue_token("ada").secret
    with pytest.raises(spiked.DisconnectedError):
        daemon.connect(address, token=token, ca_file=certificate)
    assert list_graphs_in_c(address, token, certificate).returncode != 0


def test_a_key_that_is_no_key_stops_the_start(configured, tmp_path):
    certificate = make_certificate(tmp_path, "server")
    with pytest.raises(AssertionError, match="exited with 2(.|\n)*unencrypted key"):
        serve_tls(configured, certificate, certificate)
