"""Certificates, daemons that serve TLS, and both clients as programs."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.daemon import BIN, Daemon, free_port

KEYS = {"rsa": ["rsa:2048"], "ec": ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"]}
PYTHON_CLIENT = "import spiked, sys; print(spiked.connect(timeout=float(sys.argv[1])).user)"


def openssl(*arguments):
    if not shutil.which("openssl"):
        pytest.skip("needs the openssl program")
    subprocess.run(["openssl", *arguments], check=True, capture_output=True)


def make_certificate(folder, name="server", key="ec", hosts="DNS:localhost,IP:127.0.0.1", signer=None):
    """Returns the certificate's file. The key's has the suffix .key."""
    certificate = folder / f"{name}.crt"
    command = ["req", "-x509", "-newkey", *KEYS[key], "-nodes", "-days", "2", "-subj", f"/CN={name}"]
    command += ["-CA", signer, "-CAkey", signer.with_suffix(".key")] if signer else []
    command += ["-addext", f"subjectAltName={hosts}"]
    openssl(*command, "-out", certificate, "-keyout", certificate.with_suffix(".key"))
    return certificate


def tls_settings(certificate):
    settings = certificate.with_suffix(".conf")
    settings.write_text(f'tls_certificate = "{certificate}"; tls_key = "{certificate.with_suffix(".key")}";')
    return settings


class TlsDaemon(Daemon):
    """Also listens at `tls_address`, where `token` is ada's."""

    def __init__(self, certificate, host="127.0.0.1"):
        self.certificate, self.tls_port = certificate, free_port()
        self.tls_address = f"tls+tcp://{host}:{self.tls_port}"
        super().__init__("--config", tls_settings(certificate), "--listen", self.tls_address, tcp=True)
        self.token = self.connect().issue_token("ada").secret

    def connect_by_tls(self, **options):
        return self.connect(self.tls_address, **{"token": self.token, "ca_file": self.certificate, **options})


def start_client(client, *, timeout=60, prefix=(), **variables):
    """Starts a program that prints the caller's name. `variables` are its only ones that name a server."""
    command = {
        "python": [sys.executable, "-c", PYTHON_CLIENT, str(timeout)],
        "c": [BIN / "spikectl", "info", "--timeout", str(timeout)],
    }[client]
    env = {
        k: v for k, v in os.environ.items() if k not in ("SPIKED_ADDRESS", "SPIKED_TOKEN", "SPIKED_CA_FILE")
    }
    env |= {name: str(value) for name, value in variables.items()}
    return subprocess.Popen(
        [*prefix, *command], env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def run_client(client, **options):
    """Whether it succeeded, and what it printed."""
    process = start_client(client, **options)
    output, _ = process.communicate(timeout=120)
    return process.returncode == 0, output
