"""Generated graphs: how time and memory grow with size and activity."""

from dataclasses import replace

from tests.bench.batches import batch_figure
from tests.bench.figures import Figure
from tests.bench.rig import require_module
from tests.bench.single_runs import exp_lif_figure, tick_figure
from tests.bench.workloads import FLY, MODELS, generated


def shortened(rig, workload):
    """On a CPU a tenth of the run has to do."""
    return workload if rig.on_gpu else replace(workload, steps=workload.steps // 10)


def tenfold(rig):
    """Ten times the fly's neurons, edges and inputs, against the fly's size."""
    costs = {name: [] for name in MODELS}
    for factor in (1, 10):
        with rig.server.generate(None, FLY[0] * factor, FLY[1] * factor) as graph:
            for name, measured in costs.items():
                workload = shortened(rig, generated(graph, name))
                with workload.network() as network:
                    seconds, spikes = rig.time_steps(workload, network)
                    memory = graph.info().device_bytes + network.info().device_bytes
                measured.append((1e6 * seconds / workload.steps, spikes, memory / 1e6))
    for name, ((time1, spikes1, memory1), (time10, spikes10, memory10)) in costs.items():
        label = f"tenfold {MODELS[name]} like {name}"
        note = f"{time1:.3g} to {time10:.4g} us a step, for {spikes10 / spikes1:.1f} times the spikes"
        yield Figure(f"{label}, time", time10 / time1, "x", at_most=10, note=note)
        note = f"{memory1:.0f} to {memory10:.0f} MB"
        yield Figure(f"{label}, memory", memory10 / memory1, "x", at_most=10, note=note)


def dense(rig):
    """exp_lif on graphs the size of the unthresholded connectome and of MaleCNS."""
    for neurons, millions in ((FLY[0], 15), (166_000, 25)):
        with rig.server.generate(None, neurons, millions * 1_000_000) as graph:
            sugar, busy = (shortened(rig, generated(graph, name)) for name in ("sugar", "busy"))
            like_sugar, like_busy = (f"{millions}M edges, like {name}" for name in ("sugar", "busy"))
            yield exp_lif_figure(rig, f"{like_sugar}, 1 trial", sugar)
            yield exp_lif_figure(rig, f"{like_busy}, 1 trial", busy)
            thirty = batch_figure(rig, like_sugar, sugar, 30)
            yield thirty
            if rig.on_gpu:
                # Where a generated graph runs away, 5,000 trials would take minutes.
                yield batch_figure(rig, like_sugar, sugar, 5000 if thirty.value > 500 else 300)
            yield batch_figure(rig, like_busy, busy, 30)


def plot(rig):
    """The tick model's time against size and activity, drawn in scaling.png."""
    require_module("matplotlib")
    from matplotlib.figure import Figure as Drawing

    drawing = Drawing(figsize=(10, 4), layout="constrained")
    by_size, by_activity = drawing.subplots(1, 2, sharey=True)
    sizes = {"flywire": ([], []), "flywire-storm": ([], [])}
    for factor in (0.01, 0.1, 0.3, 1, 3, 10):
        with rig.server.generate(None, round(FLY[0] * factor), round(FLY[1] * factor)) as graph:
            for name, (neurons, times) in sizes.items():
                workload = shortened(rig, generated(graph, name))
                figure = tick_figure(rig, f"{graph.neurons:,} neurons, like {name}", workload)
                neurons.append(graph.neurons)
                times.append(figure.value)
                yield figure
            if factor in (0.1, 1, 10):
                by_activity.loglog(*activity_curve(rig, graph), "o-", label=f"{graph.neurons:,} neurons")

    for points, label in zip(sizes.values(), ("ordinary", "storming"), strict=True):
        by_size.loglog(*points, "s-", label=label, color="black" if label == "ordinary" else "firebrick")
    by_size.set(xlabel=f"neurons ({FLY[1] / FLY[0]:.1f} edges each)", ylabel="µs a tick, at a C client")
    by_activity.set(xlabel="spikes a tick")
    for axes in (by_size, by_activity):
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
    drawing.suptitle(f"The tick model on generated graphs: {rig.description()['devices']}")
    drawing.savefig(rig.output / "scaling.png", dpi=110)


def activity_curve(rig, graph):
    """Spikes and microseconds a tick, as the baseline drive grows."""
    base = shortened(rig, replace(generated(graph, "flywire"), steps=512))
    points = []
    for baseline in (0.02, 0.06, 0.1, 0.2, 0.5):
        seconds, spikes = rig.time_run(replace(base, model=replace(base.model, baseline_max=baseline)))
        points.append((spikes / base.steps, 1e6 * seconds / base.steps))
    return zip(*points, strict=True)
