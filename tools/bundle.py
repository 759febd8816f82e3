"""Makes a relocatable archive that runs, with its tests and benchmarks, given a GPU driver and Python."""

import argparse
import hashlib
import platform
import re
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from tools import notices
from tools.checkout import BUILD, ROOT, project_files

TOP = Path("spiked-bundle")
# The run script puts build/lib on every program's path, where our OpenSSL could hide a newer one from Python.
OPENSSL_LIBRARY = re.compile(r"lib(ssl|crypto)\.so")
# Building packages needs a checkout and a compiler.
LEFT_OUT = Path("tests/packaging")
# These compile from the checkout, and the other machine has a real card.
EMULATED = "emulated_"
# It is larger than all the rest, and the other machine's toolkit has it.
NVRTC = "nvidia-cuda-nvrtc"


def python_packages(version: str, without: list[str]) -> Path:
    """A folder of the unpacked wheels, kept so that the next bundle is quick."""
    request = repr((version, sorted(without), (ROOT / "pyproject.toml").read_text()))
    site = BUILD / "bundle" / hashlib.sha256(request.encode()).hexdigest()[:12]
    if site.exists():
        return site
    site.parent.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=site.parent) as scratch:
        excluded, target = Path(scratch, "excluded.txt"), Path(scratch, "site")
        excluded.write_text("\n".join([*without, NVRTC]))
        command = ["uv", "pip", "install", "-q", "-r", "pyproject.toml", "--all-extras", "--group", "test"]
        command += ["--python", sys.executable, "--python-version", version, "--only-binary", ":all:"]
        command += ["--python-platform", f"{platform.machine()}-manylinux_2_28", "--link-mode", "copy"]
        subprocess.run([*command, "--excludes", excluded, "--target", target], cwd=ROOT, check=True)
        target.rename(site)
    return site


def without_debugging(program: Path) -> Path:
    """A copy that keeps its symbols. Debugging information is most of a program's size."""
    copy = BUILD / "bundle/bin" / program.name
    copy.parent.mkdir(exist_ok=True)
    subprocess.run(["strip", "--strip-debug", "-o", copy, program], check=True)
    return copy


def contents(site: Path) -> dict[Path, Path]:
    """Each path in the archive, and where it comes from."""
    programs = sorted(path for path in (BUILD / "bin").iterdir() if not path.name.startswith(EMULATED))
    files = {path: ROOT / path for path in project_files([]) if LEFT_OUT not in path.parents}
    del files[Path("dev")]
    files[Path("run")] = ROOT / "tools/bundle-run.sh"
    files[Path("site")] = site
    files[Path("client/python/spiked/v1")] = ROOT / "client/python/spiked/v1"
    for path in programs:
        files[path.relative_to(ROOT)] = without_debugging(path)
    libraries = notices.linked_libraries(programs)
    (BUILD / "bundle" / notices.FILE_NAME).write_text(
        notices.text(BUILD, libraries.values()), encoding="utf-8"
    )
    files[Path(notices.FILE_NAME)] = BUILD / "bundle" / notices.FILE_NAME
    for name, path in libraries.items():
        files[Path("build/lib/openssl" if OPENSSL_LIBRARY.match(name) else "build/lib", name)] = path
    return files


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if "__pycache__" in member.name:
        return None
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bundle", description=__doc__)
    parser.add_argument(
        "--python",
        metavar="X.Y",
        default="{}.{}".format(*sys.version_info),
        help="the other machine's Python version (default: %(default)s)",
    )
    parser.add_argument(
        "--without",
        metavar="A,B",
        default=[],
        type=lambda names: names.split(","),
        help="Python packages to leave out, with what only they need",
    )
    parser.add_argument("--output", type=Path, default=ROOT / "dist/spiked-bundle.tar.gz")
    arguments = parser.parse_args()

    files = contents(python_packages(arguments.python, arguments.without))
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(arguments.output, "w:gz", compresslevel=4) as archive:
        for name, source in files.items():
            archive.add(source, TOP / name, filter=anonymous)
    print(f"{arguments.output} ({arguments.output.stat().st_size / 1e6:.1f} MB): unpack it and see {TOP}/run")


if __name__ == "__main__":
    main()
