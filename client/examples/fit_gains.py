"""Recovers the gains of four pathways from firing rates, with SciPy's differential evolution.

Each generation is one batch, with a condition for each candidate. Needs spiked[data].
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import differential_evolution

import spiked

SIZE = 30  # neurons of each type
TYPES = ["sense", "relay", "brake", "motor"]
SYNAPSES = {("sense", "relay"): 16, ("sense", "brake"): 14, ("relay", "motor"): 45, ("brake", "motor"): -30}
PLANTED = np.array([1.3, 0.9, 0.8, 1.5])


def circuit(server: spiked.Server) -> spiked.Graph:
    random, types = np.random.default_rng(0), np.repeat(TYPES, SIZE)
    weights = np.zeros((len(types), len(types)), int)
    for (source, target), synapses in SYNAPSES.items():
        weights[np.ix_(types == source, types == target)] = synapses * (random.random((SIZE, SIZE)) < 0.3)
    weights[types == "brake", -SIZE // 2 :] = 0  # or less brake would look much like more relay
    sources, targets = np.nonzero(weights)
    indptr = np.searchsorted(sources, np.arange(len(types) + 1))
    return server.upload("circuit", indptr, targets, weights[sources, targets], annotations={"type": types})


def rates(
    graph: spiked.Graph, candidates: NDArray[np.float64], seed: int, trials: int
) -> NDArray[np.float64]:
    """Candidates x neurons. All get the same noise, so that only their gains tell them apart."""
    pathways = [(graph.select(type=source), graph.select(type=target)) for source, target in SYNAPSES]
    result = graph.trials(
        spiked.ExpLIF(),
        conditions=[spiked.Condition(gains=dict(zip(pathways, gains, strict=True))) for gains in candidates],
        poisson={graph.select(type="sense"): 100},
        seconds=0.4,
        trials=trials,
        seeds=np.tile(seed + np.arange(trials), len(candidates)),
    )
    return np.array([result.mean_rates(number) for number in range(len(candidates))])


def main() -> None:
    with spiked.local() as server:
        graph = circuit(server)
        measured = rates(graph, PLANTED[None], seed=1000, trials=20)  # with other noise than the fit's

        def errors(candidates: NDArray[np.float64]) -> NDArray[np.float64]:
            return np.asarray(np.mean((rates(graph, candidates.T, seed=0, trials=3) - measured) ** 2, axis=1))

        bounds = [(0.5, 2)] * len(PLANTED)
        fit = differential_evolution(
            errors, bounds, popsize=6, maxiter=25, seed=0, polish=False, vectorized=True, updating="deferred"
        )
    for (source, target), planted, found in zip(SYNAPSES, PLANTED, fit.x, strict=True):
        print(f"{source} to {target}: planted {planted:.2f}, found {found:.2f}")


if __name__ == "__main__":
    main()
