"""Time and peak memory of importing Parquet edges in the form of Shiu et al., at three sizes.

Each import is a whole `python -m spiked import --dry-run` process, on rows in random order.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS, NEURONS = 15_091_983, 138_639  # of Connectivity_783.parquet


def write_files(folder: Path, rows: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet

    random = np.random.default_rng(rows)
    ids = 720575940596125868 + np.sort(random.choice(65_000_000, NEURONS, replace=False))
    sources, targets = random.integers(NEURONS, size=(2, rows))
    counts, signs = random.geometric(0.28, rows), random.choice([1, 1, -1], NEURONS)[sources]
    edges = {
        "Presynaptic_ID": ids[sources],
        "Postsynaptic_ID": ids[targets],
        "Presynaptic_Index": sources,
        "Postsynaptic_Index": targets,
        "Connectivity": counts,
        "Excitatory": signs,
        "Excitatory x Connectivity": counts * signs,
    }
    pyarrow.parquet.write_table(pa.table(edges), folder / "edges.parquet")
    (folder / "neurons.csv").write_text(",Completed\n" + "".join(f"{i},True\n" for i in ids))
    (folder / "synapses").write_text(str(counts.sum()))


def measure(rows: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In another process, because a child's peak memory starts at its parent's.
        writer = multiprocessing.Process(target=write_files, args=(folder, rows))
        writer.start()
        writer.join()
        files = [str(folder / "edges.parquet"), "--neurons", str(folder / "neurons.csv")]
        start = time.perf_counter()
        command = [sys.executable, "-m", "spiked", "import", *files, "--dry-run", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            assert child.stdout is not None
            output = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if status or json.loads(output)["synapses"] != int((folder / "synapses").read_text()):
            sys.exit(f"the import of {rows:,} rows failed or lost synapses")
    return {
        "rows": rows,
        "seconds": round(seconds, 2),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 2),
        "peak_mb": round(usage.ru_maxrss * 1024 / 1e6),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[ROWS // 2, ROWS, ROWS * 2])
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    results = [measure(rows) for rows in arguments.rows]
    if arguments.json:
        print(json.dumps(results))
        return
    print(f"{'rows':>12} {'wall s':>8} {'CPU s':>8} {'peak MB':>8}")
    for result in results:
        print("{rows:>12,} {seconds:>8} {cpu_seconds:>8} {peak_mb:>8}".format(**result))


if __name__ == "__main__":
    main()
