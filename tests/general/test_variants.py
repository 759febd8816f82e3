"""Each change to the fly's model does what docs/variants.md says, and leaves the rest alone."""

import numpy as np
import pytest

import spiked
from tests.support.daemon import ROOT
from tests.support.docs import code_blocks

SIZE, STEPS = 60, 1500
RANDOM = np.random.default_rng(8)
WEIGHTS = RANDOM.integers(-25, 45, (SIZE, SIZE)) * (RANDOM.random((SIZE, SIZE)) < 0.25)
DRIVE = np.r_[RANDOM.uniform(12, 40, 20), np.zeros(SIZE - 20)]
KINDS = np.array(list("abc")).repeat(20)


def upload(server, weights=WEIGHTS):
    sources, targets = np.nonzero(weights)
    indptr = np.searchsorted(sources, np.arange(SIZE + 1))
    return server.upload(None, indptr, targets, weights[sources, targets], annotations={"type": KINDS})


@pytest.fixture
def brain(server):
    return upload(server)


def run(brain, model, steps=STEPS, **inputs):
    with brain.network(model, inputs={"drive": spiked.Drive(brain.all, DRIVE), **inputs}) as network:
        return network.step(steps, spikes=True, traces=brain.all)


def trains(result):
    return result.spikes.steps.tolist(), result.spikes.indices.tolist()


def test_without_a_change_of_its_own_it_is_the_built_in_model(brain):
    variant = spiked.Variant(brain)
    assert brain.network(variant).model == spiked.ExpLIF()
    for kind in "abc":
        variant.set(brain.select(type=kind), threshold=-46)
    assert brain.network(variant).model == spiked.ExpLIF(threshold=-46)


def test_changes_of_no_size_leave_every_spike(brain):
    variant = spiked.Variant(brain)
    variant.gain(1, brain.select(type="a"))
    variant.noise(sd_mv=0)
    variant.background(rate_hz=0, weight_mv=3)
    variant.adapt(jump_mv=0)
    variant.conductances(excitatory_mv=1e15, inhibitory_mv=-1e15)
    variant.gap_junctions(brain.all[:5], brain.all[5:10], strength=0)
    variant.learn("pathway", brain.select(type="a"), brain.select(type="b"))
    expected = run(brain, spiked.ExpLIF())
    assert (expected.spikes.indices >= 20).sum() > 100
    assert trains(run(brain, variant)) == trains(expected)


def test_overlapping_gains_multiply_and_a_copy_is_apart(server, brain):
    variant, scaled = spiked.Variant(brain), WEIGHTS.copy()
    variant.gain(2, sources=brain.select(type="a"))
    variant.gain(3, sources=brain.all[10:30], targets=brain.select(type="c"))
    variant.copy().gain(0)
    scaled[:20] *= 2
    scaled[10:30, 40:] *= 3
    assert trains(run(brain, variant)) == trains(run(upload(server, scaled), spiked.ExpLIF()))


def test_a_changed_model_agrees_with_the_same_change_in_brian2(server):
    """The two integrate differently, so the wiring has no loops, in which that would grow."""
    brian = pytest.importorskip("brian2")
    forward = WEIGHTS * (np.arange(SIZE)[:, None] < np.r_[[0] * 20, [20] * 30, [50] * 10])
    forward[20:40] = 0
    brain = upload(server, forward)
    a, b, c = (brain.select(type=kind) for kind in "abc")
    variant = spiked.Variant(brain)
    variant.set(b, threshold=-47, tau_m_ms=np.linspace(10, 25, 20))
    variant.gain(1.05, a, b)
    variant.adapt(a, jump_mv=1.5, tau_ms=80)
    variant.conductances(b, excitatory_mv=-10, inhibitory_mv=-65)
    variant.graded(c[:10], from_mv=-53, to_mv=-40, most_hz=80)
    variant.gap_junctions(c[:5], c[10:15], strength=0.7)
    ours = run(brain, variant, 750)

    equations = """
        dv/dt = (-52 - v + synaptic + drive - fatigue + coupled) / tau / ms : 1 (unless refractory)
        synaptic = up * (1 - opens * (v + 52) / 42) + down * (1 + opens * (v + 52) / 13) : 1
        dup/dt = -up / (5 * ms) : 1 (unless refractory)
        ddown/dt = -down / (5 * ms) : 1 (unless refractory)
        dfatigue/dt = -fatigue / (80 * ms) : 1
        coupled : 1
        before : 1
    """ + "\n".join(f"{name} : 1 (constant)" for name in ("drive", "tau", "opens", "jump", "limit"))
    cells = brian.NeuronGroup(
        SIZE,
        equations,
        threshold="v > limit",
        reset="v = -52; up = 0; down = 0; fatigue += jump",
        refractory=2.2 * brian.ms,
        method="rk2",
    )
    cells.run_regularly("before = v", when="start")
    cells.set_states({"v": -52, "drive": DRIVE, "tau": 20, "limit": -45})
    cells.jump[:20], cells.opens[20:40], cells.tau[20:40] = 1.5, 1, np.linspace(10, 25, 20)
    cells.limit[20:40], cells.limit[40:50] = -47, 1e9
    weights = forward * 0.275
    weights[:20, 20:40] *= 1.05
    add = "up_post += {0} * clip(w, 0, inf); down_post += {0} * clip(w, -inf, 0)"
    spiking = brian.Synapses(cells, cells, "w : 1", on_pre=add.format(1), delay=1.8 * brian.ms)
    graded = brian.Synapses(cells, cells, "w : 1")
    graded.run_regularly(add.format("0.008 * clip((before_pre + 53) / 13, 0, 1)"), when="synapses")
    for synapses, chosen in ((spiking, weights), (graded, weights * (np.arange(SIZE) // 10 == 4)[:, None])):
        i, j = np.nonzero(chosen)
        synapses.connect(i=i, j=j)
        synapses.w = chosen[i, j]
    junctions = brian.Synapses(cells, cells, "coupled_post = 0.7 * (v_pre - v_post) : 1 (summed)")
    junctions.connect(i=np.r_[40:45, 50:55], j=np.r_[50:55, 40:45])
    spikes, traces = brian.SpikeMonitor(cells), brian.StateMonitor(cells, "v", True, when="end")
    brian.prefs.codegen.target = "numpy"
    brian.Network(cells, spiking, graded, junctions, spikes, traces).run(75 * brian.ms)

    counts = np.bincount(ours.spikes.indices, minlength=SIZE)
    assert counts[20:40].sum() > 20 and counts[50:].sum() > 3 and not counts[40:50].any()
    mine, theirs = ours.spikes.steps, np.rint(spikes.t / (0.1 * brian.ms))
    lags = np.where(ours.spikes.indices[:, None] == spikes.i[:], np.abs(mine[:, None] - theirs), np.inf)
    assert lags.min(axis=1)[mine < 740].max() <= 4 and lags.min(axis=0)[theirs < 740].max() <= 4
    assert np.ptp(traces.v[40:50]) > 10
    assert np.abs(ours.traces.values[:, 40:50] - traces.v[40:50].T).max() < 0.1


def test_noise_and_backgrounds_have_their_sizes(server):
    brain = server.upload(None, np.zeros(601, int), [], [])
    variant = spiked.Variant(brain, spiked.ExpLIF(threshold=1e6))
    variant.noise(brain.all[:300], sd_mv=2)
    variant.background(brain.all[300:590], rate_hz=2000, weight_mv=0.3)
    variant.background(brain.all[300:590], rate_hz=500, weight_mv=-0.2)
    v = brain.network(variant).step(3000, traces=brain.all).traces.values[1500:] + 52
    assert v[:, :300].std() == pytest.approx(2, rel=0.05)
    assert v[:, 300:590].mean() == pytest.approx((600 - 100) * 0.02, rel=0.02)
    assert not v[:, 590:].any()


def test_a_silenced_graded_neuron_reaches_no_one(server):
    brain = server.upload(None, [0, 1, 1], [1], [10])
    variant = spiked.Variant(brain)
    variant.graded([0])

    def settled(**inputs):
        network = brain.network(variant, inputs={"drive": spiked.Drive([0], 10), **inputs})
        return network.step(3000, traces=[1]).traces.values[-1, 0] + 52

    assert settled() == pytest.approx(50 * 10 * 0.275 * 0.005, rel=0.02)
    assert settled(quiet=spiked.Silence([0])) == 0


def test_each_pathway_learns_from_its_own_reward(brain):
    variant = spiked.Variant(brain)
    for kind in "bc":
        variant.learn(kind, brain.select(type="a"), brain.select(type=kind))
    network = brain.network(variant, inputs={"drive": spiked.Drive(brain.all, DRIVE)})

    def moved():
        network.step(10)
        return [bool((factors != 1).any()) for factors in network.state("b.w", "c.w").values()]

    network.step(STEPS)
    assert moved() == [False, False]
    network.set_state({"b.reward": 1.0})
    assert moved() == [True, False]
    network.change(reward=1.0)
    assert moved() == [True, True]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda v: v.set([1], rest=-50, treshold=-40), "no parameter 'treshold'.*threshold"),
        (lambda v: v.set([1, 2], rest=[-50, -51, -52]), "one number or 2"),
        (lambda v: v.set([1, 1], rest=[-50, -51]), "twice"),
        (lambda v: v.set([1], rest=-50, tau_m_ms=0), "tau_m_ms must be at least"),
        (lambda v: v.set([1], refractory_ms=0.25), "whole number of steps"),
        (lambda v: v.noise(v.graph.all[:0], sd_mv=1), "empty"),
        (lambda v: v.gain(-1), "at least 0"),
        (lambda v: v.graded([1], to_mv=-60), "above from_mv"),
        (lambda v: v.gap_junctions([1, 2], [3], strength=1), "one for each pair"),
        (lambda v: v.learn("edges"), "taken"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(brain, change, cause):
    variant = spiked.Variant(brain)
    with pytest.raises(spiked.InvalidError, match=cause):
        change(variant)
    assert brain.network(variant).model == spiked.ExpLIF()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda v: (v.conductances([1]), v.set([1], rest=-75)), "between its inhibitory_mv"),
        (lambda v: v.gap_junctions([1, 1], [2, 3], strength=60), "neuron 1 add up to 120"),
        (lambda v: (v.learn("one"), v.learn("two", [0])), "also 'one'"),
        (lambda v: (v.learn("one"), v.graded([0])), "also 'graded'"),
    ],
)
def test_changes_that_conflict_are_refused(brain, change, cause):
    variant = spiked.Variant(brain)
    change(variant)
    with pytest.raises(spiked.InvalidError, match=cause):
        brain.network(variant)


def test_it_is_refused_on_other_wiring(server, brain):
    with pytest.raises(spiked.InvalidError, match="made for graph"):
        upload(server, WEIGHTS.T).network(spiked.Variant(brain))


def test_the_manual(server):
    brain = server.upload(None, [0, 1, 1], [1], [200], annotations={"super_class": ["sensory", "motor"]})
    names = {"spiked": spiked, "brain": brain, "sugar": brain.all[:1]}
    for block in code_blocks(ROOT / "docs/variants.md"):
        exec(compile(block, "variants.md", "exec"), names)
    assert names["result"].rates().iloc[1] > 0 and names["factors"][0] != 1
