"""Running an experiment or a batch again from its recipe, on its own graph or on another."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, overload

import numpy as np
import pandas as pd

from spiked import jobs, selection
from spiked._arguments import wrong_type
from spiked._arrays import pack, unpack
from spiked._identity import find_graph
from spiked._progress import Progress
from spiked.errors import InvalidError
from spiked.experiments._designs import run
from spiked.experiments._recipe import Recipe
from spiked.experiments._requests import check_fits, neuron_lists
from spiked.graph import Graph
from spiked.server import Server
from spiked.trials import Trials
from spiked.v1 import job_pb2

if TYPE_CHECKING:
    from spiked.cluster import Cluster


@overload
def rerun(result: Trials, on: Server | Graph, *, progress: Progress | None = None) -> Trials: ...


@overload
def rerun(
    result: pd.DataFrame | str,
    on: Server | Graph,
    *,
    progress: Progress | None = None,
    cluster: Cluster | None = None,
) -> pd.DataFrame: ...


def rerun(
    result: Trials | pd.DataFrame | str,
    on: Server | Graph,
    *,
    progress: Progress | None = None,
    cluster: Cluster | None = None,
) -> Trials | pd.DataFrame:
    """Run a batch again, or an experiment from its table or from the text of `table.attrs["recipe"]`.

    On a server it finds the same graph, and gives the same bits. On another graph, such as a
    shuffled one, it uses the same neurons and makes a control.
    """
    if not isinstance(on, Server | Graph):
        raise wrong_type(on, "on", "a Server or a Graph")
    if isinstance(result, Trials):
        if cluster is not None:
            raise InvalidError("a cluster runs sweeps, screens and grids, but not a plain batch")
        return _rerun_batch(result, on, progress or False)
    if not isinstance(result, str | pd.DataFrame):
        raise wrong_type(result, "result", "a batch's trials, or an experiment's table or recipe")
    stored = result if isinstance(result, str) else result.attrs.get("recipe")
    if stored is None:
        raise InvalidError("this table has no recipe in its attrs; Parquet files keep it, CSV files do not")
    recipe = Recipe.from_json(stored)
    if isinstance(on, Server):
        numbering = recipe.identities.numbering if recipe.identities else None
        on = find_graph(on, recipe.graph_name, recipe.graph_digest, numbering)
    return run(on, recipe.carried_to(on), progress, cluster)


def _rerun_batch(trials: Trials, on: Server | Graph, progress: Progress) -> Trials:
    if trials.recipe is None:
        raise InvalidError("these trials have no recipe, because another client started their job")
    if not len(trials):
        raise InvalidError("result has no trials")
    first = trials.graph
    if isinstance(on, Server):
        on = find_graph(on, first.name, first.digest, first._numbering)
    request = copy.deepcopy(trials.recipe)
    request.name = ""
    request.graph.CopyFrom(on._ref)
    _carry(request, first, on)

    # The result may be a part of its batch.
    begin, end = trials[0].trial, trials[-1].trial + 1
    if request.HasField("seeds"):
        seeds = unpack(request.seeds, np.uint64)
        request.seeds.CopyFrom(pack(seeds[begin - request.first_trial : end - request.first_trial]))
    request.first_trial, request.trial_count = begin, end - begin
    with jobs.submit(on, request) as job:
        again = job.wait(progress=progress)
    return Trials(again._setup, (again[trial.trial - begin] for trial in trials))


def _carry(request: job_pb2.StartJob, first: Graph, other: Graph) -> None:
    """Turns the request's positions in the first graph into those of the same neurons in the other."""
    same_neurons = first._numbering == other._numbering
    check_fits(
        request, first.name, other.name, same_edges=first.digest == other.digest, same_neurons=same_neurons
    )
    if same_neurons:
        return
    if request.HasField("baseline"):
        if first.neurons != other.neurons:
            raise InvalidError(f"the batch's baseline is for the {first.neurons} neurons of {first.name!r}")
        request.baseline.CopyFrom(pack(unpack(request.baseline)[first.indices(other.all)]))
    for neurons in neuron_lists(request):
        neurons.CopyFrom(selection.to_message(other, selection.from_message(first, neurons)))
