"""The three designs, each of which writes a recipe and runs it."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from spiked import selection
from spiked._arguments import by_key, each, given_keywords, instance, real, text, whole, wrong_type
from spiked._arrays import fill
from spiked._progress import Progress, reporter
from spiked.conditions import Condition, write_conditions
from spiked.errors import InvalidError
from spiked.experiments._axis import Axis
from spiked.experiments._recipe import CONTROL, Candidate, Levels, Recipe, Stimulus, draw_seeds
from spiked.experiments._requests import own_lists
from spiked.experiments._running import run_conditions
from spiked.experiments._table import to_frame
from spiked.graph import Graph
from spiked.jobs import Common, common_condition
from spiked.models import ExpLIF, Model, dt_ms_of
from spiked.selection import Neurons
from spiked.times import Time, duration
from spiked.v1 import job_pb2

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from spiked.cluster import Cluster


class Options(Common, total=False):
    """The keywords that every experiment takes."""

    trials: int  # of each condition; 30
    seconds: float  # 1
    steps: Time  # in place of seconds
    seed: int  # 0
    model: Model  # ExpLIF()
    progress: Progress | None  # by default, a bar in terminals and notebooks
    cluster: Cluster | None  # spreads the conditions over its daemons


def sweep(
    graph: Graph,
    neurons: Neurons | Axis,
    rates_hz: Iterable[float] | None = None,
    *,
    record: Neurons | None = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Drive `neurons` at each rate in turn, or run each condition of an `Axis`.

    Returns `input_hz, id, label, rate_hz, std_hz`: a row for each rate and recorded neuron. An axis has its
    own name in place of `input_hz`. Without `record`, the neurons are those that fired in any condition.
    """
    if not isinstance(neurons, Axis):
        stimulus = _stimulus("input_hz", _ids(graph, neurons, "neurons"), rates_hz, "rates_hz")
        return _start(graph, record, options, stimuli=[stimulus])
    if rates_hz is not None:
        raise InvalidError("an Axis has its own values, so it takes no rates_hz")
    return _start(graph, record, options, axes=[neurons])


def grid(
    graph: Graph,
    first: Neurons | Axis,
    first_hz: Iterable[float] | Neurons | Axis | None = None,
    second: Iterable[float] | Neurons | Axis | None = None,
    second_hz: Iterable[float] | None = None,
    *,
    record: Neurons | None = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Drive two sets of neurons at every pair of rates. As `sweep`, with `first_hz, second_hz`.

    An `Axis` can stand in for either set and its rates.
    """
    rest: list[Any] = [first, first_hz, second, second_hz]
    axes, stimuli = [], []
    for name in ("first", "second"):
        if isinstance(given := rest.pop(0), Axis):
            axes.append(given)
            rest = rest[1:] if name == "first" and first_hz is None else rest
        else:
            stimuli.append(_stimulus(f"{name}_hz", _ids(graph, given, name), rest.pop(0), f"{name}_hz"))
    if any(given is not None for given in rest):
        raise InvalidError("a grid has two axes, each of which is an Axis, or neurons and their rates")
    return _start(graph, record, options, axes=axes, stimuli=stimuli)


def screen(
    graph: Graph,
    candidates: Neurons | Mapping[str, Neurons],
    *,
    record: Neurons,
    by: str | None = None,
    across: Axis | None = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Silence each candidate in turn, under the drive that `poisson` gives.

    Candidates are single neurons, or named sets, or the neurons that share the annotation `by`.
    Returns `silenced, silenced_label, id, label, rate_hz, std_hz, change_hz`. The control comes
    first, with "(none)" silenced, and `change_hz` is the difference from it. Only the candidates are
    silenced, so a part of a type is labelled as in "relay (1 of 2)". With `across`, the whole
    screen runs for each of its values, and each has its own control.
    """
    others: list[Any] = [options.get("inputs"), options.get("changes"), options.get("state"), across]
    is_quiet = isinstance(options.get("model") or ExpLIF(), ExpLIF) and all(given is None for given in others)
    if is_quiet and not by_key(options.get("poisson"), "poisson"):
        raise InvalidError("a screen needs a drive, as in poisson={sugar: 100}")
    sets = _candidates(instance(graph, Graph, "graph"), candidates, by)
    if not sets or CONTROL in dict(sets):
        raise InvalidError(f"a screen needs candidates, and none may be called {CONTROL!r}")
    recorded = selection.chosen(graph, record, "record")
    axes = [] if across is None else [instance(across, Axis, "across")]
    return _start(graph, recorded, options, axes=axes, candidates=[(CONTROL, []), *sets], by=by)


def _ids(graph: Graph, neurons: Neurons, what: str) -> list[int]:
    return list(selection.chosen(instance(graph, Graph, "graph"), neurons, what))


def _stimulus(column: str, ids: list[int], rates_hz: Any, what: str) -> Stimulus:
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


def _request(graph: Graph, model: Model, common: Condition, axes: Sequence[Axis]) -> job_pb2.StartJob:
    """Its neurons are given by id, so that another graph can find them."""
    for neurons, _ in by_key(common.poisson, "poisson"):
        selection.chosen(graph, neurons, "each key of poisson")
    request = job_pb2.StartJob()
    levels = list(itertools.product(*(axis.conditions for axis in axes))) if axes else []
    write_conditions(request, graph, model, common, levels)
    # To list all neurons for each of many conditions would take too much room.
    by_level = (neurons for level in request.conditions for neurons in own_lists(level) if not neurons.all)
    for neurons in (*own_lists(request), *by_level):
        fill(neurons.ids, selection.from_message(graph, neurons).ids)
    return request


def _start(
    graph: Graph,
    record: Neurons | None,
    options: Options,
    axes: Sequence[Axis] = (),
    stimuli: Sequence[Stimulus] = (),
    candidates: Sequence[Candidate] = (),
    by: str | None = None,
) -> pd.DataFrame:
    options = given_keywords(options, Options.__annotations__)
    instance(graph, Graph, "graph")
    model, seed = options.get("model", ExpLIF()), whole(options.get("seed", 0), "seed")
    seconds, dt_ms = options.get("seconds", None if "steps" in options else 1.0), dt_ms_of(model)
    if not (steps := duration(options.get("steps"), seconds, dt_ms)):
        raise InvalidError("seconds must be above 0")
    if len({axis.name for axis in axes}) < len(axes):
        raise InvalidError(f"both axes are named {axes[0].name!r}")
    recipe = Recipe(
        graph_name=graph.name,
        graph_digest=graph.digest,
        request=_request(graph, model, common_condition(options), axes),
        seconds=steps * dt_ms / 1000 if seconds is None else float(seconds),
        seed=seed,
        axes=[Levels(column=axis.name, values=axis.values) for axis in axes],
        record=None if record is None else list(dict.fromkeys(_ids(graph, record, "record"))),
        stimuli=list(stimuli),
        candidates=list(candidates),
        by=by,
        identities=None,
        trial_seeds=draw_seeds(graph, seed, options.get("trials", 30)),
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
