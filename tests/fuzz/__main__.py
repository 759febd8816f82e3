"""Runs the fuzzers side by side, and exits nonzero on a finding, which is kept in the working folder."""

import argparse
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.fuzz import seeds, statement_seeds
from tests.support.daemon import BIN

SEEDS = {"request": seeds.requests, "stored": seeds.folders, "statements": statement_seeds.descriptions}


def fuzz(target, seconds, seed):
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus")
        corpus.mkdir()
        for number, data in enumerate(SEEDS[target]()):
            (corpus / f"seed-{number}").write_bytes(data)
        options = {
            "max_total_time": seconds,
            "seed": seed,
            "timeout": 60,
            "max_len": 65536,
            "len_control": 0,
            "entropic_scale_per_exec_time": 1,
            "close_fd_mask": 2,
            "artifact_prefix": Path.cwd() / f"fuzz-{target}-",
        }
        command = [BIN / f"fuzz_{target}", *(f"-{name}={value}" for name, value in options.items()), corpus]
        result = subprocess.run(command, cwd=folder, stderr=subprocess.PIPE, text=True, errors="replace")
    if result.returncode:
        lines = [line[:300] for line in result.stderr.splitlines() if not re.match(r"#\d+\t", line)]
        print(*lines[-80:], sep="\n", file=sys.stderr)
        return False
    runs, edges = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", result.stderr).groups()
    print(f"{target}: no finding in {runs} inputs, which reached {edges} edges")
    return True


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("seconds", type=int, nargs="?", default=60, help="for each fuzzer")
    parser.add_argument("--only", choices=SEEDS)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    targets = [options.only] if options.only else SEEDS
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(fuzz, target, options.seconds, options.seed) for target in targets]
    return 0 if all(run.result() for run in runs) else 1


if __name__ == "__main__":
    sys.exit(main())
