"""A fly's eyes see a moving target, and a readout fitted to cells further in tracks it.

The readout is fitted to trials in which the target stands still. Without a connectome, a small generated
optic lobe stands in for the fly.
"""

import argparse
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

import spiked

Floats = NDArray[np.float64]
MODEL = spiked.Tick()
PERIOD_STEPS = 10
PERIODS = 300


def generated_lobe(server: spiked.Server, side: int = 40) -> spiked.Graph:
    """A sheet of lamina cells, each of which excites the medulla cells in and beside its own column."""
    rows, columns = np.divmod(np.arange(side * side), side)
    reach = [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)]
    beside = [
        (rows + down).clip(0, side - 1) * side + (columns + right).clip(0, side - 1) for down, right in reach
    ]
    targets = side * side + np.transpose(beside).ravel()
    return server.upload(
        "optic lobe",
        np.minimum(np.arange(2 * side * side + 1) * len(reach), len(targets)),
        targets,
        np.random.default_rng(0).integers(10, 50, len(targets)),
        annotations={
            "cell_type": ["L2"] * side**2 + ["Tm1"] * side**2,
            "side": ["right"] * 2 * side**2,
            "column_x": [str(column) for column in columns] * 2,
            "column_y": [str(row) for row in rows] * 2,
        },
    )


def eyes(graph: spiked.Graph) -> spiked.Vision:
    lamina = graph.select(cell_type="L2", column_x=lambda text: text != "")
    x, y = (lamina.annotation(column).astype(float) for column in ("column_x", "column_y"))
    left = lamina.annotation("side") == "left"
    return spiked.Vision(
        lamina, (x - x.min()) / np.ptp(x), (y - y.min()) / np.ptp(y), left_eye=left, gain=0.4
    )


def scene(position: Floats) -> Floats:
    """A bright spot on a dark ground."""
    y, x = np.mgrid[0:1:48j, 0:1:64j]
    spot: Floats = np.exp(-((x - position[0]) ** 2 + (y - position[1]) ** 2) / (2 * 0.1**2))
    return spot


def fit(graph: spiked.Graph, vision: spiked.Vision) -> spiked.Readout:
    meter = spiked.Readout(graph.select(cell_type="Tm1"), tau_ms=40)
    positions = np.random.default_rng(1).uniform(0.15, 0.85, (120, 2))
    conditions = [spiked.Condition(inputs={"eyes": replace(vision, image=scene(p))}) for p in positions]
    # Each trial has its own noise, but all have the baselines of the fly that will do the tracking.
    with graph.network(MODEL) as fly:
        baseline = fly.state("baseline")["baseline"]
    trials = graph.trials(
        MODEL, conditions=conditions, steps=100, baseline=baseline, readout=meter, counts=False
    )
    return meter.fit([trial.rates for trial in trials], positions, ridge=1e5)


def track(graph: spiked.Graph) -> tuple[Floats, Floats, Floats]:
    """Times in seconds, where the target was, and where the readout put it."""
    vision = eyes(graph)
    seconds = np.arange(PERIODS) * PERIOD_STEPS * MODEL.dt_ms / 1000
    target = 0.5 + 0.28 * np.column_stack([np.sin(4 * seconds), np.sin(2.5 * seconds)])
    estimates = []
    with graph.network(MODEL, inputs={"eyes": replace(vision, image=scene(target[0]))}) as fly:
        fly.set_readout("position", fit(graph, vision))
        fly.step(100)
        for frame in fly.loop(PERIOD_STEPS, periods=PERIODS, readouts="position"):
            estimates.append(frame.readouts["position"])
            frame.send({"eyes": scene(target[frame.period])})
    return seconds, target, np.array(estimates, np.float64)


def plot(path: str, title: str, seconds: Floats, target: Floats, estimate: Floats) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 4.5), layout="constrained")
    panels = figure.subplots(2, sharex=True)
    for axis, (panel, name) in enumerate(zip(panels, ("x", "y"), strict=True)):
        panel.plot(seconds, target[:, axis], color="0.4", linestyle="--", label="target")
        panel.plot(seconds, estimate[:, axis], label="readout of Tm1 cells")
        panel.set(ylabel=f"{name} in the image", ylim=(0, 1))
    panels[0].set_title(title, loc="left")
    panels[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    panels[1].set_xlabel("time (s)")
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--connectome",
        nargs="+",
        metavar="FILE",
        help="edges, then tables that give cell_type, side, column_x and column_y",
    )
    parser.add_argument("--plot", metavar="FILE", help="where to save a figure")
    arguments = parser.parse_args()
    with spiked.local() as server:
        if arguments.connectome:
            edges, *tables = arguments.connectome
            graph = spiked.read_connectome(edges, tables).upload(server, "fly")
        else:
            graph = generated_lobe(server)
        seconds, target, estimate = track(graph)
    correlation = min(np.corrcoef(target[:, axis], estimate[:, axis])[0, 1] for axis in range(2))
    error = np.linalg.norm(estimate - target, axis=1).mean()
    print(f"correlation {correlation:.3f} on the worse axis; mean error {error:.3f} of the image")
    if arguments.plot:
        plot(arguments.plot, f"{graph.name}: {graph.neurons:,} neurons", seconds, target, estimate)


if __name__ == "__main__":
    main()
