"""What pip installs, in fresh virtual environments outside the checkout.

SPIKED_WHEEL names a wheel to test. Without it, one is built."""

import gzip
import json
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

import spiked
from tests.packaging.support import (
    MAIN_JOB,
    assert_has_notices,
    assert_self_contained,
    attempt,
    report_lines,
    run,
    serving,
)
from tests.support.daemon import ROOT
from tests.support.docs import code_blocks
from tools import notices

pytestmark = pytest.mark.xdist_group("wheel")

EXTRAS = "brian2,cuda,data"
BRIAN2_SCRIPT = Path(__file__).with_name("brian2_script.py")
OUTSIDE = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "SPIKED_BIN")}


def build_wheel(folder, **variables):
    """By way of the source archive, which is so checked too."""
    run("uv", "build", "--python", sys.executable, "--out-dir", folder, ROOT, env=OUTSIDE | variables)
    (wheel,) = folder.glob("*.whl")
    return wheel


class Environment:
    def __init__(self, folder):
        self.top = folder / "my env"
        self.home = folder
        self.python = self.top / "bin/python"
        self.variables = {
            "PATH": str(self.top / "bin"),
            "HOME": str(folder),
            "XDG_RUNTIME_DIR": str(folder),
            "SPIKED_ADDRESS": f"ipc://{folder}/spiked/spiked.sock",
        }
        run(sys.executable, "-m", "venv", self.top, env=OUTSIDE)

    def install(self, *requirements):
        """uv is many times quicker than pip."""
        run("uv", "pip", "install", "--python", self.python, *requirements, cwd=ROOT, env=OUTSIDE)

    def run(self, *command, **options):
        return run(*command, cwd=self.home, env=self.variables, **options)

    def daemon(self):
        return serving("spiked", "--backend", "cpu", env=self.variables)


@pytest.fixture(scope="module")
def few_programs(tmp_path_factory):
    """A PATH with no compiler, no CMake and no conda."""
    folder = tmp_path_factory.mktemp("programs")
    for name in ("git", "ldd", "rm", "uname", "uv"):
        (folder / name).symlink_to(shutil.which(name))
    return str(folder)


@pytest.fixture(scope="module")
def wheel(few_programs, tmp_path_factory):
    given = os.environ.get("SPIKED_WHEEL")
    return (
        Path(given).resolve() if given else build_wheel(tmp_path_factory.mktemp("wheel"), PATH=few_programs)
    )


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, wheel, few_programs, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp(request.param))
    if request.param == "wheel":
        environment.install(f"spiked[{EXTRAS}] @ {wheel.as_uri()}")
        return environment
    environment.install("-r", "pyproject.toml", *(f"--extra={extra}" for extra in EXTRAS.split(",")))
    requirement = f"spiked[{EXTRAS}] @ git+file://localhost{ROOT}"
    run(environment.python, "-m", "pip", "install", requirement, env=OUTSIDE | {"PATH": few_programs})
    return environment


@pytest.fixture(scope="module")
def brian2_spikes():
    spikes = run(sys.executable, BRIAN2_SCRIPT, "runtime")
    assert {line[0] for line in spikes.splitlines()} == set("01234")
    return spikes


def test_the_wheel_is_small_and_manylinux(wheel):
    assert wheel.name == f"spiked-{spiked.__version__}-py3-none-manylinux_2_28_x86_64.whl"
    assert wheel.stat().st_size < 30e6
    verdict = " ".join(run("auditwheel", "show", wheel).split())
    assert int(re.search(r'following platform tag: "manylinux_2_(\d+)_x86_64"', verdict)[1]) <= 28


def test_it_needs_nothing_from_where_it_was_built(installed):
    (site,) = installed.top.glob("lib/python*/site-packages")
    programs, libraries = list(site.glob("spiked_programs/bin/*")), list(site.glob("spiked.libs/*"))
    assert len(programs) == 2
    assert_self_contained(site, *programs)
    # A path that is compiled in would be anybody's to fill on a user's machine.
    for file in programs + libraries:
        assert not re.search(
            rb"/wheel/(tools|libraries)-[0-9a-f]{8}/(targets/[\w-]+/)?(lib|ssl)", file.read_bytes()
        ), file
    (text,) = site.glob(f"spiked-*.dist-info/**/{notices.FILE_NAME}")
    assert_has_notices(text.read_text(), libraries, site / "spiked_programs/bin/spiked")
    assert (site / "spiked/py.typed").is_file() and (site / "spiked/v1/rpc_pb2.pyi").is_file()


def test_it_gives_the_same_bits_as_the_checkout(installed, expected):
    assert installed.run(installed.python, "-", input=MAIN_JOB) == expected


def test_the_wheel_runs_the_main_job_without_extras(wheel, expected, tmp_path):
    bare = Environment(tmp_path)
    bare.install(wheel)
    assert bare.run(bare.python, "-", input=MAIN_JOB) == expected


def test_the_readmes_examples_run(installed):
    sugar, relay, far = 720575940600000001, 720575940600000002, 720575940600000003
    tables = {
        "connections": f"pre_root_id,post_root_id,syn_count,nt_type\n{sugar},{relay},200,ACH\n"
        f"{relay},{far},4,ACH\n",
        "classification": f"root_id,sub_class,side\n{sugar},sugar/water,left\n{relay},,left\n{far},,right\n",
    }
    for name, table in tables.items():
        (installed.home / f"{name}.csv.gz").write_bytes(gzip.compress(table.encode()))
    general, example = code_blocks(ROOT / "README.md")
    rows = re.search(r"\[(\d+) rows x", installed.run(installed.python, "-", input=general))
    assert int(rows[1]) > 1000
    rates = dict(
        re.findall(r"^(\d{18}) +([\d.]+)$", installed.run(installed.python, "-", input=example), re.MULTILINE)
    )
    assert 130 < float(rates[str(sugar)]) < 170 and float(rates[str(relay)]) > 0
    assert float(rates.get(str(far), 0)) == 0


def test_a_brian2_script_gives_brian2s_spikes(installed, brian2_spikes):
    with installed.daemon():
        assert installed.run(installed.python, BRIAN2_SCRIPT, "spiked") == brian2_spikes


def test_spikectl_drives_the_daemon_and_doctor_sees_it(installed):
    with installed.daemon():
        installed.run("spikectl", "graph", "generate", "g", "--neurons", "500", "--edges", "5000")
        assert json.loads(installed.run("spikectl", "graph", "show", "g", "--json"))["neurons"] == 500
        report = report_lines(installed.run("python", "-m", "spiked", "doctor"))
    assert report["connect()"].startswith(f"spiked {spiked.__version__} at ipc://{installed.home}")
    assert report["local()"].startswith(str(installed.top))
    assert report["state"] == f"{installed.home}/.local/state/spiked/default: a daemon is using it"


def test_the_daemon_compiles_with_the_nvrtc_of_the_extra(installed):
    if os.environ.get("SPIKED_CUDA") == "0":
        pytest.skip("the wheel has no CUDA back end")
    for command in (["spiked"], ["python", "-m", "spiked"]):
        report = report_lines(installed.run(*command, "doctor"))
        assert re.match(rf"13\.\d+, in {installed.top}/.*/nvidia/cu13/lib/", report["NVRTC"])


def test_the_client_installs_alone(tmp_path, daemon):
    wheel = build_wheel(tmp_path, SPIKED_DAEMON="0")
    assert wheel.name.endswith("-py3-none-any.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if "/bin/" in name]
    client = Environment(tmp_path)
    on_a_mac = ["--dry-run", "--python-platform", "aarch64-apple-darwin", "--only-binary", ":all:"]
    client.install(*on_a_mac, f"spiked[{EXTRAS}] @ {wheel.as_uri()}")
    client.install(wheel)
    assert not list(client.top.glob("bin/spike*"))
    client.variables["SPIKED_ADDRESS"] = daemon.address
    report = report_lines(client.run("python", "-m", "spiked", "doctor"))
    assert report["connect()"].startswith(f"spiked {spiked.__version__} at {daemon.address}")
    assert "Use spiked.connect() to reach a server" in report["local()"]


def test_a_build_that_cannot_reach_conda_forge_says_what_to_do(tmp_path):
    variables = {"SPIKED_DEPS": str(tmp_path / "deps"), "CONDA_CHANNEL_ALIAS": tmp_path.as_uri()}
    command = ["uv", "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, ROOT]
    result = attempt(*command, env=OUTSIDE | variables)
    assert result.returncode != 0
    assert "Set SPIKED_DAEMON=0 to install the client alone" in result.stderr
    assert "Traceback" not in result.stderr
