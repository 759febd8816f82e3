"""Small networks that use everything a snapshot must hold, and a digest of what they do next."""

import hashlib

import numpy as np

import spiked

NEURONS = 96
FIRST_ID = 720575940600000001


def small_graph(server, name="brain", seed=0):
    random = np.random.default_rng(seed)
    ids = FIRST_ID + 3 * np.arange(NEURONS, dtype=np.uint64)
    return server.upload(
        name,
        np.arange(NEURONS + 1) * 8,
        random.integers(0, NEURONS, NEURONS * 8),
        random.integers(-30, 90, NEURONS * 8),
        ids=ids,
        groups={"eye": ids[:12]},
        annotations={"side": ["left", "right"] * (NEURONS // 2)},
        metadata={"source": "a seeded generator"},
    )


def eye_values(number):
    return np.random.default_rng(number).uniform(0, 0.6, 12).astype(np.float32)


def tick_network(graph, name="tick", seed=1):
    """At step 37, with learnt gains, traces, rates, an input about to expire and changes still to come."""
    network = graph.network(
        spiked.Tick(kicks=6),
        name,
        seed=seed,
        inputs={
            "eye": spiked.Drive("eye", eye_values(0)),
            "puff": spiked.Pulse(graph.at(range(20, 30)), 0.5, period=9, on_steps=4),
            "taps": spiked.Events(graph.at([40, 41, 42]), [5, 50, 70], 2.0),
        },
        gains=([1, 700], [1.5, 0.25]),
    )
    network.learn(range(0, 400, 2))
    weights = np.random.default_rng(1).normal(size=(3, NEURONS))
    network.set_readout("out", spiked.Readout(graph.all, weights, [1, 2, 3], dtype="bf16", packed=True))
    network.step(30)
    network.change({"puff": 0.7}, expires_after=25)
    network.step(7, inputs={"eye": eye_values(1)}, reward=1.0)
    network.change({"eye": eye_values(2), "late": spiked.Pulse(graph.at([50]), 0.9)}, reward=-2.0, at=60)
    return network


def lif_network(graph, name="lif", seed=1):
    """At step 237, with spikes in flight, silenced neurons and changes still to come."""
    network = graph.network(
        spiked.ExpLIF(),
        name,
        seed=seed,
        inputs={
            "eye": spiked.Poisson("eye", 900, refractory=False),
            "quiet": spiked.Silence(graph.at([0, 15])),
        },
    )
    network.set_readout("out", spiked.Readout(graph.all, np.ones((2, NEURONS)), tau_ms=5))
    network.step(237)
    network.change({"eye": 400.0, "quiet": None}, at=260)
    return network


NETWORKS = {"tick": tick_network, "lif": lif_network}


def digest_of(*arrays):
    return hashlib.sha256(b"".join(np.ascontiguousarray(array).tobytes() for array in arrays)).hexdigest()


def state_digest(network):
    state = network.state()
    return digest_of(*(state[name] for name in sorted(state)))


def future(network, steps=80):
    """Advances the network, and returns all that came of it."""
    result = network.step(steps, spikes=True, readouts=["out"], rates=["out"])
    assert result.spike_count > 0
    return {
        "step": result.step,
        "spikes": digest_of(result.spikes.per_step, result.spikes.indices),
        "readout": digest_of(result.readouts["out"], result.rates["out"]),
        "state": state_digest(network),
    }


def start_job(graph, name="job", trials=12, steps=200):
    return graph.start_trials(
        spiked.ExpLIF(), poisson={"eye": 500}, steps=steps, trials=trials, seed=5, name=name
    )


def job_digest(trials):
    ordered = sorted(trials, key=lambda trial: trial.trial)
    return digest_of([trial.trial for trial in ordered], *(trial.counts for trial in ordered))


def fingerprint(network):
    """What tells one network from another, without stepping it."""
    copy = network.fork()
    found = network.now, state_digest(network), future(copy)
    copy.delete()
    return found
