"""TLS under load, and the certificates that users bring."""

import os
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import psutil
import pynng
import pytest

import spiked
from spiked.v1 import rpc_pb2
from tests.support.daemon import BIN
from tests.support.networks import eventually
from tests.transport.support import TlsDaemon, make_certificate, openssl, run_client, tls_settings

CLIENTS = 64
ROUNDS = int(os.environ.get("SPIKED_HANDSHAKE_ROUNDS", "2"))


@pytest.mark.parametrize("key", ["rsa", "ec"])
def test_many_clients_shake_hands_at_once(tmp_path, key):
    with TlsDaemon(make_certificate(tmp_path, key=key)) as daemon, ThreadPoolExecutor(CLIENTS) as threads:
        process, together = psutil.Process(daemon.pid), Barrier(CLIENTS)
        descriptors = process.num_fds()

        def visit(number):
            together.wait()
            options = {"token": daemon.token, "ca_file": daemon.certificate, "retry_seconds": 0}
            with spiked.connect(daemon.tls_address, **options) as server:
                return server.call(echo={"data": bytes([number])}).data[0]

        for _ in range(ROUNDS):
            assert list(threads.map(visit, range(CLIENTS))) == list(range(CLIENTS))
        eventually(lambda: process.num_fds() <= descriptors)


def test_replies_of_any_size_cross_the_records_of_tls(tls_daemon):
    server = tls_daemon.connect_by_tls(timeout=60)
    for size in (0, 16_360, 16_384, 49_140, 65_500, 65_536, 3, 20_000_000, 1, 300_000):
        data = os.urandom(size)
        assert server.call(echo={"data": data}).data == data


def test_the_c_client_moves_large_arrays_both_ways(tls_daemon, tmp_path):
    tls_daemon.connect_by_tls().generate("wide", 1_000_000, 0).network(spiked.Tick(), "n")
    membrane = np.random.default_rng(5).random(1_000_000, np.float32)
    np.save(tmp_path / "sent", membrane)
    env = {**os.environ, "SPIKED_ADDRESS": tls_daemon.tls_address, "SPIKED_TOKEN": tls_daemon.token}
    env["SPIKED_CA_FILE"] = str(tls_daemon.certificate)
    for verb in ("set n membrane sent.npy", "get n membrane --to back"):
        subprocess.run(
            [BIN / "spikectl", "state", *verb.split()], env=env, cwd=tmp_path, check=True, timeout=60
        )
    assert np.array_equal(np.load(tmp_path / "back/membrane.npy"), membrane)


def test_nng_s_own_client_is_served(tmp_path):
    with TlsDaemon(make_certificate(tmp_path), host="localhost") as daemon, pynng.Req0() as requests:
        requests.recv_timeout = 60_000
        requests.tls_config = pynng.TLSConfig(
            pynng.TLSConfig.MODE_CLIENT,
            server_name="localhost",
            ca_files=str(daemon.certificate),
            auth_mode=pynng.TLSConfig.AUTH_MODE_REQUIRED,
        )
        requests.dial(daemon.tls_address, block=True)
        requests.send(rpc_pb2.Request(token=daemon.token, server_info={}).SerializeToString())
        assert rpc_pb2.Response.FromString(requests.recv()).server.user == "ada"


def test_the_ca_file_may_hold_any_certificate_of_the_chain(client, tmp_path):
    root = make_certificate(tmp_path, "root")
    middle = make_certificate(tmp_path, "middle", signer=root)
    chain = make_certificate(tmp_path, "server", signer=middle)
    chain.write_bytes(b"\xef\xbb\xbf" + (chain.read_bytes() + middle.read_bytes()).replace(b"\n", b"\r\n"))
    with TlsDaemon(chain) as daemon:
        for trusted in (root, middle, chain):
            succeeded, output = run_client(
                client, SPIKED_ADDRESS=daemon.tls_address, SPIKED_TOKEN=daemon.token, SPIKED_CA_FILE=trusted
            )
            assert succeeded and "ada" in output, output


def test_a_certificate_for_another_ip_address_is_refused(client, tmp_path):
    with TlsDaemon(make_certificate(tmp_path, hosts="IP:127.0.0.2")) as daemon:
        succeeded, output = run_client(
            client, SPIKED_ADDRESS=daemon.tls_address, SPIKED_CA_FILE=daemon.certificate
        )
    assert not succeeded and "IP address mismatch" in output


def test_the_wrong_scheme_is_named(client, tls_daemon):
    succeeded, output = run_client(client, SPIKED_ADDRESS=tls_daemon.tls_address.removeprefix("tls+"))
    assert not succeeded and "tls+tcp://" in output
    succeeded, output = run_client(
        client, SPIKED_ADDRESS=f"tls+{tls_daemon.tcp_address}", SPIKED_CA_FILE=tls_daemon.certificate
    )
    assert not succeeded and "cannot" in output


@pytest.mark.parametrize("mistake", ["another key", "another kind of key", "encrypted"])
def test_a_key_that_cannot_serve_is_refused_at_the_start(tmp_path, mistake):
    certificate = make_certificate(tmp_path)
    key, wrong = certificate.with_suffix(".key"), tmp_path / "wrong.key"
    if mistake == "encrypted":
        openssl("pkey", "-in", key, "-aes128", "-passout", "pass:secret", "-out", wrong)
    else:
        make_certificate(tmp_path, "wrong", key="ec" if mistake == "another key" else "rsa")
    wrong.replace(key)
    command = [BIN / "spiked", "--check", "--config", tls_settings(certificate)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 2 and "unencrypted key" in result.stderr


def test_it_stops_cleanly_with_connections_at_every_stage(tmp_path):
    with TlsDaemon(make_certificate(tmp_path)) as daemon:
        context = ssl.create_default_context(cafile=daemon.certificate)
        silent, shaken = (socket.create_connection(("127.0.0.1", daemon.tls_port), 60) for _ in range(2))
        with silent, context.wrap_socket(shaken, server_hostname="localhost"):
            daemon.connect_by_tls()
            daemon.stop()
            assert silent.recv(1) == b""
