"""Random requests to a network. Its twin, on a daemon that is never killed, says what they must do."""

from collections.abc import Callable
from dataclasses import dataclass

import spiked
from tests.ops.scenes import digest_of, eye_values, state_digest

HORIZON = 80  # steps, within which every change lands and expires


def create(graph, name, seed):
    """The same network for the same seed, in one request."""
    eye = graph.at(range(12))
    if seed % 2:
        return graph.network(spiked.ExpLIF(), name, seed=seed, inputs={"eye": spiked.Poisson(eye, 600)})
    model = spiked.Tick(kicks=graph.neurons // 20)
    return graph.network(model, name, seed=seed, inputs={"eye": spiked.Drive(eye, eye_values(seed))})


@dataclass
class Request:
    """`send` makes one request that changes a network, and returns what the reply must agree on."""

    name: str
    send: Callable
    partly: Callable | None = None  # what is left of a Step that was cut off after so many steps


def random_request(chance, tick, now):
    values = eye_values(chance.randrange(1000)) * (1 if tick else 2000)
    number, amount = chance.randrange(1000), chance.uniform(0.1, 0.9)
    changes = [
        spiked.Change("eye", values, at=now + chance.randrange(30), expires_after=chance.randrange(30))
    ]
    reward = amount if tick and chance.random() < 0.3 else None
    steps = chance.choice([1, 7, 50, 50, 1500])

    def step(network, steps=steps):
        # The daemon keeps up to 8 MiB of replies for each client, so large ones would hide a leak.
        eye = network.graph.at(range(12))
        result = network.step(steps, changes=changes, reward=reward, spikes=eye, counts=True)
        return digest_of(result.spikes.per_step, result.spikes.indices, result.counts)

    def set_readout(network):
        network.set_readout("out", spiked.Readout(network.graph.at(range(12)), [values]))

    choices = [
        *[Request("step", step, step)] * 12,
        Request("schedule", lambda network: network.schedule(changes)),
        Request("reset", lambda network: network.reset(seed=number, keep_gains=number < 500)),
        Request("set_state", lambda network: network.set_state({"membrane" if tick else "u": amount})),
        Request("set_readout", set_readout),
    ]
    if tick:
        choices += [
            Request("set_gains", lambda network: network.set_gains([number % 300], [1 + amount])),
            Request("learn", lambda network: network.learn(range(number % 50, 300, 3)).tolist()),
        ]
    return chance.choice(choices)


def future(copy):
    """All that a network holds, and all that it does next. It is stepped, so give it a fork."""
    copy.step(0)  # a change for the present step counts as pending until something needs it
    info = copy.info()
    readouts = [readout.name for readout in info.readouts]
    result = copy.step(HORIZON, spikes=True, readouts=readouts)
    gains = copy.gains() if copy.model.kind == "tick" else ()
    arrays = (result.spikes.per_step, result.spikes.indices, *result.readouts.values(), *gains)
    return info.step, info.seed, info.pending_changes, digest_of(*arrays), state_digest(copy)


def future_of(network):
    with network.fork() as copy:
        return future(copy)
