"""Gathers the licence notices of the libraries in a package, from wherever those were installed.

`cmake --install` runs this as a script, so it imports nothing from outside Python's own library."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

FILE_NAME = "THIRD-PARTY-NOTICES.txt"
NOT_FOUND = "No licence text was found on the machine that made this package."
PREFACE = """This package holds the following works of others, each under its own licence.
Shared libraries are files of their own, built from unchanged sources by the distributor named, and
you may replace them. That distributor publishes the sources and the recipe of each version.
"""
# Every package leaves these to the machine that runs it.
SYSTEM_LIBRARY = re.compile(r"lib(c|m|mvec|dl|rt|pthread|stdc\+\+|gcc_s|cuda)\.so")
# Where NVIDIA's installer and NVIDIA's wheels leave the toolkit's licence, in a folder above its libraries.
TOOLKIT_LICENCES = ("EULA.txt", "nvidia_cuda_runtime-*/licenses/*", "*/nvidia_cuda_runtime-*/licenses/*")


@dataclass(frozen=True, order=True)
class Notice:
    title: str
    texts: tuple[Path, ...]


def linked_libraries(
    programs: Iterable[Path], environment: Mapping[str, str] = os.environ
) -> dict[str, Path]:
    """The shared libraries that a package of these programs may hold, by the names that load them."""
    listing = subprocess.check_output(["ldd", *programs], text=True, env=environment)
    found = re.findall(r"(\S+) => (/.+) \(0x", listing)
    return {name: Path(path).resolve() for name, path in found if not SYSTEM_LIBRARY.match(name)}


def _gpl_3(conda_cache: Path) -> list[Path]:
    """Version 3 of the LGPL only adds to the GPL and asks for a copy of it, which conda-forge leaves out."""
    copies = [
        *conda_cache.glob("binutils_impl*/info/licenses/COPYING3"),
        Path("/usr/share/common-licenses/GPL-3"),
    ]
    return list(filter(Path.is_file, copies))[:1]


def _from_conda(file: Path) -> Notice | None:
    for prefix in file.parents:
        for record in prefix.glob("conda-meta/*.json"):
            package = json.loads(record.read_bytes())
            if file.relative_to(prefix).as_posix() in package["files"]:
                info = Path(package["extracted_package_dir"], "info")
                title = f"{package['name']} {package['version']} ({package['license']}), from conda-forge"
                texts = sorted(filter(Path.is_file, info.glob("licenses/**/*")))
                if texts and "LGPL-3" in package["license"]:
                    texts += _gpl_3(info.parents[1])
                return Notice(title, tuple(texts))
    return None


def _from_dpkg(file: Path) -> Notice | None:
    if not shutil.which("dpkg-query"):
        return None
    # With /usr merged, dpkg may know the file by either path.
    paths = [str(file), str(file).removeprefix("/usr")]
    owners = subprocess.run(["dpkg-query", "--search", *paths], capture_output=True, text=True).stdout
    if not owners:
        return None
    package = owners.partition(": ")[0]
    version = subprocess.check_output(["dpkg-query", "-f", "${Version}", "--show", package], text=True)
    texts = list(Path("/usr/share/doc", package.partition(":")[0]).glob("copyright"))
    for text in texts[:1]:
        cited = re.findall(r"/usr/share/common-licenses/[\w.-]*\w", text.read_text(encoding="utf-8"))
        texts += filter(Path.is_file, map(Path, sorted(set(cited))))
    return Notice(f"{package} {version}, from the system's distribution", tuple(texts))


def _from_toolkit(file: Path) -> Notice | None:
    for folder in file.parents[:-1] if file.name.startswith("libcudart") else ():
        if texts := [path for pattern in TOOLKIT_LICENCES for path in sorted(folder.glob(pattern))]:
            return Notice("The CUDA runtime, from NVIDIA's toolkit", tuple(texts))
    return None


def text(build: Path, libraries: Iterable[Path]) -> str:
    """The notices of these libraries, and of those that the build compiled into its programs."""
    compiled_in = map(Path, (build / "compiled-in.txt").read_text(encoding="utf-8").splitlines())
    files: dict[Notice, list[str]] = {}
    for file in {path.resolve() for path in (*libraries, *compiled_in)}:
        if not file.is_relative_to(build.resolve()):
            notice = _from_conda(file) or _from_dpkg(file) or _from_toolkit(file) or Notice(file.name, ())
            files.setdefault(notice, []).append(file.name)
    parts = [PREFACE]
    for notice, names in sorted(files.items()):
        parts.append(f"{'=' * 78}\n{notice.title}\nFiles: {', '.join(sorted(names))}\n{'=' * 78}\n")
        parts += [path.read_text(encoding="utf-8", errors="replace") for path in notice.texts] or [NOT_FOUND]
        if not notice.texts:
            print(f"warning: add the licence of {notice.title} to {FILE_NAME}", file=sys.stderr)
    return "\n".join(parts)


def main(build: Path, output: Path) -> None:
    """For an installed tree, which copies only the libraries that the system did not provide."""
    linked = linked_libraries([build / "bin/spiked", build / "bin/spikectl"]).values()
    copied = [path for path in linked if not re.match(r"(/usr)?/lib(64)?/", str(path))]
    output.write_text(text(build, copied), encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
