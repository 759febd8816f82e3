"""The three designs, each of which writes a recipe and runs it."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

import pandas as pd
from numpy.typing import ArrayLike

from spiked import selection
from spiked._arguments import by_key, duration, each, given_keywords, instance, real, text, whole, wrong_type
from spiked._arrays import reals
from spiked._progress import Progress, reporter
from spiked.errors import InvalidError
from spiked.experiments._recipe import CONTROL, Candidate, Recipe, Stimulus, draw_seeds
from spiked.experiments._running import run_conditions
from spiked.experiments._table import to_frame
from spiked.graph import Graph
from spiked.models import ExpLIF
from spiked.selection import Neurons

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
    stimulus = _stimulus("input_hz", _ids(graph, neurons, "neurons"), rates_hz, "rates_hz")
    return _start(graph, record, options, stimuli=[stimulus])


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
        _stimulus("first_hz", _ids(graph, first, "first"), first_hz, "first_hz"),
        _stimulus("second_hz", _ids(graph, second, "second"), second_hz, "second_hz"),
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
    first, with "(none)" silenced, and `change_hz` is the difference from it. Only the candidates are
    silenced, so a part of a type is labelled as in "relay (1 of 2)".
    """
    if not by_key(options.get("poisson"), "poisson"):
        raise InvalidError("a screen needs a drive, as in poisson={sugar: 100}")
    sets = _candidates(instance(graph, Graph, "graph"), candidates, by)
    if not sets or CONTROL in dict(sets):
        raise InvalidError(f"a screen needs candidates, and none may be called {CONTROL!r}")
    recorded = selection.chosen(graph, record, "record")
    return _start(graph, recorded, options, candidates=[(CONTROL, []), *sets], by=by)


def _ids(graph: Graph, neurons: Neurons, what: str) -> list[int]:
    return list(selection.chosen(instance(graph, Graph, "graph"), neurons, what))


def _stimulus(column: str, ids: list[int], rates_hz: Iterable[float], what: str) -> Stimulus:
    rates = [real(rate, f"each of {what}") for rate in each(rates_hz, what)]
    if not rates or len(set(rates)) < len(rates) or not all(0 <= rate < math.inf for rate in rates):
        raise InvalidError(f"{what} must be a list of different numbers from 0 up, not {rates_hz!r}")
    return Stimulus(column=column, ids=ids, rates_hz=rates)


def _candidates(graph: Graph, candidates: Neurons | Mapping[str, Neurons], by: str | None) -> list[Candidate]:
    if isinstance(candidates, Mapping):
        if by is not None:
            raise InvalidError("named sets of candidates cannot also be grouped with by=")
        named = {str(label): _ids(graph, own, f"candidates[{label!r}]") for label, own in candidates.items()}
        return list(named.items())
    neurons = selection.chosen(graph, candidates, "candidates")
    values = [""] * len(neurons) if by is None else neurons.annotation(text(by, "by"))
    sets: dict[str | int, dict[int, None]] = {}
    for value, neuron in zip(values, neurons, strict=True):
        sets.setdefault(value or neuron, {})[neuron] = None  # without the annotation, it goes alone
    return [(key if isinstance(key, str) else None, list(members)) for key, members in sets.items()]


def _start(
    graph: Graph,
    record: Neurons | None,
    options: Options,
    stimuli: Sequence[Stimulus] = (),
    candidates: Sequence[Candidate] = (),
    by: str | None = None,
) -> pd.DataFrame:
    options = given_keywords(options, Options.__annotations__)
    model, silenced = options.get("model", ExpLIF()), options.get("silenced")
    if not isinstance(model, ExpLIF):
        raise InvalidError(
            f"experiments use Poisson input, so they need ExpLIF as their model, not {model!r}"
        )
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
            (_ids(graph, neurons, "each key of poisson"), reals(rates, "poisson's rates").tolist())
            for neurons, rates in by_key(options.get("poisson"), "poisson")
        ],
        silenced=[]
        if silenced is None
        else graph.ids[selection.resolve(graph, silenced, "silenced")].tolist(),
        record=None if record is None else list(dict.fromkeys(_ids(graph, record, "record"))),
        stimuli=list(stimuli),
        candidates=list(candidates),
        by=by,
        identities=None,
        trial_seeds=draw_seeds(graph, model, seed, options.get("trials", 30)),
    )
    return run(graph, recipe.written_for(graph), options.get("progress"), options.get("cluster"))


def run(graph: Graph, recipe: Recipe, progress: Progress | None, cluster: Cluster | None) -> pd.DataFrame:
    if cluster is not None and not hasattr(cluster, "_run"):
        raise wrong_type(cluster, "cluster", "a spiked.cluster.Cluster, made from the Dask client")
    if progress is None:
        progress = sys.stderr.isatty() or "ipykernel" in sys.modules
    with reporter(progress, recipe.conditions * len(recipe.trial_seeds), "trial") as report:
        if cluster is None:
            sums = run_conditions(graph, recipe, range(recipe.conditions), report)
        else:
            sums = cluster._run(graph, recipe, report)
    return to_frame(graph, recipe, sums)
