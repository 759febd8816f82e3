"""Compiles the programs that a platform wheel holds, and has auditwheel put their libraries beside them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tools import notices
from tools.checkout import ROOT
from tools.wheel import toolchain

PLATFORM = "manylinux_2_28_x86_64"
TARGET = "x86_64-conda-linux-gnu"
PROGRAMS = ("spiked", "spikectl")
BUILD = ROOT / "build-wheel"
# These would bring this machine's headers and libraries into the build.
FOREIGN_VARIABLES = {
    "CFLAGS",
    "CMAKE_PREFIX_PATH",
    "CMAKE_TOOLCHAIN_FILE",
    "CONDA_PREFIX",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "CUDAFLAGS",
    "CUDAHOSTCXX",
    "CUDA_PATH",
    "C_INCLUDE_PATH",
    "LDFLAGS",
    "LD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "NVCC_APPEND_FLAGS",
    "NVCC_PREPEND_FLAGS",
}

NO_TOOLCHAIN = """spiked could not fetch its compilers and libraries from conda-forge: {cause}

Do one of these:
  - Name a mirror of conda-forge in CONDA_CHANNEL_ALIAS, or a proxy in HTTPS_PROXY.
  - Install a wheel that `./dev package` made on another machine.
  - Set SPIKED_DAEMON=0 to install the client alone. For a daemon, run `./dev build` in a checkout:
    it uses this machine's libraries, and names each package that is missing."""


class NativeBuild:
    def __init__(self) -> None:
        self._cuda = os.environ.get("SPIKED_CUDA") != "0"
        try:
            self._toolchain = toolchain.provide(self._cuda)
        except Exception as error:  # rattler's errors share no other base
            sys.exit(NO_TOOLCHAIN.format(cause=error))
        self._bin = self._toolchain.tools / "bin"
        self._environment = {
            **{name: value for name, value in os.environ.items() if name not in FOREIGN_VARIABLES},
            "PATH": os.pathsep.join([str(self._bin), os.environ.get("PATH", os.defpath)]),
            "CCACHE_DIR": str(self._toolchain.ccache),
            "CCACHE_BASEDIR": str(ROOT),
        }

    def _run(self, *command: str | Path, **variables: str) -> None:
        if subprocess.run(command, env=self._environment | variables).returncode:
            sys.exit("spiked's programs could not be built: see above. SPIKED_DAEMON=0 leaves them out.")

    def _options(self) -> dict[str, object]:
        tools, compilers = self._toolchain.tools, self._bin / TARGET
        roots = [self._toolchain.libraries, tools / "targets/x86_64-linux", tools / TARGET / "sysroot"]
        options: dict[str, object] = {
            # Or CMake would prefer a CUDA toolkit that this machine has.
            "CMAKE_FIND_ROOT_PATH": ";".join(map(str, roots)),
            "CMAKE_FIND_ROOT_PATH_MODE_INCLUDE": "ONLY",
            "CMAKE_FIND_ROOT_PATH_MODE_LIBRARY": "ONLY",
            "BUILD_TESTING": "OFF",
            "CMAKE_PREFIX_PATH": self._toolchain.libraries,
            "CMAKE_C_COMPILER": f"{compilers}-gcc",
            "SPIKED_CUDA": "ON" if self._cuda else "OFF",
        }
        if self._cuda:
            options["CMAKE_CUDA_COMPILER"] = self._bin / "nvcc"
            options["CMAKE_CUDA_HOST_COMPILER"] = f"{compilers}-g++"
            options["SPIKED_CUDA_ARCHS"] = os.environ.get("SPIKED_CUDA_ARCHS", "")
            options["SPIKED_NVRTC_FOLDER"] = "/usr/local/cuda/lib64"
        for language in ("C", "CUDA"):
            options[f"CMAKE_{language}_COMPILER_LAUNCHER"] = "ccache"
            options[f"CMAKE_{language}_FLAGS_RELWITHDEBINFO"] = "-O2 -DNDEBUG"  # the wheel is stripped
        return options

    def compile(self) -> list[Path]:
        """Returns the programs."""
        options = (f"-D{name}={value}" for name, value in self._options().items())
        self._run(
            "cmake", "--fresh", "--no-warn-unused-cli", "-G", "Ninja", "-S", ROOT, "-B", BUILD, *options
        )
        jobs = os.environ.get("SPIKED_JOBS") or str(len(os.sched_getaffinity(0)))
        self._run("cmake", "--build", BUILD, "-j", jobs, "--target", *PROGRAMS)
        programs = [BUILD / "bin" / name for name in PROGRAMS]
        self._run(self._bin / f"{TARGET}-strip", *programs, BUILD / "lib/libspiked.so")
        return programs

    def notices(self) -> str:
        programs = [BUILD / "bin" / name for name in PROGRAMS]
        return notices.text(BUILD, notices.linked_libraries(programs, self._environment).values())

    def repair(self, wheel: Path) -> None:
        """Fails unless the result keeps to PLATFORM."""
        with TemporaryDirectory() as folder:
            self._run(
                *(sys.executable, "-m", "auditwheel", "repair", "--plat", PLATFORM, "--only-plat"),
                *("--wheel-dir", folder, wheel),
                AUDITWHEEL_LD_LIBRARY_PATH=f"{BUILD / 'lib'}:{self._toolchain.libraries / 'lib'}",
            )
            shutil.move(Path(folder, wheel.name), wheel)
