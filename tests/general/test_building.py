"""What users say in Python is what the daemon builds."""

import pickle

import numpy as np
import pytest

import spiked
from spiked import descriptions
from spiked.descriptions import Field, Neuron, Normal, Synapse, Uniform, neurons, synapses, wiring

PLAIN = Neuron(parameters={"x": 0, "y": "2 * x"}, state={"v": 0}, target="v")


def read(network, name, **options):
    return network.state(name, **options)[name]


def edges(network, name, field="w"):
    return sorted(zip(*(read(network, f"{name}.{part}").tolist() for part in ("i", "j", field)), strict=True))


@pytest.fixture
def graph(server):
    return server.upload(
        "four", [0, 2, 3, 4, 4], [1, 2, 3, 0], [5, -6, 7, 8], ids=[40, 10, 30, 20], names=list("ABCD")
    )


@pytest.mark.parametrize(
    ("distribution", "mean", "sd"),
    [
        (Uniform(-1, 5), 2, 3**0.5),
        (Normal(-3, 2), -3, 2),
        (Normal(0, 1, low=0), (2 / np.pi) ** 0.5, (1 - 2 / np.pi) ** 0.5),
        (descriptions.LogNormal(0, 0.25), np.exp(1 / 32), (np.exp(1 / 8) - np.exp(1 / 16)) ** 0.5),
        (descriptions.Exponential(1e-5), 1e-5, 1e-5),
        (descriptions.Gamma(4, 3), 12, 6),
    ],
)
def test_distributions(server, distribution, mean, sd):
    description = spiked.Description()
    description.population("cells", 10_000, PLAIN(x=distribution))
    values = read(description.network(server), "cells.x")
    assert values.mean() == pytest.approx(mean, abs=0.04 * sd)
    assert values.std() == pytest.approx(sd, rel=0.05)


def test_values_for_some_neurons_and_values_that_follow_others(server):
    description = spiked.Description(parameters={"base": 10, "steps": [1, 2, 3, 4]})
    cells = description.population("cells", 4, PLAIN.changed(parameters={"x": "z + steps[i]", "z": "base"}))
    cells[[3, 0]].set(x=[7, 8], v=5)
    cells[1].set(v="y")
    network = description.network(server)
    assert read(network, "cells.y").tolist() == [16, 24, 26, 14]
    assert read(network, "cells.v").tolist() == [5, 24, 0, 5]
    assert read(network, "cells.z").tolist() == [10]


def test_arrays_follow_the_order_of_a_selection(graph):
    description = spiked.Description()
    cells = description.population("cells", graph.select(["D", "A", "C"]), PLAIN(x=[1, 2, 3]))
    pair = description.projection(cells[:2], cells[[2, 1]], wiring.OneToOne(), synapses.Static(w=[4, 5]))
    listed = description.projection(cells, cells, wiring.Edges([0, 2], [1, 1]), synapses.Static(w=[6, 7]))
    full = synapses.Static(w=[[1, 2, 3], [4, 5, 6]])
    description.projection(
        cells[graph.select(["C", "A"])], cells, wiring.AllToAll(no_self=True), full, name="full"
    )
    network = graph.network(description)
    assert read(network, "cells.x").tolist() == [2, 3, 1]
    assert read(network, "cells.x", neurons=cells).tolist() == [1, 2, 3]
    assert edges(network, pair.name) == [(0, 0, 5), (2, 1, 4)]
    assert edges(network, listed.name) == [(1, 0, 7), (2, 0, 6)]
    assert edges(network, "full") == [(0, 1, 6), (0, 2, 4), (1, 0, 2), (1, 2, 1)]


def test_a_graph_s_edges_can_be_split_between_synapses(graph):
    description, inhibitory = spiked.Description(), graph.wiring().weights < 0
    cells = description.population("cells", graph.all, PLAIN)
    synapse = synapses.Static(w="graph_weight / 2")
    description.projection(cells, cells, wiring.Stored(only=inhibitory), synapse, name="inhibit")
    rest = wiring.Stored(without=inhibitory)
    description.projection(
        cells, cells, rest, synapse, delay_ms=[0.1, 0.26, 0.3], round_delays=True, name="excite"
    )
    network = description.network(graph.server)
    assert edges(network, "inhibit") == [(0, 2, -3)]
    assert edges(network, "excite", "delay_steps") == [(0, 1, 1), (1, 3, 3), (2, 0, 3)]


def test_rules(server):
    description = spiked.Description(seed=4)
    cells = description.population("cells", 30, PLAIN(x="i"))
    rules = {
        "total": wiring.Total(77),
        "inward": wiring.InDegree(29, no_self=True, distinct=True),
        "outward": wiring.OutDegree(3),
        "chance": wiring.Probability(0.5),
        "near": wiring.Probability("abs(x_pre - x_post) <= 1", no_self=True),
    }
    for name, rule in rules.items():
        description.projection(cells, cells, rule, synapses.Static(w="i - j"), name=name)
    network = description.network(server)
    assert len(edges(network, "total")) == 77
    assert edges(network, "inward") == [(i, j, i - j) for i in range(30) for j in range(30) if i != j]
    assert np.bincount(read(network, "outward.i")).tolist() == [3] * 30
    assert 390 < len(edges(network, "chance")) < 510
    assert np.abs(read(network, "near.w")).tolist() == [1] * 58


def test_spike_times_go_to_the_nearest_free_step_after_the_start(server):
    description = spiked.Description()
    sources = description.population("sources", 3, neurons.spike_times([[0.71, 0, 0.69], [], [0.3]]))
    spikes = description.network(server, first_step=100).step(20, spikes=True).spikes
    assert [spikes.steps_of(sources[k]).tolist() for k in range(3)] == [[100, 107, 108], [], [103]]


def test_a_population_of_another_description_is_refused(server):
    first, second = spiked.Description(), spiked.Description()
    stranger = first.population("cells", 2, PLAIN)
    cells = second.population("cells", 3, PLAIN)
    with pytest.raises(spiked.InvalidError, match="another description"):
        second.projection(stranger, cells, wiring.AllToAll(), synapses.Static)
    with pytest.raises(spiked.InvalidError, match="another description"):
        second.network(server).step(1, counts=stranger)


def test_a_description_is_saved_and_pickled_whole(server, tmp_path):
    description, path = spiked.Description(), tmp_path / "saved"
    description.population("sources", 5, neurons.PoissonSource(rate=[1, 2, 3, 4, 5000]))
    description.save(path)
    loaded = descriptions.load_description(path)
    assert loaded == description.message() == pickle.loads(pickle.dumps(description)).message()
    assert descriptions.upload_populations(server, loaded).network(loaded).step(100).spike_count > 20
    whole = path.read_bytes()
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(spiked.InvalidError, match="not a whole description"):
            descriptions.load_description(path)


def test_graphs_made_for_descriptions_do_not_pile_up(server):
    def network(size):
        description = spiked.Description()
        description.population("cells", size, PLAIN)
        return description.network(server)

    kept = network(100)
    for size in range(1, 20):
        network(size).delete()
    assert len(server.graphs()) <= 6
    assert network(100).graph == kept.graph


def test_a_mistake_in_a_statement_has_its_place(server):
    description = spiked.Description()
    description.population("cells", 1, PLAIN.changed(update="\n    v += 1\n    v *= tua\n"))
    with pytest.raises(spiked.InvalidError, match=r"cells.*update.*line 2, column 6.*tua"):
        description.network(server)


def test_an_expression_may_end_in_a_comment(server):
    description = spiked.Description()
    cells = description.population(
        "cells", 2, PLAIN.changed(threshold="v == 0  # at rest", refractory="0.4  # ms")
    )
    cells[1].set(v="1  # never fires")
    assert description.network(server).step(20, counts=True).counts.tolist() == [4, 0]


def test_stored_wiring_needs_a_graph_with_edges(server):
    description = spiked.Description()
    cells = description.population("cells", 2, PLAIN)
    description.projection(cells, cells, wiring.Stored(), synapses.Static)
    with pytest.raises(spiked.InvalidError, match="has no edges"):
        description.network(server)


MISTAKES = {
    "near: 'tau_m'": lambda d, a, b: neurons.LIFExp(taum=3),
    "no part 'treshold'": lambda d, a, b: PLAIN.changed(treshold="v > 1"),
    "c.tau_m must be at least": lambda d, a, b: d.population("c", 1, neurons.LIFExp(tau_m=0)),
    "needs one number or 2, not 3": lambda d, a, b: d.population("c", 2, PLAIN(x=[1, 2, 3])),
    "not finite at position 1": lambda d, a, b: a.set(I_e=5, v=[0, np.nan]),
    "not surely a whole number": lambda d, a, b: d.population("c", 1, PLAIN(x=Field(0.5, type="i32"))),
    "has a population or projection 'a'": lambda d, a, b: d.population("a", 1, PLAIN),
    "letters, digits and underscores": lambda d, a, b: d.population("L2/3", 1, PLAIN),
    "neurons must be a whole number": lambda d, a, b: d.population("c", 1e3, PLAIN),
    "no daemon takes": lambda d, a, b: d.population("c", 10**12, PLAIN),
    "model must be of type Neuron": lambda d, a, b: d.population("c", 1, synapses.Static),
    "none twice": lambda d, a, b: d.projection(a[[0, 0]], b, wiring.AllToAll(), synapses.Static),
    "ends of one size": lambda d, a, b: d.projection(a, b, wiring.OneToOne(), synapses.Static),
    "i holds 2": lambda d, a, b: d.projection(a, b, wiring.Edges([2], [0]), synapses.Static),
    r"shape \(2, 3\), not \(3, 2\)": lambda d, a, b: d.projection(
        a, b, wiring.AllToAll(), synapses.Static(w=np.ones((3, 2)))
    ),
    "ascending order": lambda d, a, b: d.projection(a, b, wiring.Stored(only=[3, 1]), synapses.Static),
    "cannot be negative": lambda d, a, b: d.projection(
        b, a, wiring.AllToAll(), synapses.Static(w=Normal(-5, 1))
    ),
    "no state 'g_in'; near": lambda d, a, b: d.projection(
        b, a, wiring.AllToAll(), synapses.Static, onto="g_in"
    ),
    "has no target": lambda d, a, b: d.projection(a, b, wiring.AllToAll(), synapses.Static),
    "sums into 'I_gap'": lambda d, a, b: d.projection(a, b, wiring.AllToAll(), synapses.GapJunction),
    "delay_ms has no effect": lambda d, a, b: d.projection(
        a, a, wiring.AllToAll(), synapses.GapJunction, delay_ms=1
    ),
    "onto has no effect": lambda d, a, b: d.projection(
        a, a, wiring.AllToAll(), Synapse(on_source="v_post += 1"), onto="v"
    ),
    "background_rate must be at least 0": lambda d, a, b: a.background(-1, 1),
    "reaches 30, above its w_max of 1": lambda d, a, b: d.projection(
        b, a, wiring.AllToAll(), synapses.STDP(w=30)
    ),
    "reaches -1, below its x of 0": lambda d, a, b: d.population("c", 2, PLAIN(v=Field([1, -1], low="x"))),
    "a reset but no threshold": lambda d, a, b: d.population("c", 1, PLAIN.changed(reset="v = 0")),
    "an sd of 0 or more": lambda d, a, b: Normal(0, -1),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_named_and_changes_nothing(cause):
    description = spiked.Description()
    a, b = (
        description.population("a", 2, neurons.LIFCond),
        description.population("b", 3, neurons.EventSource),
    )
    before = description.message()
    with pytest.raises(spiked.SpikedError, match=cause):
        MISTAKES[cause](description, a, b)
    assert description.message() == before


def test_a_value_with_a_unit_is_refused():
    millivolt, description = pytest.importorskip("brian2").mV, spiked.Description()
    with pytest.raises(spiked.InvalidError, match="plain numbers in mV"):
        description.population("cells", 1, neurons.LIFExp(v=-60 * millivolt))
    cells = description.population("cells", 1, neurons.LIFExp)
    with pytest.raises(spiked.InvalidError, match="plain numbers in ms"):
        description.projection(cells, cells, wiring.AllToAll(), synapses.Static, delay_ms=[[1]] * millivolt)
