"""The compilers and libraries that a wheel is built with. They come from conda-forge, whatever this machine
has, so that every wheel runs on any Linux with glibc 2.28."""

import asyncio
import fcntl
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import rattler

TOOLS = ["gcc_impl_linux-64 13.*", "sysroot_linux-64 2.28.*", "cmake >=3.24", "ninja", "ccache"]
# The extra `cuda` in pyproject.toml must have the same major version.
CUDA_TOOLS = ["gxx_impl_linux-64 13.*", "cuda-version 13.0.*", "cuda-nvcc-impl", "cuda-cudart-static"]
LIBRARIES = [
    "jansson >=2.13,<3",
    "libconfig >=1.7,<2",
    "libsodium 1.*",
    "libuv >=1.44,<2",
    "mpfr 4.*",
    "nng >=1.9,<2",
    "openssl 3.5.*",
    "protobuf-c >=1.4,<2",
    "xxhash 0.8.*",
]


@dataclass
class Toolchain:
    tools: Path
    libraries: Path
    ccache: Path


def _cache() -> Path:
    if shared := os.environ.get("SPIKED_DEPS"):
        return Path(shared, "wheel").resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "spiked/wheel").resolve()


async def _install(specs: list[str], prefix: Path, packages: Path, runs_from: str | None) -> None:
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS")
    channel = f"{mirror.rstrip('/')}/conda-forge" if mirror else "conda-forge"
    # Not this machine's glibc: the libraries must load with the oldest that the wheel allows.
    system = rattler.VirtualPackage.detect(
        rattler.VirtualPackageOverrides(libc=rattler.Override.string("2.28"))
    )
    gateway = rattler.Gateway(cache_dir=packages / "index")
    records = await rattler.solve([channel], specs, gateway=gateway, virtual_packages=system)
    await rattler.install(records, prefix, packages, show_progress=False, alternative_target_prefix=runs_from)


def _provide(name: str, specs: list[str], cache: Path, runs_from: str | None = None) -> Path:
    prefix = cache / f"{name}-{hashlib.sha256(repr(specs).encode()).hexdigest()[:8]}"
    if not (prefix / "complete").exists():
        asyncio.run(_install(specs, prefix, cache / "packages", runs_from))
        (prefix / "complete").touch()
    return prefix


def provide(cuda: bool) -> Toolchain:
    """Installs what the cache lacks."""
    cache = _cache()
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        tools = _provide("tools", TOOLS + CUDA_TOOLS * cuda, cache)
        # OpenSSL reads settings and loads modules under its prefix, so that must be root's on every machine.
        libraries = _provide("libraries", LIBRARIES, cache, runs_from="/usr")
    return Toolchain(tools, libraries, cache / "ccache")
