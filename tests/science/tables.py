"""A small table in Codex's form, and the graph that it means."""

import numpy as np

A, B, C, D = 720575940600000001, 720575940600000203, 720575940600004005, 720575940600060007

CODEX = f"""pre_root_id,post_root_id,neuropil,syn_count,nt_type
{A},{B},GNG,3,ACH
{B},{C},SMP_L,1200,GABA
{A},{B},SAD,4,ACH
{C},{A},GNG,2,GLUT
{A},{D},GNG,4,ACH
"""
CODEX_EDGES = {(A, B): 7, (A, D): 4, (B, C): -1200, (C, A): -2}


def sources_of(connectome):
    return np.repeat(np.arange(connectome.neurons), np.diff(connectome.indptr.astype(np.int64)))


def edges_of(connectome):
    """{(source, target): weight}, by name or id, in stored order."""
    labels = connectome.names or connectome.ids.tolist()
    edges = zip(sources_of(connectome), connectome.targets, connectome.weights, strict=True)
    return {(labels[source], labels[target]): int(weight) for source, target, weight in edges}
