"""A condition gives the bits of a network with the same model, state and changes."""

import numpy as np
import pytest

import spiked
from spiked import Change, Condition, ms
from spiked.descriptions import Normal, neurons, synapses, wiring
from spiked.v1 import job_pb2
from tests.general.test_variants import DRIVE, SIZE, WEIGHTS, upload
from tests.support.daemon import ROOT
from tests.support.docs import code_blocks

STEPS = 600
LIF = spiked.ExpLIF()


@pytest.fixture
def brain(server):
    return upload(server)


def trains(result):
    assert len(result.spikes) > 20
    return result.spikes.steps.tolist(), result.spikes.indices.tolist()


def drive(brain):
    return {"drive": spiked.Drive(brain.all, DRIVE), "noise": spiked.Poisson(brain.all[40:], 30)}


def batch(brain, model, *conditions, **keywords):
    keywords = {"inputs": drive(brain), "steps": STEPS, "spikes": True, **keywords}
    return brain.trials(model, conditions=conditions or None, **keywords)


def alone(brain, model, trial, state=(), changes=(), **keywords):
    with brain.network(model, seed=trial.seed, inputs=drive(brain)) as network:
        for name, chosen, values in state:
            network.set_state({name: values}, neurons=chosen)
        return network.step(STEPS, changes=changes, spikes=True, **keywords)


def test_parameters_of_the_built_in_model(brain):
    sets = [{"threshold": -47}, {}, {"tau_m_ms": 10, "delay_ms": 0.5}, {"threshold": -47}]
    result = batch(brain, LIF, *(Condition(parameters=own) for own in sets), trials=3)
    assert len(result.recipe.other_models) == 2 and result.recipe.model.HasField("exp_lif")
    for trial in result:
        assert trains(trial) == trains(alone(brain, spiked.ExpLIF(**sets[trial.condition]), trial))


def test_parameters_and_gains_for_some_neurons_equal_a_variant(brain):
    a, b, c = (brain.select(type=kind) for kind in "abc")
    base = spiked.Variant(brain)
    base.gain(1.1, sources=a)
    base.conductances(b)
    conditions = [
        Condition(),
        Condition(parameters={"threshold": {b: np.linspace(-50, -46, 20)}, "rest": {b: -54}}),
        Condition(gains={(a, b): 1.05, (None, c): 0.5}, parameters={"noise_mv": 0.3}),
        Condition(gains={(brain.select(type="a"), b): 2}, parameters={"adaptation_jump": {a: 2}}),
    ]
    variants = [base.copy() for _ in conditions]
    for variant in variants:
        variant.noise(sd_mv=0)  # which is drawn before the Poisson input
    variants[1].set(b, threshold=np.linspace(-50, -46, 20), rest=-54)
    variants[2].gain(1.05, a, b)
    variants[2].gain(0.5, targets=c)
    variants[2].noise(sd_mv=0.3)
    variants[3].gain(2, a, b)
    variants[3].adapt(a, jump_mv=2)
    result = batch(brain, base, *conditions, seeds=[5] * 4)
    assert not result.recipe.other_models
    assert len({str(trains(trial)) for trial in result}) == 4
    for trial in result:
        assert trains(trial) == trains(alone(brain, variants[trial.condition], trial))


def test_conditions_may_have_models_of_their_own(brain):
    adapting = spiked.Variant(brain)
    adapting.adapt(jump_mv=3)
    slower = spiked.Variant(brain, spiked.ExpLIF(delay_ms=3, threshold=-46))
    slower.adapt(jump_mv=3)
    conditions = [
        Condition(model=adapting),
        Condition(),
        Condition(model=adapting, parameters={"delay_ms": 3, "threshold": -46}),
    ]
    result = batch(brain, LIF, *conditions, traces=brain.all[:2])
    for trial, model in zip(result, (adapting, LIF, slower), strict=True):
        expected = alone(brain, model, trial, traces=brain.all[:2])
        assert trains(trial) == trains(expected)
        assert trial.traces.variable == expected.traces.variable
        np.testing.assert_equal(trial.traces.values, expected.traces.values)


def test_first_state_for_all_trials_and_for_one(brain):
    some, potentials = brain.all[30:20:-1], np.linspace(-50, -44, 10)
    conditions = [Condition(), Condition(state={"v": {some: potentials}, "g": np.arange(SIZE) / 4})]
    result = batch(brain, LIF, *conditions, state={"membrane": -48}, trials=2)
    common = [("u", None, 4)]
    own = [*common, ("u", some, potentials + 52), ("g", None, np.arange(SIZE) / 4)]
    for trial in result:
        assert trains(trial) == trains(alone(brain, LIF, trial, own if trial.condition else common))


def test_the_tick_model_takes_gains_by_pathway_and_by_edge(brain):
    a, b = brain.select(type="a"), brain.select(type="b")
    sources, targets = np.nonzero(WEIGHTS)
    edges = np.flatnonzero((sources < 20) & (targets >= 20) & (targets < 40))
    conditions = [Condition(gains={(a, b): 8}), Condition(gains=(edges, 8)), Condition()]
    model = spiked.Tick(kicks=20)
    by_pathway, by_edge, plain = brain.trials(
        model, conditions=conditions, steps=300, seeds=[1] * 3, spikes=True
    )
    expected = brain.network(model, seed=1, gains=(edges, 8)).step(300, spikes=True)
    assert trains(by_pathway) == trains(by_edge) == trains(expected) != trains(plain)


def circuit(tau_m=10, w=40, delay_ms=1.0, second_current=400):
    description = spiked.Description(seed=3)
    first = description.population("first", 30, neurons.LIFExp(I_e=Normal(420, 20), tau_m=tau_m))
    second = description.population("second", 20, neurons.LIFExp(I_e=400, tau_m=tau_m))
    second[:5].set(I_e=second_current)
    description.projection(
        first, second, wiring.AllToAll(), synapses.Static(w=w), delay_ms=delay_ms, name="p"
    )
    return description


def test_any_field_of_a_description(server):
    description, weights = circuit(), np.random.default_rng(0).uniform(-50, 90, (30, 20))
    second = description.populations["second"]
    cases = [
        ({"tau_m": 12}, circuit(tau_m=12)),
        ({"p.w": weights.ravel()}, circuit(w=weights)),
        ({"p.delay_ms": 4.5}, circuit(delay_ms=4.5)),
        ({"I_e": {second[:5]: 600}}, circuit(second_current=600)),
        ({"first.tau_m": np.full(30, 12), "tau_m": {second: 12}}, circuit(tau_m=12)),
        ({}, circuit()),
    ]
    conditions = [Condition(parameters=own) for own, _ in cases]
    for trial in description.trials(server, conditions=conditions, steps=STEPS, spikes=True, trials=2):
        expected = cases[trial.condition][1].network(server, seed=trial.seed).step(STEPS, spikes=True)
        assert trains(trial) == trains(expected)


def test_state_that_is_set_for_some_leaves_the_others_their_draws(server):
    description = spiked.Description()
    cells = description.population("cells", 10, neurons.LIFExp(v=Normal(-65, 2)))
    conditions = [Condition(), Condition(state={"v": {cells[3:5]: -60}})]
    result = description.trials(server, conditions=conditions, steps=1, seeds=[7, 7], traces=cells)
    plain, changed = (trial.traces.values[0] for trial in result)
    assert np.flatnonzero(plain != changed).tolist() == [3, 4]
    assert changed[3] == changed[4] == pytest.approx(-60, abs=0.2)


@pytest.mark.parametrize("seed", range(6))
def test_inputs_that_start_stop_and_vary(brain, seed):
    random = np.random.default_rng(seed)

    def changes(name):
        first, *rest = np.sort(random.integers(0, STEPS + 50, 6)) * (random.random() < 0.8)
        kind = [spiked.Poisson, spiked.Drive][random.integers(2)]
        made = [Change(name, kind(brain.all[20:40], 80), at=first, expires_after=random.integers(90))]
        made += [Change(name, random.uniform(0, 90, 20), at=at) for at in rest[:-1]]
        pulse = spiked.Pulse(brain.all[25:], 30, period=ms(7), on_steps=ms(2))
        return [*made, Change(name, [None, pulse][random.integers(2)], at=rest[-1])]

    model = spiked.Variant(brain)
    if seed % 2:
        model.adapt(jump_mv=1)
    common, own = changes("common"), [changes("own"), [], [Change("drive", DRIVE[::-1], at=ms(30))], []]
    for trial in batch(brain, model, *(Condition(changes=each) for each in own), changes=common, trials=2):
        expected = alone(brain, model, trial, changes=common + own[trial.condition], counts=True)
        assert trains(trial) == trains(expected)
        np.testing.assert_equal(trial.counts, expected.counts)


def test_rewards_land_in_a_trial(brain):
    model = spiked.Variant(brain)
    model.learn("taste", sources=brain.select(type="a"), rate=0.5, tau_ms=50, most=9)
    rewards = [
        spiked.Reward(1),
        spiked.Reward(5, at=200),
        spiked.Reward(3, at=200),
        spiked.Reward(9, at=ms(40)),
    ]
    plain, rewarded = batch(brain, model, Condition(), Condition(changes=rewards), seeds=[2, 2])
    assert trains(plain) != trains(rewarded) == trains(alone(brain, model, rewarded, changes=rewards))


def test_traces_and_bins(server, brain, tmp_path):
    traced, counted, groups = brain.all[[7, 2, 7]], brain.all[[3, 1, 3, 50]], [brain.all[:20], brain.all[10:]]
    asked = {"traces": traced, "trace_every": ms(0.7), "trace_variable": "g"}
    result = batch(brain, LIF, trials=3, counts=counted, groups=groups, bins=ms(10), **asked)
    total = np.zeros((6, SIZE), int)
    for trial in result:
        expected = alone(brain, LIF, trial, **asked)
        np.testing.assert_equal(vars(trial.traces) | {"graph": 0}, vars(expected.traces) | {"graph": 0})
        counts = np.zeros((6, SIZE), int)
        np.add.at(counts, (expected.spikes.steps // 100, expected.spikes.indices), 1)
        np.testing.assert_equal(trial.binned.counts, counts[:, counted.indices])
        total += counts
    binned = result.binned()
    np.testing.assert_allclose(binned.seconds, np.arange(6) / 100)
    np.testing.assert_allclose(binned.rates_hz, total[:, counted.indices] / 0.03)
    means = np.c_[total[:, :20].mean(axis=1), total[:, 10:].mean(axis=1)]
    np.testing.assert_allclose(binned.group_rates_hz, means / 0.03)
    every = batch(brain, LIF, trials=3, bins=100, spikes=False)
    np.testing.assert_equal(every.binned().counts, total)
    assert not every[0]._message.HasField("spikes")

    result.save(tmp_path / "result")
    again = spiked.rerun(spiked.load_result(tmp_path / "result"), server)
    np.testing.assert_equal(again.binned().groups, binned.groups)
    data = pytest.importorskip("spiked.export").to_xarray(again)
    np.testing.assert_equal(data["g"][2].values, result[2].traces.values)
    np.testing.assert_allclose(data["binned_hz"].mean("trial"), binned.rates_hz)


def test_a_job_with_many_setups_goes_on_after_a_crash(start_daemon, tmp_path):
    daemon = start_daemon(state=tmp_path / "state")
    brain = upload(daemon.connect())
    conditions = [
        Condition(gains={(brain.all[:9], None): 1 + k / 50}, changes=[Change("drive", 9, at=500 + k)])
        for k in range(40)
    ]
    keywords = {"conditions": conditions, "inputs": drive(brain), "steps": 1000, "trials": 2, "bins": 250}
    job = brain.start_trials(LIF, name="long", **keywords)
    next(iter(job))
    daemon.kill()
    daemon.start()
    expected = brain.trials(LIF, **keywords)
    np.testing.assert_equal(*([trial.binned.counts for trial in each] for each in (job.wait(), expected)))


MISTAKES = {
    "a parameter 'treshold'.*threshold": lambda g: Condition(parameters={"treshold": {g.all[:2]: -47}}),
    "one dt_ms": lambda g: Condition(parameters={"dt_ms": 1}),
    "one dt_ms, that of its model: 0.1, not 1": lambda g: Condition(model=spiked.Tick()),
    "tau_m_ms must be at least": lambda g: Condition(parameters={"tau_m_ms": {g.all[:2]: 0}}),
    "one number or one for each": lambda g: Condition(parameters={"threshold": {g.all[:2]: [1, 2, 3]}}),
    "listed twice": lambda g: Condition(state={"v": {g.all[[1, 1]]: [1, 2]}}),
    "no state 'w'": lambda g: Condition(state={"w": 1}),
    "condition 1: u needs one value or 60, not 3": lambda g: Condition(state={"u": [1, 2, 3]}),
    r"condition 1: u\[0\]": lambda g: Condition(state={"u": np.nan}),
    "finite and at least 0": lambda g: Condition(gains={(None, None): -1}),
    "a pair of sources and targets": lambda g: Condition(gains={g.all: 2}),
    "condition 1: there is no input named 'x'": lambda g: Condition(changes=[Change("x", 1)]),
    "two inputs are named 'drive'": lambda g: Condition(inputs=drive(g), changes=[Change("drive", 1)]),
    "not a whole number of steps": lambda g: Condition(changes=[Change("drive", 1, at=ms(0.15))]),
    "has 60 neurons, but values of shape": lambda g: Condition(changes=[Change("drive", np.ones((60, 2)))]),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_named_and_leaves_no_job(server, brain, cause):
    with pytest.raises(spiked.SpikedError, match=cause):
        batch(brain, LIF, Condition(), MISTAKES[cause](brain))
    assert not server.jobs()


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"tau_m": -1}, "first.tau_m must be at least"),
        ({"tau": 1}, "no field 'tau'"),
        ({"I_e": np.ones(30)}, "needs its population's name"),
        ({"first.I_e": {"second": 1}}, "neuron 30 has no field 'first.I_e'"),
        ({"p.w": {"first": 1}}, "not a field of neurons"),
        ({"p.w": [1, 2]}, "condition 1: p.w needs one value or 600, not 2"),
        ({"p.delay_ms": 7000}, "condition 1: .*over the limit"),
    ],
)
def test_a_mistake_in_a_description_s_values(server, parameters, cause):
    with pytest.raises(spiked.SpikedError, match=cause):
        circuit().trials(
            server, conditions=[Condition(), Condition(parameters=parameters)], steps=5, trials=4
        )


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"bins": 7}, "not a whole number of bins of 7"),
        ({"bins": 10, "counts": False}, "need neurons or groups"),
        ({"bins": 1, "steps": 2**20}, "the limit is 16777216 values"),
        ({"bins": 10, "counts": [1] * 257}, "counted 257 times"),
        ({"traces": True, "steps": 2**40}, "the limit is 16777216 values"),
    ],
)
def test_outputs_past_their_limits_are_refused(brain, keywords, cause):
    with pytest.raises(spiked.SpikedError, match=cause):
        batch(brain, LIF, spikes=False, **keywords)


def test_a_short_request_cannot_ask_for_endless_checking(server, brain):
    request = job_pb2.StartJob(graph={"id": brain.id}, model={"exp_lif": {}}, steps=1)
    with pytest.raises(spiked.InvalidError, match="names model 1, but the job has 0"):
        server.call(start_job={**{f.name: v for f, v in request.ListFields()}, "conditions": [{"model": 1}]})
    many = job_pb2.StartJob(changes=[{"reward": 1}] * 3000, conditions=[{"changes": [{"reward": 1}]}] * 3000)
    many.MergeFrom(request)
    with pytest.raises(spiked.LimitError, match="changes in all"):
        server.call(start_job=many)
    request.inputs.add(name="large", silence={}).neurons.indices.MergeFrom(
        spiked._arrays.pack(np.zeros(2**20, np.uint32))
    )
    request.other_models.extend([request.model] * 3000)
    with pytest.raises(spiked.LimitError, match="several jobs"):
        server.call(start_job=request)


def test_a_rerun_refuses_a_graph_on_which_the_model_would_mean_something_else(server, brain):
    pytest.importorskip("pandas")
    by_neuron, by_edge, control = spiked.Variant(brain), spiked.Variant(brain), spiked.shuffled(brain, 1)
    by_neuron.gain(2, sources=brain.all[:9])
    by_edge.conductances()
    again = spiked.Variant(control)
    again.gain(2, sources=control.all[:9])
    assert trains(spiked.rerun(batch(brain, by_neuron), control)[0]) == trains(batch(control, again)[0])
    with pytest.raises(spiked.InvalidError, match="picks out edges"):
        spiked.rerun(batch(brain, by_edge), control)
    reordered = server.upload(None, *brain.wiring(), ids=brain.ids[::-1])
    with pytest.raises(spiked.InvalidError, match="described on the neurons"):
        spiked.rerun(batch(brain, by_neuron), reordered)


def test_the_manual(server):
    brain = server.upload(None, [0, 1, 1], [1], [200])
    names = {"spiked": spiked, "brain": brain, "sugar": brain.all[:1], "motor": brain.all[1:]}
    for block in code_blocks(ROOT / "docs/conditions.md"):
        exec(compile(block, "conditions.md", "exec"), names)
    rates = names["result"].binned(1).rates_hz
    assert rates[0] < rates[-1]
