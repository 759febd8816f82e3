"""The three designs, each of which writes a recipe and runs it."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spiked._arguments import duration, whole
from spiked._progress import Progress, reporter
from spiked.errors import InvalidError, NotFoundError
from spiked.experiments._recipe import CONTROL, Recipe, Stimulus, draw_seeds
from spiked.experiments._tally import run_conditions, to_frame
from spiked.graph import Graph
from spiked.models import ExpLIF
from spiked.selection import Neurons, near
from spiked.server import Server

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from spiked.cluster import Cluster


class Options(TypedDict, total=False):
    """The keywords that every experiment takes."""

    trials: int  # of each condition; 30
    seconds: float  # 1
    seed: int  # 0
    model: ExpLIF  # ExpLIF()
    poisson: Mapping[Any, ArrayLike]  # rates in Hz by neurons, in every condition
    silenced: Neurons | None  # in every condition
    progress: Progress | None  # by default, a bar in terminals and notebooks
    cluster: Cluster | None  # spreads the conditions over its daemons


def sweep(
    graph: Graph,
    neurons: Neurons,
    rates_hz: Iterable[float],
    *,
    record: Neurons | None = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Drive `neurons` at each rate in turn.

    Returns `input_hz, id, label, rate_hz, std_hz`: a row for each rate and recorded neuron. Without
    `record`, those are the neurons that fired at any rate.
    """
    return _start(graph, record, options, stimuli=[_stimulus(graph, "input_hz", neurons, rates_hz)])


def grid(
    graph: Graph,
    first: Neurons,
    first_hz: Iterable[float],
    second: Neurons,
    second_hz: Iterable[float],
    *,
    record: Neurons | None = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Drive two sets of neurons at every pair of rates. As `sweep`, with `first_hz, second_hz`."""
    stimuli = [
        _stimulus(graph, "first_hz", first, first_hz),
        _stimulus(graph, "second_hz", second, second_hz),
    ]
    return _start(graph, record, options, stimuli=stimuli)


def screen(
    graph: Graph,
    candidates: Neurons | Mapping[str, Neurons],
    *,
    record: Neurons,
    by: str | None = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Silence each candidate in turn, under the drive that `poisson` gives.

    Candidates are single neurons, or named sets, or the neurons that share the annotation `by`.
    Returns `silenced, silenced_label, id, label, rate_hz, std_hz, change_hz`. The control comes
    first, with "(none)" silenced, and `change_hz` is the difference from it.
    """
    if not options.get("poisson"):
        raise InvalidError("a screen needs a drive, as in poisson={sugar: 100}")
    sets = _candidates(graph, candidates, by)
    if not sets or CONTROL in sets:
        raise InvalidError(f"a screen needs candidates, and none may be called {CONTROL!r}")
    return _start(graph, graph.select(record), options, candidates=[(CONTROL, []), *sets.items()])


def rerun(
    result: pd.DataFrame | str,
    on: Server | Graph,
    *,
    progress: Progress | None = None,
    cluster: Cluster | None = None,
) -> pd.DataFrame:
    """Run an experiment again, from its result or from the text of `result.attrs["recipe"]`.

    On a server it finds the same graph, and gives the same bits. On another graph, such as a
    shuffled one, it makes a control.
    """
    text = result if isinstance(result, str) else result.attrs.get("recipe")
    if text is None:
        raise InvalidError("this table has no recipe in its attrs; Parquet files keep it, CSV files do not")
    recipe = Recipe.from_json(text)
    if isinstance(on, Server):
        same = [graph for graph in on.graphs() if graph.digest == recipe.graph_digest]
        if not same:
            raise NotFoundError(
                f"{on.address} has no graph with the wiring of {recipe.graph_name!r} "
                f"(digest {recipe.graph_digest}); upload it, or pass the graph to run on"
            )
        on = max(same, key=lambda graph: graph.name == recipe.graph_name)
    return _run(on, recipe.on(on), progress, cluster)


def _stimulus(graph: Graph, column: str, neurons: Neurons, rates_hz: Iterable[float]) -> Stimulus:
    rates = [float(rate) for rate in rates_hz] if isinstance(rates_hz, Iterable) else []
    if not rates or len(set(rates)) < len(rates) or not all(0 <= rate < math.inf for rate in rates):
        raise InvalidError(f"the rates must be a list of different numbers from 0 up, not {rates_hz!r}")
    return Stimulus(column=column, ids=list(graph.select(neurons)), rates_hz=rates)


def _candidates(
    graph: Graph, candidates: Neurons | Mapping[str, Neurons], by: str | None
) -> dict[str, list[int]]:
    if isinstance(candidates, Mapping):
        if by is not None:
            raise InvalidError("named sets of candidates cannot also be grouped with by=")
        return {str(label): list(graph.select(neurons)) for label, neurons in candidates.items()}
    neurons = graph.select(candidates)
    shared = [""] * len(neurons) if by is None else neurons.annotation(by)
    sets: dict[str, dict[int, None]] = {}
    for label, neuron in zip(shared, neurons, strict=True):
        sets.setdefault(label or str(neuron), {})[neuron] = None  # without the annotation, it goes alone
    return {label: list(members) for label, members in sets.items()}


def _start(
    graph: Graph,
    record: Neurons | None,
    options: Options,
    stimuli: Sequence[Stimulus] = (),
    candidates: Sequence[tuple[str, list[int]]] = (),
) -> pd.DataFrame:
    for key in options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword {key!r}; {near(key, Options.__annotations__)}")
    model, silenced = options.get("model", ExpLIF()), options.get("silenced")
    if not isinstance(model, ExpLIF):
        raise InvalidError(f"experiments drive neurons at Poisson rates, so they need ExpLIF, not {model!r}")
    seconds, seed = options.get("seconds", 1.0), whole(options.get("seed", 0), "seed")
    if not duration(None, seconds, model.dt_ms):
        raise InvalidError("seconds must be above 0")
    recipe = Recipe(
        graph_name=graph.name,
        graph_digest=graph.digest,
        model=model,
        seconds=float(seconds),
        seed=seed,
        poisson=[
            (list(graph.select(neurons)), np.asarray(rates).tolist())
            for neurons, rates in options.get("poisson", {}).items()
        ],
        silenced=[] if silenced is None else graph.ids[graph.indices(silenced)].tolist(),
        record=None if record is None else list(dict.fromkeys(graph.select(record))),
        stimuli=list(stimuli),
        candidates=list(candidates),
        trial_seeds=draw_seeds(graph, model, seed, options.get("trials", 30)),
    )
    return _run(graph, recipe, options.get("progress"), options.get("cluster"))


def _run(graph: Graph, recipe: Recipe, progress: Progress | None, cluster: Cluster | None) -> pd.DataFrame:
    if cluster is not None and not hasattr(cluster, "_run"):
        raise InvalidError("cluster must be a spiked.cluster.Cluster, made from the Dask client")
    if progress is None:
        progress = sys.stderr.isatty() or "ipykernel" in sys.modules
    with reporter(progress, recipe.conditions * len(recipe.trial_seeds), "trial") as report:
        if cluster is None:
            tallies = run_conditions(graph, recipe, range(recipe.conditions), report)
        else:
            tallies = cluster._run(graph, recipe, report)
    return to_frame(graph, recipe, tallies)
