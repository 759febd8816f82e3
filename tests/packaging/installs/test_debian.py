"""The Debian package's life, with apt, in a bare system that the test makes and throws away."""

import os
import platform
import shutil
from contextlib import contextmanager

import pytest

import spiked
from tests.packaging.support import BUILD, assert_has_notices, require, run, serving
from tools import notices

pytestmark = pytest.mark.xdist_group("release")

SOCKET = "run/spiked/spiked.sock"
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND": "noninteractive"}


class System:
    def __init__(self, top):
        self.top = top
        # Its mounts and processes end with each command.
        self.prefix = ["unshare", "--pid", "--kill-child", f"--mount-proc={top}/proc", "chroot"]

    def run(self, *command):
        return run(*self.prefix, self.top, *command, env=ENVIRONMENT)

    def install(self, build, scratch):
        run("cpack", "-B", scratch, cwd=build)
        (package,) = scratch.glob("spiked_*.deb")
        shutil.copy(package, self.top / "tmp")
        self.run("apt-get", "install", "-y", "--no-install-recommends", f"/tmp/{package.name}")

    @contextmanager
    def service(self):
        """Does what systemd does for spiked.service, less the sandbox."""
        self.run("install", "-d", "-o", "spiked", "/run/spiked", "/var/lib/spiked")
        daemon = ["spiked", "--config", "/etc/spiked.conf", "--state", "/var/lib/spiked"]
        with (
            serving(*self.prefix, "--userspec=spiked", self.top, *daemon, env=ENVIRONMENT),
            spiked.connect(f"ipc://{self.top}/{SOCKET}") as server,
        ):
            yield server

    def files(self):
        return {path for folder in ("etc", "usr") for path in (self.top / folder).rglob("*spike*")}


@pytest.fixture
def system(tmp_path_factory):
    require("mmdebstrap", "unshare", "dpkg-shlibdeps", "file")
    if os.geteuid() != 0:
        pytest.skip("needs root, for chroot")
    top = tmp_path_factory.mktemp("root")
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    options = ["--variant=apt", "--skip=cleanup/apt/lists", "--include=systemd-standalone-sysusers"]
    run("mmdebstrap", *options, "--dpkgopt=force-unsafe-io", suite, top)
    shutil.copy("/etc/hosts", top / "etc")
    yield System(top)
    shutil.rmtree(top)


def test_it_upgrades_the_last_release_serves_and_is_removed(system, release, tmp_path):
    system.install(release, tmp_path / "old")
    settings = system.top / "etc/spiked.conf"
    edited = settings.read_text() + "threads = 1;\n"
    settings.write_text(edited)
    with system.service() as server:
        assert server.info().version == "0.1.0"
        network = server.generate("kept", 2000, 40_000, seed=1).network(
            spiked.Tick(kicks=20), name="kept", seed=2
        )
        network.step(100)
        future = network.fork().step(100, spikes=True).spikes.indices.tolist()

    system.install(BUILD, tmp_path / "new")
    assert settings.read_text() == edited
    with system.service() as server:
        assert server.info().version == spiked.__version__
        assert future and server.network("kept").step(100, spikes=True).spikes.indices.tolist() == future
        assert "kept" in system.run("spikectl", "graph", "list")

    system.run("apt-get", "purge", "-y", "spiked")
    assert not system.files()
    assert list((system.top / "var/lib/spiked").glob("*.graph"))

    system.run("apt-get", "autoremove", "-y")
    system.install(BUILD, tmp_path / "new")
    text = (system.top / "usr/share/doc/spiked" / notices.FILE_NAME).read_text()
    assert_has_notices(text, system.top.glob("usr/lib/**/spiked/*.so*"), system.top / "usr/bin/spiked")
    with system.service() as server:
        assert server.network("kept").step(1).first_step == 200
