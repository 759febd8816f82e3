"""The tree that `cmake --install` makes, used away from the checkout."""

import pytest

import spiked
from tests.packaging.support import (
    BARE,
    BUILD,
    assert_has_notices,
    assert_self_contained,
    require,
    run,
)
from tests.support.daemon import ROOT, Daemon
from tools import notices

C_EXAMPLE = ROOT / "client/examples/first.c"


def assert_runs_against_a_daemon(program, **env):
    with Daemon() as daemon:
        assert run(program, env={**BARE, "SPIKED_ADDRESS": daemon.address, **env})


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installed tree that was then moved."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "before")
    return (folder / "before").rename(folder / "after")


def test_installed_tree_is_whole(prefix):
    assert sorted(path.name for path in (prefix / "bin").iterdir()) == ["spikectl", "spiked"]
    assert_self_contained(prefix, *(prefix / "bin").iterdir())
    text = (prefix / "share/doc/spiked" / notices.FILE_NAME).read_text()
    assert_has_notices(text, prefix.glob("lib*/spiked/*"), prefix / "bin/spiked")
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


def test_every_part_has_one_version(prefix, server):
    version = spiked.__version__
    assert server.info().version == version
    for name in ("spiked", "spikectl"):
        assert run(prefix / "bin" / name, "--version", env=BARE) == f"{name} {version}\n"
    assert f"Version: {version}\n" in next(prefix.glob("lib*/pkgconfig/spiked.pc")).read_text()
