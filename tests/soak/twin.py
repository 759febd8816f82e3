"""A scripted network, and its twin on a daemon that is never killed, which says what it must do."""

import numpy as np

import spiked
from tests.ops.scenes import eye_values, state_digest

BLOCK = 50  # steps


def create(graph, name, seed):
    """The same network for the same seed, in one request."""
    eye = graph.at(range(12))
    if seed % 2:
        return graph.network(spiked.ExpLIF(), name, seed=seed, inputs={"eye": spiked.Poisson(eye, 600)})
    model = spiked.Tick(kicks=graph.neurons // 20)
    return graph.network(model, name, seed=seed, inputs={"eye": spiked.Drive(eye, eye_values(seed))})


def finish_block(network, step):
    """Runs from `step` to the end of its block. The script may be scheduled twice to the same effect."""
    if step % BLOCK == 0:
        scale = 2000 if network.seed % 2 else 1
        network.schedule(
            spiked.Change("eye", eye_values(at) * scale, at=at, expires_after=30) for at in (step, step + 17)
        )
    result = network.step(BLOCK - step % BLOCK, spikes=True, expected_step=step)
    return result.spikes, state_digest(network)


class Twin:
    def __init__(self, graph, name, seed):
        self.network = create(graph, name, seed)
        self.blocks = []

    def check(self, step, spikes, state):
        while len(self.blocks) <= step // BLOCK:
            self.blocks.append(finish_block(self.network, len(self.blocks) * BLOCK))
        expected, expected_state = self.blocks[step // BLOCK]
        where = f"{self.network.name} from step {step}"
        assert np.array_equal(spikes.per_step, expected.per_step[step % BLOCK :]), f"spikes differ in {where}"
        assert np.array_equal(spikes.indices, expected.indices[expected.steps >= step]), (
            f"spikes differ in {where}"
        )
        assert state == expected_state, f"the state differs in {where}"
