"""`python -m spiked import`, and what reaches the daemon."""

import json
import subprocess
import sys

import pytest

import spiked
from spiked.__main__ import main
from tests.science.tables import CODEX, CODEX_EDGES, A, B, C, D, edges_of

CELLS = f"root_id,primary_type,class,side,name\n{A},MN9,motor,left,a\n{B},MN9,motor,right,\n{C},L1,,left,\n"


def test_a_dry_run_prints_one_object_without_a_daemon(write, tmp_path):
    command = [sys.executable, "-m", "spiked", "import", write(CODEX), "--neurons", write(CELLS, "cells.csv")]
    options = ["--threshold", "3", "--dry-run", "--json", "--server", f"ipc://{tmp_path}/absent"]
    done = subprocess.run(command + options, capture_output=True, text=True, check=True)
    summary = json.loads(done.stdout)
    assert (summary["neurons"], summary["edges"], summary["synapses"]) == (4, 3, 1211)
    assert "note: 1 neurons with edges are not in" in done.stderr


def test_options_reach_the_importer(write, capsys):
    files = [str(write(CODEX)), "--neurons", str(write(CELLS, "cells.csv")), "--dry-run", "--json"]
    assert (
        main(["import", *files, "--signs", "gaba=1,glut=0", "--where", "side=left", "--where", "side=right"])
        == 0
    )
    summary = json.loads(capsys.readouterr().out)
    assert (summary["neurons"], summary["synapses"], summary["inhibitory_edges"]) == (3, 1207, 0)


def test_a_failure_is_one_plain_line(write, capsys):
    assert main(["import", str(write("pre,post,count\n1,2,\x1b[2J\n", "e\x1b.csv")), "--dry-run"]) == 1
    output = capsys.readouterr()
    assert output.out == ""
    assert "row 2, column 'count'" in output.err
    assert output.err.rstrip("\n").isprintable()
    assert main(["import", "absent.csv"]) == 1
    assert "absent.csv: No such file" in capsys.readouterr().err


def test_a_later_client_finds_the_graph_with_its_annotations(write, daemon, server, capsys):
    command = ["import", str(write(CODEX)), "--neurons", str(write(CELLS, "cells.csv")), "--json"]
    command += ["--server", daemon.address]
    assert main(command) == 0
    summary = json.loads(capsys.readouterr().out)
    graph = server.graph("edges")
    assert (graph.digest, graph.metadata) == (summary["digest"], summary["metadata"])
    assert list(graph.select(type="MN9")) == [A, B]
    assert list(graph.select(class_="motor", side="right")) == [B]
    assert list(graph.select(D)) == [D]
    assert graph.names is None
    assert edges_of(spiked.Connectome.from_graph(graph)) == CODEX_EDGES
    with pytest.raises(spiked.NotFoundError, match="near: 'MN9'"):
        graph.select(type="MN09")

    assert main(command) == 0
    assert server.graph("edges") == graph
    assert main([*command, "--threshold", "5"]) == 1
    assert "--replace" in capsys.readouterr().err
    assert main([*command, "--threshold", "5", "--replace"]) == 0
    assert server.graph("edges").edges == 2


def test_named_neurons_are_selected_by_name(write, server):
    graph = spiked.read_connectome(write("pre,post,weight\nRIML,AVAL,-2\n")).upload(server)
    assert list(graph.indices(["RIML", "AVAL"])) == [1, 0]
