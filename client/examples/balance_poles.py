"""Trains a spiking controller on Gymnasium's CartPole, with a copy of the network for each environment.

Sensory neurons feed a layer of hidden ones, whose spike counts vote for left or right. The cross-entropy
method finds the votes' weights: each copy tries its own, and the best set the next ones. Needs gymnasium.
"""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

import spiked
from spiked.descriptions import neurons, synapses, wiring

COPIES, BEST, GENERATIONS, LONGEST = 48, 8, 12, 200
SCALES = np.array([2.4, 1.5, 0.1, 1.0])  # of the cart's position and speed, and the pole's angle and spin
EACH = 6  # sensory neurons for either sign of each of those


def controller() -> spiked.Description:
    description = spiked.Description(dt_ms=1)
    eyes = description.population("eyes", 2 * len(SCALES) * EACH, neurons.LIFDelta(t_ref=1))
    hidden = description.population("hidden", 2 * len(SCALES), neurons.LIFDelta(t_ref=1))
    pooled = wiring.Edges(np.arange(len(eyes)), np.arange(len(eyes)) // EACH)
    description.projection(eyes, hidden, pooled, synapses.Static(w=8), delay_ms=1)
    return description


def currents(observed: NDArray[Any]) -> NDArray[np.float64]:
    """In pA, as copies x sensory neurons. Those for one value begin to fire at different levels of it."""
    signed = np.concatenate([observed, -observed], axis=1) / np.tile(SCALES, 2)
    return np.asarray((1500 * signed[:, :, None] + np.linspace(0, 700, EACH)).reshape(len(observed), -1))


def episode(copies: spiked.Copies, poles: Any, weights: NDArray[np.float64]) -> NDArray[np.int64]:
    """For how many steps each copy keeps its pole up."""
    observed, _ = poles.reset()
    lengths, is_up = np.zeros(COPIES, np.int64), np.ones(COPIES, bool)
    for step in range(LONGEST):
        rows = copies.step(
            spiked.ms(20), inputs={"eyes": currents(observed)}, reset=step == 0, counts="hidden"
        )
        observed, _, has_fallen, _, _ = poles.step(((rows.counts * weights).sum(axis=1) > 0).astype(int))
        is_up &= ~has_fallen
        lengths += is_up
        if not is_up.any():
            break
    return lengths


def main() -> None:
    poles, random = gymnasium.make_vec("CartPole-v1", COPIES), np.random.default_rng(0)
    poles.reset(seed=0)
    mean, spread = np.zeros(2 * len(SCALES)), np.ones(2 * len(SCALES))
    with spiked.local() as server:
        copies = controller().network(server, inputs={"eyes": spiked.Drive("eyes", 0)}).copies(COPIES)
        for generation in range(GENERATIONS):
            weights = random.normal(mean, spread, (COPIES, len(mean)))
            lengths = episode(copies, poles, weights)
            best = weights[np.argsort(lengths)[-BEST:]]
            mean, spread = best.mean(axis=0), best.std(axis=0) + 0.02
            print(f"generation {generation}: the poles stay up for {lengths.mean():.0f} of {LONGEST} steps")


if __name__ == "__main__":
    main()
