"""Stimulates a network in a private daemon, and shows its response and its speed."""

import argparse
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

import spiked
from tools.waves import STIMULUS, waves

FLY_NEURONS, FLY_EDGES = 139_255, 2_309_630
STIMULATED, RATE_HZ = 20, 150
BIN_SECONDS, BINS_BEFORE, BINS_DURING, BINS_AFTER = 0.05, 2, 8, 4
BAR_WIDTH = 50


def load_graph(server: spiked.Server, edges: Path | None, tables: list[Path]) -> spiked.Graph:
    if edges is None:
        return server.generate("demo", FLY_NEURONS, FLY_EDGES)
    from spiked.importing import read_connectome

    return read_connectome(edges, neurons=tables).upload(server, "demo")


def strong_exciters(graph: spiked.Graph) -> spiked.Selection:
    """The neurons with the most excitatory synapses, so that any connectome shows a response."""
    wiring = graph.wiring()
    sources = np.repeat(np.arange(graph.neurons), np.diff(wiring.indptr).astype(np.int64))
    strength = np.bincount(sources, wiring.weights, graph.neurons)
    count = min(STIMULATED, max(graph.neurons // 10, 1))
    return graph.at(np.argsort(-strength, kind="stable")[:count])


def show_response(graph: spiked.Graph, stimulated: spiked.Selection) -> None:
    """Spikes of the neurons that are not stimulated, over time and by neuron."""
    switches = {BINS_BEFORE: RATE_HZ, BINS_BEFORE + BINS_DURING: 0}
    with graph.network(
        spiked.ExpLIF(), seed=1, inputs={"stimulus": spiked.Poisson(stimulated, 0)}
    ) as network:
        bins = []
        for k in range(BINS_BEFORE + BINS_DURING + BINS_AFTER):
            inputs = {"stimulus": switches[k]} if k in switches else {}
            bins.append(network.step(seconds=BIN_SECONDS, inputs=inputs, counts=True).counts)
    counts = np.array(bins)
    counts[:, stimulated.indices] = 0

    print(f"\nDriving {len(stimulated)} neurons at {RATE_HZ} Hz. Spikes of all the others:")
    during = range(BINS_BEFORE, BINS_BEFORE + BINS_DURING)
    totals = counts.sum(axis=1)
    for k, total in enumerate(totals):
        bar = "#" * int(np.ceil(BAR_WIDTH * total / max(totals.max(), 1)))
        print(f"  {k * BIN_SECONDS * 1000:4.0f} ms {'stimulus' if k in during else '':8} {total:9,} {bar}")

    rates = counts[during].sum(axis=0) / (BINS_DURING * BIN_SECONDS)
    print(f"\n{np.count_nonzero(rates):,} neurons responded. The most active:")
    for index in np.argsort(-rates, kind="stable")[: min(5, np.count_nonzero(rates))]:
        label = graph.ids[index] if graph.names is None else ascii(graph.names[index])
        print(f"  neuron {label}: {rates[index]:.0f} Hz")


def show_speed(graph: spiked.Graph, stimulated: spiked.Selection) -> None:
    print("\nOne simulated second, timed at this Python client:")
    runs: list[tuple[spiked.ExpLIF | spiked.Tick, spiked.Input]] = [
        (spiked.ExpLIF(), spiked.Poisson(stimulated, RATE_HZ)),
        (spiked.Tick(kicks=max(300 * graph.neurons // FLY_NEURONS, 1)), spiked.Pulse(stimulated, 0.2)),
    ]
    for model, stimulus in runs:
        with graph.network(model, seed=1, inputs={"stimulus": stimulus}) as network:
            start = time.perf_counter()
            result = network.step(seconds=1, counts=True)
            seconds = time.perf_counter() - start
        print(
            f"  {model.kind:8}{1 / seconds:8,.1f} x real time, {1e6 * seconds / result.step:7.1f} us a step,"
            f" {result.spike_count:,} spikes"
        )


def view(server: spiked.Server, arguments: argparse.Namespace) -> None:
    if arguments.edges is None:
        network = waves(server)
    else:
        graph = load_graph(server, arguments.edges, arguments.neurons)
        stimulus = spiked.Poisson(strong_exciters(graph), RATE_HZ)
        network = graph.network(spiked.ExpLIF(), "demo", seed=1, inputs={STIMULUS: stimulus})
    viewer = network.view(positions=arguments.positions)
    viewer.run()
    print(f"Watch it at {viewer.address}\nCtrl-C ends the demo.", flush=True)
    with suppress(KeyboardInterrupt):
        viewer.wait()


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("edges", nargs="?", type=Path, help="your own connectome's table of edges")
    parser.add_argument(
        "--neurons", type=Path, nargs="+", default=[], metavar="TABLE", help="its neuron tables"
    )
    parser.add_argument("--view", action="store_true", help="watch a network run in the browser")
    parser.add_argument("--positions", type=Path, metavar="TABLE", help="where --view draws your neurons")
    arguments = parser.parse_args()
    if arguments.positions and not (arguments.view and arguments.edges):
        parser.error("--positions needs --view and a connectome")
    try:
        with spiked.local() as server:
            info = server.info()
            print(f"spiked {info.version} on {info.backend}: {info.backend_reason}")
            if arguments.view:
                view(server, arguments)
                return
            graph = load_graph(server, arguments.edges, arguments.neurons)
            print(f"{graph.neurons:,} neurons, {graph.edges:,} edges ({arguments.edges or 'generated'})")
            stimulated = strong_exciters(graph)
            show_response(graph, stimulated)
            show_speed(graph, stimulated)
    except (spiked.SpikedError, OSError) as error:
        sys.exit(f"demo: {error}")


if __name__ == "__main__":
    main()
