"""On graphs too large for the plain loops, CUDA gives the CPU back end's bits."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import spiked
from tests.support import cases

pytestmark = pytest.mark.usefixtures("gpu")

SMALL, FLY, TEN_FLIES = (3000, 90_000), (139_255, 2_309_630), (1_392_550, 23_096_300)
DENSE = (139_255, 15_000_000)


@pytest.fixture
def compare(server, cpu_server):
    """Runs an experiment on the same generated graph on both back ends. It returns a dict of arrays."""

    def on_both(size, experiment):
        def run(where):
            results = experiment(where.generate(None, *size, seed=3))
            return {
                name: (np.size(values), cases.sha256(np.asarray(values))) for name, values in results.items()
            }

        with ThreadPoolExecutor(2) as pool:
            on_gpu, on_cpu = pool.map(run, (server, cpu_server))
        assert on_gpu == on_cpu
        assert on_cpu["spikes"][0] > 1000

    return on_both


def spread(graph, count):
    return graph.at(np.random.default_rng(count).integers(0, graph.neurons, count))


def observed(network, steps):
    graph, rng = network.graph, np.random.default_rng(0)
    weights, bias = rng.normal(size=(67, 1025)), rng.normal(size=67)
    names = ["f32", "f16", "bf16", "packed"]
    for name in names:
        form = {"dtype": "bf16", "packed": True} if name == "packed" else {"dtype": name}
        network.set_readout(name, spiked.Readout(spread(graph, 1025), weights, bias, **form))
    groups = [spread(graph, 5000), spread(graph, 1)]
    counted = network.step(steps // 2, counts=True, groups=groups)
    result = network.step(steps // 2, spikes=True, traces=spread(graph, 33), readouts=names, rates="f32")
    return {
        "counts": counted.counts,
        "groups": counted.groups,
        "per_step": result.spikes.per_step,
        "spikes": result.spikes.indices,
        "sampled": result.traces.values,
        "rates": result.rates["f32"],
        **result.readouts,
        **network.state(),
    }


@pytest.mark.parametrize(
    ("size", "changes", "steps"),
    [
        (SMALL, {}, 2000),
        (FLY, {}, 600),
        (FLY, {"scale": 0.05}, 200),
        (FLY, {"threshold": -1e9, "refractory": 0}, 20),
        (FLY, {"kicks": 200_000, "kick": 0.05}, 40),
        (DENSE, {"scale": 0.02}, 80),
        (TEN_FLIES, {"kicks": 3000}, 120),
        (TEN_FLIES, {"kicks": 30_000, "scale": 0.05}, 60),
    ],
    ids=["small", "fly", "storm", "all fire", "many kicks", "dense", "ten flies", "ten flies storming"],
)
def test_tick_with_learning(compare, size, changes, steps):
    def experiment(graph):
        rng, eye = np.random.default_rng(1), spread(graph, 1570)
        inputs = {
            "eye": spiked.Drive(eye, rng.uniform(0, 0.3, (5, 1570)), frame_steps=7),
            "pulse": spiked.Pulse(spread(graph, graph.neurons // 10), 0.2, period=50, on_steps=11),
            "events": spiked.Events(eye, rng.integers(0, steps, 1570), 0.7),
        }
        network = graph.network(spiked.Tick(**changes), seed=2**63 + 5, inputs=inputs)
        network.learn(rng.choice(graph.edges, 14_829, replace=False), spiked.LearningRule(rate=0.3))
        network.schedule(spiked.Reward(rng.normal(), at=step) for step in range(5, steps, 9))
        return {**observed(network, steps), "gains": network.gains().values}

    compare(size, experiment)


@pytest.mark.parametrize(
    ("size", "changes", "driven", "steps"),
    [
        (SMALL, {"delay_ms": 0}, 100, 3000),
        (SMALL, {"delay_ms": 50}, 100, 3000),
        (FLY, {}, 30, 5000),
        (FLY, {}, 15_000, 600),
        (FLY, {"per_synapse": 3, "delay_ms": 0.1}, 3000, 300),
        (FLY, {"rest": -40}, 30, 300),
        (DENSE, {}, 3000, 400),
        (TEN_FLIES, {}, 150_000, 150),
    ],
    ids=["no delay", "long delay", "sparse", "busy", "runaway", "restless", "dense", "ten flies"],
)
def test_exp_lif(compare, size, changes, driven, steps):
    def experiment(graph):
        sensory = spread(graph, driven)
        inputs = {"on": spiked.Poisson(sensory, 150), "drive": spiked.Drive(spread(graph, 50), 9)}
        network = graph.network(spiked.ExpLIF(**changes), seed=9, inputs=inputs)
        network.schedule(spiked.Change("on", 100.0 + step % 200, at=step) for step in range(25, steps, 97))
        network.change({"off": spiked.Silence(sensory[::3])}, at=31, expires_after=steps // 2)
        return observed(network, steps)

    compare(size, experiment)


def batch(graph, model, stimuli, **options):
    """One condition for each stimulus."""
    conditions = [spiked.Condition(inputs={"on": stimulus}) for stimulus in stimuli]
    outputs = {"spikes": True, "counts": True, "groups": [spread(graph, 500)]}
    return graph.trials(model, conditions=conditions, **outputs, **options)


def arrays(trials):
    per_step, spikes = cases.joined([trial.spikes for trial in trials])
    others = {name: [getattr(t, name) for t in trials] for name in ("counts", "groups", "rates", "readout")}
    return {"per_step": per_step, "spikes": spikes, **others}


@pytest.mark.parametrize(
    ("size", "model", "trials", "steps"),
    [
        (SMALL, spiked.ExpLIF(per_synapse=0.6), 200, 600),
        (FLY, spiked.ExpLIF(per_synapse=0.6), 5, 500),
        (SMALL, spiked.Tick(kicks=20), 100, 100),
        (FLY, spiked.Tick(scale=0.02), 2, 100),
    ],
    ids=["many", "fly", "many ticks", "fly ticks"],
)
def test_batches_on_the_whole_grid(compare, size, model, trials, steps):
    """A readout keeps every trial off the one-block path."""

    def experiment(graph):
        stimulus, level = (spiked.Pulse, 0.3) if model.kind == "tick" else (spiked.Poisson, 200)
        stimuli = [stimulus(spread(graph, count), level) for count in (1, graph.neurons // 8, 20, 200)]
        readout = spiked.Readout(spread(graph, 200), np.random.default_rng(0).normal(size=(5, 200)))
        return arrays(batch(graph, model, stimuli, trials=trials, steps=steps, readout=readout))

    compare(size, experiment)


@pytest.mark.parametrize(
    ("size", "trials", "some_outgrow_it"),
    [(SMALL, 70, False), (FLY, 4, True)],
    ids=["many", "some run away"],
)
def test_batches_in_one_block_each(compare, size, trials, some_outgrow_it):
    """Without a readout, a trial with few Poisson inputs starts in one block of the GPU.

    It moves to the whole grid if it reaches more neurons than a block holds. The last condition has too many
    inputs, and starts there.
    """
    most_inputs, most_reached = 2048, 32_768

    def experiment(graph):
        sizes = (1, 20, 200, most_inputs, most_inputs + 1)
        stimuli = [spiked.Poisson(spread(graph, count), 200, refractory=count == 20) for count in sizes]
        done = batch(graph, spiked.ExpLIF(per_synapse=0.6), stimuli, trials=trials, steps=600)

        indptr, targets, _ = graph.wiring()
        began_in_a_block = [trial for trial in done if sizes[trial.condition] <= most_inputs]
        reached = [
            len(np.unique(targets[np.repeat(t.counts > 0, np.diff(indptr))])) for t in began_in_a_block
        ]
        assert any(0 < count < most_reached / 10 for count in reached)
        assert any(count > 2 * most_reached for count in reached) == some_outgrow_it
        return arrays(done)

    compare(size, experiment)
