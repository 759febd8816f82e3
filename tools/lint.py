"""Checks, or lays out, the project's C, CUDA and Python files."""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.checkout import BUILD, ROOT, project_files

NATIVE_SUFFIXES = {".c", ".h", ".cu", ".cuh"}

Command = list[str | Path]


def fixes(native: list[Path], python: list[Path]) -> list[Command]:
    commands: list[Command] = []
    if native:
        commands.append(["clang-format", "-i", *native])
    if python:
        commands.append(["ruff", "check", "-q", "--fix-only", *python])
        commands.append(["ruff", "format", "-q", *python])
    return commands


def can_compile(path: Path, compiled: set[Path]) -> bool:
    """A build without the CUDA toolkit has neither the headers nor the flags for the GPU's host code."""
    return not {"cuda", "gpu"} & set(path.parts) or ROOT / path in compiled


def checks(native: list[Path], python: list[Path]) -> list[Command]:
    commands: list[Command] = []
    if typed := [path for path in python if path.parts[0] != "tests"]:
        commands.append(["mypy", "--no-error-summary", *typed])
    if python:
        commands.append(["ruff", "check", "-q", "--output-format=concise", *python])
        commands.append(["ruff", "format", "-q", "--check", *python])
    if native:
        compiled = {
            Path(entry["file"]) for entry in json.loads((BUILD / "compile_commands.json").read_text())
        }
        commands.append(["clang-format", "--dry-run", "--Werror", *native])
        commands += [
            ["clang-tidy", "--quiet", "-p", BUILD, "--extra-arg=-Wno-unknown-warning-option", path]
            for path in native
            if path.suffix == ".c" and can_compile(path, compiled)
        ]
    return commands


def passes(command: Command) -> bool:
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if result.returncode != 0:
        print(f"--- {command[0]}\n{result.stdout}{result.stderr}", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders (default: everything)")
    parser.add_argument("--fix", action="store_true", help="rewrite files rather than check them")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    for path in arguments.paths:
        if not path.exists():
            parser.error(f"{path} does not exist")

    files = project_files([path.resolve() for path in arguments.paths])
    native = [path for path in files if path.suffix in NATIVE_SUFFIXES]
    python = [path for path in files if path.suffix == ".py"]
    commands = (fixes if arguments.fix else checks)(native, python)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        failures = list(pool.map(passes, commands)).count(False)
    print(f"{len(native) + len(python)} files, {failures} checks failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
