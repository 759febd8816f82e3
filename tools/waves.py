"""A made-up network for the demo, in which activity is easy to follow: it spreads as waves."""

import numpy as np

import spiked

STIMULUS = "view: stimulus"  # a name that the page may remove
NEURONS, NEIGHBOURS, TARGETS = 40_000, 40, 8
WEIGHT = 200  # enough for one spike to cause another


def waves(server: spiked.Server) -> spiked.Network:
    """Two hemispheres whose neurons excite their neighbours. A long pause keeps waves going forward."""
    from scipy.spatial import KDTree

    random = np.random.default_rng(1)
    directions = random.normal(size=(NEURONS, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    sides = np.where(np.arange(NEURONS) < NEURONS // 2, -1, 1)
    points = directions * [0.5, 0.62, 0.4] * random.uniform(0.93, 1, (NEURONS, 1))
    points[:, 0] += 0.47 * sides
    neighbours = KDTree(points).query(points, NEIGHBOURS + 1)[1][:, 1:]
    targets = random.permuted(neighbours, axis=1)[:, :TARGETS].ravel()

    side = np.where(sides < 0, "left", "right")
    level = np.array([" dorsal", " middle", " ventral"])[np.digitize(directions[:, 1], (-1 / 3, 1 / 3))]
    graph = server.upload(
        "waves",
        np.arange(NEURONS + 1) * TARGETS,
        targets,
        np.full(len(targets), WEIGHT),
        annotations={
            "region": np.char.add(side, level),
            "side": side,
            **{axis: np.char.mod("%.3f", values) for axis, values in zip("xyz", points.T, strict=True)},
        },
    )
    source = graph.at(np.argsort(np.linalg.norm(points - [-0.8, -0.3, -0.2], axis=1))[:5])
    stimulus = spiked.Pulse(source, 30, period=9000, on_steps=200)
    return graph.network(spiked.ExpLIF(refractory_ms=300, delay_ms=10), "waves", inputs={STIMULUS: stimulus})
