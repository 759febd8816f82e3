"""Runs the code of docs/tutorial.md.

`python -m tests.science.tutorial` remakes its pictures from the FlyWire files in SPIKED_SHARED.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from tests.support.docs import code_blocks

DOCS = Path(__file__).resolve().parents[2] / "docs"
CREDIT = (
    "FlyWire v783 (CC BY-NC 4.0; Dorkenwald et al., Schlegel et al., Matsliah et al. 2024); "
    "model of Shiu et al. 2024.\n"
    "Pairs with 5 or more synapses, within a hemisphere only: these are not the published rates."
)


def flywire_tables(data):
    graph = dict(np.load(data / "flywire783/graph.npz"))
    edges = {
        "pre_root_id": np.repeat(graph["ids"], np.diff(graph["indptr"])),
        "post_root_id": graph["ids"][graph["targets"]],
        "syn_count": np.abs(graph["weights"]),
        "nt_type": pd.Categorical.from_codes((graph["weights"] < 0).astype(int), ["ACH", "GABA"]),
    }
    return pd.DataFrame(edges), pd.read_csv(data / "flywire783/neurons.csv.gz")


def write_codex_files(edges, neurons):
    # Parquet under Codex's name, since gzipping millions of rows would take longer than the tutorial.
    pyarrow.parquet.write_table(pa.table(edges), "connections.csv.gz")
    fast = {"index": False, "compression": {"method": "gzip", "compresslevel": 1}}
    neurons[["root_id", "super_class", "sub_class", "side"]].to_csv("classification.csv.gz", **fast)
    types = neurons[["root_id", "cell_type"]].rename(columns={"cell_type": "primary_type"})
    types.to_csv("consolidated_cell_types.csv.gz", **fast)


def run(edges, neurons):
    """In the current folder. Returns the tutorial's variables."""
    write_codex_files(edges, neurons)
    variables = {}
    for block in code_blocks(DOCS / "tutorial.md"):
        exec(compile(block, "tutorial.md", "exec"), variables)
    return variables


if __name__ == "__main__":
    tables = flywire_tables(Path(os.environ["SPIKED_SHARED"]) / "data")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        variables = run(*tables)
        for variable, name in (("figure", "sugar"), ("what_if", "what-if")):
            variables[variable].supxlabel(CREDIT, fontsize=8, color="0.35")
            variables[variable].savefig(DOCS / f"images/{name}.png", dpi=100)
