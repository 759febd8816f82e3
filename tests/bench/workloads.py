"""What is run: the reference cases, and their likes for a generated graph of any size."""

from dataclasses import dataclass

import numpy as np

import spiked
from tests.support import cases

FLY = (139_255, 2_309_630)
MODELS = {"flywire": "tick", "flywire-storm": "tick", "sugar": "exp_lif", "busy": "exp_lif"}


@dataclass(frozen=True)
class Workload:
    graph: spiked.Graph
    model: spiked.Model
    options: dict
    steps: int
    expected_spikes: int | None = None

    @property
    def simulated_seconds(self):
        return self.steps * self.model.dt_ms / 1000

    def network(self, **changes):
        return self.graph.network(self.model, **{**self.options, **changes})

    def start_trials(self, **changes):
        return self.graph.start_trials(self.model, **{**self.options, "steps": self.steps, **changes})

    def check(self, spikes):
        """A fast wrong answer is no figure."""
        assert self.expected_spikes in (None, spikes), f"{spikes} spikes, not {self.expected_spikes}"

    def check_batch(self, trials, spikes):
        """A batch's spikes are those of its trials, each run as a network of its own."""
        with self.start_trials(trials=trials) as job:
            seeds = {trial.trial: trial.seed for trial in job}
        alone = []
        with self.network() as network:
            for trial in range(trials):
                network.reset(seed=seeds[trial])
                alone.append(network.step(self.steps).spike_count)
        self.check(alone[0])
        assert spikes == sum(alone), f"{spikes} spikes in the batch, and {sum(alone)} in its trials alone"


def of_case(graph, case, expected):
    return Workload(
        graph, cases.model(case), cases.options(graph, case), cases.length(case), expected["spikes"]
    )


def generated(graph, name):
    """Inputs like those of the named case, on as large a share of the neurons as they have in the fly."""
    random = np.random.default_rng(1)

    def share(count):
        return max(round(count * graph.neurons / FLY[0]), 1)

    def some(count):
        return graph.at(np.sort(random.choice(graph.neurons, share(count), replace=False)))

    if MODELS[name] == "exp_lif":
        count, rate, steps = (20, 150, 10_000) if name == "sugar" else (16_000, 20, 3_000)
        inputs = {"driven": spiked.Poisson(some(count), rate, refractory=False)}
        return Workload(graph, spiked.ExpLIF(), {"seed": 1, "inputs": inputs}, steps)

    scale, steps = (0.005, 2048) if name == "flywire" else (0.05, 512)
    frames = 0.2 * random.random((8, share(1570)), np.float32)
    inputs = {
        "visual": spiked.Drive(some(1570), frames, frame_steps=16),
        "stimulus": spiked.Pulse(some(307), 0.2, period=512, on_steps=128),
    }
    plastic = np.sort(random.choice(graph.edges, share(14_829), replace=False))
    options = {"seed": 1, "inputs": inputs, "gains": (plastic, random.uniform(0.9, 1.1, len(plastic)))}
    return Workload(graph, spiked.Tick(scale=scale, kicks=share(300)), options, steps)
