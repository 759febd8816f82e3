"""Each way of installing spiked, used away from the checkout, gives what the checkout gives."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.daemon import ROOT, Daemon

BUILD = ROOT / "build"
MAIN_JOB = Path(__file__).with_name("main_job.py").read_text()
C_EXAMPLE = ROOT / "client/examples/first.c"
# Nothing that ./dev sets up may help an installed copy.
BARE = {"PATH": os.defpath}


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def require(*programs):
    for program in programs:
        if shutil.which(program) is None:
            pytest.skip(f"needs {program}")


def main_job(python, programs, **env):
    return run(python, "-", input=MAIN_JOB, cwd="/", env={"PATH": f"{programs}:{os.defpath}", **env})


def assert_self_contained(*programs):
    """Every library is the system's own or travels with the program."""
    for program in programs:
        listing = run("ldd", program, env=BARE)
        assert "not found" not in listing
        own = str(program.parents[1])
        for library in re.findall(r"=> (/.+) \(0x", listing):
            assert library.startswith((own, "/lib", "/usr/lib")), f"{program.name} uses {library}"


def assert_runs_against_a_daemon(program, **env):
    with Daemon() as daemon:
        assert run(program, env={**BARE, "SPIKED_ADDRESS": daemon.address, **env})


@pytest.fixture(scope="module")
def expected():
    return run(sys.executable, "-", input=MAIN_JOB)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installed tree that was then moved."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "before")
    return (folder / "before").rename(folder / "after")


def test_installed_tree_is_whole(prefix):
    assert sorted(path.name for path in (prefix / "bin").iterdir()) == ["spikectl", "spiked"]
    assert_self_contained(*(prefix / "bin").iterdir())
    pages = {path.name for path in prefix.glob("share/man/man*/*")}
    assert pages == {"spikectl.1", "libspiked.3", "spiked.conf.5", "spiked.8"}
    assert (prefix / "lib/systemd/system/spiked.service").is_file()
    run(prefix / "bin/spiked", "--config", prefix / "share/spiked/spiked.conf", "--check", env=BARE)


def test_c_program_builds_with_pkg_config(prefix, tmp_path):
    require("pkg-config")
    (package,) = prefix.glob("lib*/pkgconfig")
    flags = run("pkg-config", "--cflags", "--libs", "spiked", env={**BARE, "PKG_CONFIG_PATH": package})
    run("cc", C_EXAMPLE, "-o", tmp_path / "first", *flags.split(), env=BARE)
    assert_runs_against_a_daemon(tmp_path / "first", LD_LIBRARY_PATH=package.parent)


def test_c_program_builds_with_cmake(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(user C)
        find_package(spiked 0.1 REQUIRED)
        add_executable(first "{C_EXAMPLE}")
        target_link_libraries(first spiked::spiked)""")
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    assert_runs_against_a_daemon(tmp_path / "build/first")


def test_debian_package_runs_the_main_job(tmp_path, expected):
    require("dpkg-deb", "dpkg-shlibdeps", "file")
    run("cpack", "-B", tmp_path, cwd=BUILD)
    (package,) = tmp_path.glob("spiked_*.deb")
    assert "libc6" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--raw-extract", package, tmp_path / "root")
    for conffile in (tmp_path / "root/DEBIAN/conffiles").read_text().split():
        assert (tmp_path / f"root{conffile}").is_file()
    programs = tmp_path / "root/usr/bin"
    assert_self_contained(*programs.iterdir())
    assert main_job(sys.executable, programs, PYTHONPATH=ROOT / "client/python") == expected


def test_wheel_runs_the_main_job_without_extras(prefix, tmp_path, expected):
    # Built by way of the source archive, which is so checked too.
    run("uv", "build", "--python", sys.executable, "--out-dir", tmp_path, ROOT)
    run("uv", "venv", "--python", sys.executable, tmp_path / "venv")
    run("uv", "pip", "install", "--python", tmp_path / "venv", *tmp_path.glob("*.whl"))
    assert main_job(tmp_path / "venv/bin/python", prefix / "bin") == expected


def test_pip_installs_from_a_git_url(prefix, tmp_path, expected):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--target",
        tmp_path,
        f"git+file://{ROOT}",
        env=env,
    )
    assert (tmp_path / "spiked/py.typed").is_file() and (tmp_path / "spiked/v1/rpc_pb2.pyi").is_file()
    assert main_job(sys.executable, prefix / "bin", PYTHONPATH=tmp_path) == expected


def test_bundle_runs_on_a_python_with_no_packages(tmp_path, expected):
    heavy = "brian2,distributed,matplotlib,neo,pandas,pooch,pyarrow,pynwb,scipy"
    run(sys.executable, "-m", "tools.bundle", "--without", heavy, "--output", tmp_path / "bundle.tar.gz")
    run("tar", "xf", "bundle.tar.gz", cwd=tmp_path)
    run("uv", "venv", "--python", sys.executable, tmp_path / "venv")
    runner, env = tmp_path / "spiked-bundle/run", {**BARE, "PYTHON": tmp_path / "venv/bin/python"}
    assert run(runner, "py", "-", input=MAIN_JOB, cwd="/", env=env) == expected
    libraries = re.findall(r"(\S+) => (/.+) \(0x", run("ldd", runner.parent / "build/bin/spiked", env=BARE))
    assert Path(dict(libraries)["libnng.so.1"]).resolve().is_relative_to(runner.parent)


def test_every_part_has_one_version():
    (python,) = re.findall(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text(), re.MULTILINE)
    with Daemon() as daemon:
        assert daemon.connect().info().version == python
