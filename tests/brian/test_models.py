"""Every feature gives what Brian2's NumPy target gives."""

import brian2 as b
import numpy as np
import pytest
from brian2 import Hz, ms


def tickers(size, **options):
    """Neurons that each fire at a rate of their own."""
    group = b.NeuronGroup(size, "v : 1\nx : 1", threshold="v > 1", reset="v = 0", **options)
    group.run_regularly("v += 0.031 + 0.0173 * i")
    return group


def test_refractory_neurons_with_delays_and_plasticity(same_as_numpy):
    def script():
        cells = b.NeuronGroup(
            30,
            "dv/dt = (drive - v) / (5 * ms) : 1 (unless refractory)\ndrive : 1\npause : second",
            "euler",
            threshold="v > 1",
            reset="v = 0",
            refractory="pause",
        )
        cells.drive, cells.pause = "1.1 + rand()", "(1 + 2 * rand()) * ms"
        fixed = b.Synapses(cells[:20], cells[5:], "w : 1", on_pre="v -= w")
        fixed.connect(p=0.3)
        fixed.w, fixed.delay = "0.05 * rand()", "4 * ms * rand()"
        plastic = b.Synapses(
            cells[20:],
            cells,
            "w : 1\ndtag/dt = -tag / (4 * ms) : 1 (event-driven)",
            on_pre="v += w; tag += 0.01",
            on_post="w = clip(w + tag, 0, 0.08)",
        )
        plastic.connect("i != j")
        plastic.pre.delay, plastic.post.delay = "j * 0.1 * ms", "i * 0.2 * ms"
        spikes, rate = b.SpikeMonitor(cells[3:25], "drive"), b.PopulationRateMonitor(cells[10:])
        weights = b.StateMonitor(plastic, ["w", "v_pre"], [3, 200, 3], when="end", dt=0.7 * ms)
        b.Network(cells, fixed, plastic, spikes, rate, weights).run(30 * ms)
        return spikes.i, spikes.t, spikes.drive, spikes.count, rate.rate, rate.t, weights.w, weights.v_pre

    same_as_numpy(script)


@pytest.mark.parametrize(("targets", "rtol"), [(1, 0), (2000, 1e-15)])
def test_few_weights_add_up_to_the_bit_and_many_nearly(same_as_numpy, targets, rtol):
    def script():
        sources = b.NeuronGroup(10, "", threshold="t < dt / 2", reset="")
        cells = b.NeuronGroup(targets, "v : 1")
        joins = b.Synapses(sources, cells, on_pre="v += 0.1", delay=0.2 * ms)
        joins.connect()
        network = b.Network(sources, cells, joins)
        for _ in range(2):
            network.run(0.2 * ms)
        return [cells.v]

    same_as_numpy(script, rtol)


def test_types_operators_and_names_that_descriptions_reserve(same_as_numpy):
    def script():
        names = "step : integer\nedge : boolean\ntrue : 1\ninput_drive : 1\nwhole : 1 (shared)"
        cells = b.NeuronGroup(7, names)
        code = """whole += 0.5
            step += (i - 3) // 2 + i % -3 - int(whole) + 2 ** i
            edge = not edge or (i > 2 and whole < 1)
            part = -(i + 1) ** -1.5 + (-2.0) ** 2 - 2 ** -whole
            part *= sign(3 - i) - (1 - i)
            true = true / (2 * 3) + part * int(edge) + floor(-whole) + exprel(-1.0 * i)
            input_drive += timestep(t, dt) + t_in_timesteps + N + abs(step) % 2.5"""
        cells.run_regularly(code)
        b.Network(cells).run(0.7 * ms)
        return cells.step, cells.edge, cells.true, cells.input_drive, cells.whole

    same_as_numpy(script)


def test_summed_and_linked_variables_and_synapses_onto_synapses(same_as_numpy):
    def script():
        cells = b.NeuronGroup(6, "dv/dt = (gap + other - v) / ms : 1\ngap : 1\nother : 1 (linked)", "euler")
        middle = cells[2:5]
        cells.v, cells.other = "i", b.linked_var(cells, "v", index=[5, 0, 0, 1, 2, 3])
        model = "dg/dt = (boost + v_pre - g) / ms : 1 (clock-driven)\nboost : 1\ncount : 1\n"
        gaps = b.Synapses(cells, middle, model + "gap_post = g * (v_pre - v_post) / 99 : 1 (summed)")
        gaps.connect()
        cells.gap = 0.25  # outside the subgroup it stays
        sources = tickers(3)
        onto = b.Synapses(sources, gaps, "boost_post = v_pre : 1 (summed)", on_pre="count_post += 1 + i")
        onto.connect(i=[0, 1, 2, 2], j=[4, 4, 4, 17])
        b.Network(cells, gaps, sources, onto).run(5 * ms)
        return cells.v, cells.gap, gaps.g, gaps.count

    same_as_numpy(script)


def test_clocks_that_do_not_divide_each_other(same_as_numpy):
    def script():
        slow, fast = tickers(4, dt=0.25 * ms), tickers(3)
        joins = b.Synapses(slow, fast, "seen : second", on_pre="x += 1; seen += t", dt=0.3 * ms)
        joins.connect()
        joins.delay = "(i + j) * 0.4 * ms"
        trace, spikes = b.StateMonitor(fast, "x", True, dt=0.15 * ms), b.SpikeMonitor(slow)
        network = b.Network(slow, fast, joins, trace, spikes)
        for length in (4.05, 0.02, 3.1, 6):
            network.run(length * ms)
        return trace.x, trace.t, spikes.t, joins.seen, [network.t_, slow.t_[:], fast.t_[:]]

    same_as_numpy(script)


@pytest.mark.parametrize(
    "schedule", ["start groups thresholds synapses resets end", "end resets synapses thresholds groups start"]
)
def test_custom_events_in_any_schedule(same_as_numpy, schedule):
    def script():
        cells = tickers(5, events={"half": "v > 0.5 and x < t / ms"})
        cells.run_on_event("half", "x += 1")
        cells.set_event_schedule("half", "after_groups")
        sink = b.NeuronGroup(2, "got : 1")
        pathways = {"pre": "got += t / ms", "late": "got -= 0.1 * i"}
        joins = b.Synapses(cells, sink, on_pre=pathways, on_event={"pre": "spike", "late": "half"})
        joins.connect()
        joins.late.delay = "j * 0.6 * ms"
        halves, spikes = b.EventMonitor(cells[1:], "half", "v"), b.SpikeMonitor(cells, when="start")
        rate = b.PopulationRateMonitor(cells)
        network = b.Network(cells, sink, joins, halves, spikes, rate)
        network.schedule = schedule.split()
        for _ in range(3):
            network.run(1.7 * ms)
        return sink.got, cells.x, halves.i, halves.t, halves.v, spikes.t, rate.rate

    same_as_numpy(script)


def test_timed_arrays_generators_and_small_subgroups(same_as_numpy):
    def script():
        ramp = b.TimedArray([1, 4, 2], dt=0.3 * ms)
        rows = b.TimedArray(np.arange(200).reshape(5, 40), dt=0.2 * ms)
        cells = b.NeuronGroup(40, "x : 1\ny : 1", namespace={"ramp": ramp, "rows": rows})
        cells.run_regularly("x += ramp(t) * rows(t - 0.1 * ms, i)")
        parts = [cells[k : k + 2] for k in (3, 4, 30, 0)] + [cells[10:]]
        for k, part in enumerate(parts):
            part.run_regularly("y = 2 * y + 1" if k < 3 else "y += i + N", order=k)
        beats = b.SpikeGeneratorGroup(3, [2, 0, 2, 2], [0, 0.1, 0.4, 0.5] * ms, period=0.7 * ms)
        spikes = b.SpikeMonitor(beats)
        network = b.Network(cells, *parts, beats, spikes)
        network.run(1.2 * ms)
        ramp.values[2] = 9
        network.run(0.8 * ms)
        beats.set_spikes([1, 0, 1], [1, 2.2, 2.4] * ms)
        network.run(1 * ms)
        return cells.x, np.log1p(cells.y[:]), spikes.i, spikes.t

    same_as_numpy(script)


@pytest.mark.skipif(not hasattr(b, "EventClock"), reason="needs Brian2 2.10")
def test_clocks_that_list_their_times(same_as_numpy):
    def script():
        cells, seen = tickers(3), []
        cells[1:].run_at("x += v + t / ms", [0.3, 0.45, 1.2, 9] * ms)
        look = b.NetworkOperation(
            lambda t: seen.append([t / ms, *cells.x]), clock=b.EventClock([0.4, 1.25] * ms)
        )
        network = b.Network(cells, look)
        network.run(0.5 * ms)
        network.run(1 * ms)
        return cells.x, cells.v, seen

    same_as_numpy(script)


def test_more_samples_and_events_than_one_call_brings(same_as_numpy):
    def script():
        cells = b.NeuronGroup(5000, "v : 1\nbig : integer", threshold="v > i % 3", dtype={"big": np.int64})
        cells.run_regularly("v += 1; big += 1")
        cells.big = 2**60
        wide, exact = b.StateMonitor(cells, "v", True, dt=2 * ms), b.StateMonitor(cells, "big", [7], dt=ms)
        events = b.SpikeMonitor(cells, "v")
        b.Network(cells, wide, exact, events).run(8 * ms)
        return wide.v, exact.big - 2**60, events.i, events.v

    same_as_numpy(script)


SLOPE = 3 * Hz


def softplus(x):
    return np.log1p(np.exp(x))


@b.check_units(x=1, result=Hz)
def transfer(x):
    """A plain formula."""
    above = np.maximum(x - 1, 0)
    return SLOPE * (softplus(x) + above**2 * ((x < 3) | (x > 3.5)))


@b.check_units(x=1, result=1)
def nothing(x):
    return x - x


def test_a_python_function_that_is_a_formula(same_as_numpy):
    def script():
        cells = b.NeuronGroup(5, "r : Hz")
        cells.run_regularly("r += transfer(1.0 * i) + nothing(rand()) * Hz")
        globals().update(SLOPE=3 * Hz)
        b.Network(cells, b.NetworkOperation(lambda: globals().update(SLOPE=2 * SLOPE))).run(0.3 * ms)
        return [cells.r]

    same_as_numpy(script)


def test_draws_have_their_distributions(device):
    b.seed(1)
    cells = b.NeuronGroup(4000, "dx/dt = xi / ms**0.5 : 1\nfew : 1\nmany : 1\nsome : 1", "euler")
    cells.run_regularly("some += poisson(0.3)")
    inputs = [b.PoissonInput(cells[k : k + 100], "few", 2, (k + 100) * Hz, 1) for k in (0, 100, 200)]
    inputs.append(b.PoissonInput(cells, "many", 1000, 100 * Hz, 1))
    noise = b.PoissonGroup(1000, "i * Hz")
    spikes = b.SpikeMonitor(noise, record=False)
    b.Network(cells, *inputs, noise, spikes).run(40 * ms)
    assert np.var(cells.x[:]) == pytest.approx(40, rel=0.1)
    assert (np.mean(cells.some[:]), np.var(cells.some[:])) == pytest.approx((120, 120), rel=0.1)
    assert (np.mean(cells.many[:]), np.var(cells.many[:])) == pytest.approx((4000, 3960), rel=0.1)
    assert cells.few[:400].reshape(4, 100).mean(axis=1) == pytest.approx([8, 16, 24, 0], rel=0.15)
    assert (spikes.count[:500].sum(), spikes.count[500:].sum()) == pytest.approx((5000, 15000), rel=0.06)
