"""NIR graphs, against plain loops over NumPy."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.signal import correlate

import spiked

nir = pytest.importorskip("nir")
DT = 1e-3  # s


def load(graph, **options):
    return spiked.nir.load(graph, dt_ms=1000 * DT, **options)


def graph(shape, edges=None, **nodes):
    """By default a chain. Edges are written as in "input>a>b b>a"."""
    paths = [path.split(">") for path in edges.split()] if edges else [["input", *nodes, "output"]]
    pairs = [pair for path in paths for pair in pairwise(path)]
    ends = {"input": nir.Input(np.array(shape)), "output": nir.Output(np.array(shape))}
    return nir.NIRGraph({**ends, **nodes}, pairs, type_check=False)


def lif(size, tau=5 * DT, threshold=1.0):
    each = np.ones(size)
    return nir.LIF(tau * each, tau / DT * each, 0 * each, threshold * each)


def random(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def late(values, steps):
    """Along the second axis."""
    return np.concatenate([np.zeros_like(values[:, :steps]), values[:, : values.shape[1] - steps]], axis=1)


@pytest.mark.parametrize("kind", ["I", "IF", "LI", "LIF", "CubaLI", "CubaLIF"])
def test_each_neuron_follows_eulers_method(server, kind):
    p = {name: abs(random(4, seed=k)) + 0.5 for k, name in enumerate(["r", "v_leak", "v_threshold", "w_in"])}
    p |= {"tau": np.linspace(2, 9, 4) * DT, "tau_syn": np.linspace(6, 1, 4) * DT, "v_reset": random(4) - 2}
    p["tau_mem"] = p["tau"]
    data = random(3, 60, 4) * (500 if kind in ("I", "IF") else 5)
    node = getattr(nir, kind)
    found = load(graph([4], cells=node(**{n: p[n] for n in node.__dataclass_fields__ if n in p}))).run(
        server, data
    )
    v, current = np.zeros((2, 3, 4))
    for step in range(60):
        current += (p["w_in"] * data[:, step] - current) * DT / p["tau_syn"]
        drive = p["r"] * (current if kind.startswith("Cuba") else data[:, step])
        v += drive * DT if kind in ("I", "IF") else (p["v_leak"] - v + drive) * DT / p["tau"]
        if kind.endswith("F"):
            np.testing.assert_array_equal(found[:, step], v > p["v_threshold"])
            v = np.where(found[:, step], p["v_reset"], v)
        else:
            np.testing.assert_allclose(found[:, step], v, atol=1e-12)
    assert found.any()


@pytest.mark.parametrize("tau_syn", [0.4 * DT, 3 * DT])
def test_the_exact_method(server, tau_syn):
    one = np.ones(1)
    cells = nir.CubaLI(tau_syn * one, 3 * DT * one, 2 * one, 0.5 * one, 1.5 * one)
    found = load(graph([1], cells=cells), method="exact").run(server, [[4.0]], steps=8)

    def slope(t, y):
        return (6 - y[0]) / tau_syn, (0.5 - y[1] + 2 * y[0]) / (3 * DT)

    exact = solve_ivp(slope, (0, 8 * DT), [0, 0], t_eval=np.arange(1, 9) * DT, rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(found.ravel(), exact.y[1], rtol=1e-8)


@pytest.mark.parametrize("reset", ["set", "set_next", "subtract", "subtract_next"])
def test_a_recurrent_subgraph_between_layers(server, tmp_path, reset):
    w_in, w_rec, w_out, bias = random(6, 3), random(6, 6, seed=1), random(2, 6, seed=2), random(6, seed=3) / 5
    layer = graph([6], "input>lif>rec>lif>output", lif=lif(6), rec=nir.Affine(w_rec, bias))
    nir.write(
        tmp_path / "g.nir", graph([3], fc=nir.Linear(w_in), layer=layer, out=nir.Linear(w_out), last=lif(2))
    )
    data = random(5, 40, 3, seed=4)
    model = load(tmp_path / "g.nir", reset={"layer.lif": reset})
    found = model.run(server, data)
    v, z = [np.zeros((5, 6)), np.zeros((5, 2))], [np.zeros((5, 6)), np.zeros((5, 2))]
    for step in range(40):
        for k in (0, 1):
            given = z[0] @ w_out.T if k else data[:, step] @ w_in.T + z[0] @ w_rec.T + bias
            v[k] = {
                "set": 0.8 * v[k] * (1 - z[k]) + given,
                "set_next": (0.8 * v[k] + given) * (1 - z[k]),
                "subtract": 0.8 * (v[k] - z[k]) + given,
                "subtract_next": 0.8 * v[k] + given - z[k],
            }["set" if k else reset]
            z[k] = 1.0 * (v[k] > 1)
        np.testing.assert_array_equal(found[:, step], z[1])
    assert 0.05 < found.mean() < 0.95
    with model.network(server, inputs={"data": spiked.Drive(model.inputs["input"], data[2])}) as network:
        assert (
            network.step(40, counts=model.outputs["output"]).counts.tolist() == found[2].sum(axis=0).tolist()
        )
    assert list(model.nodes) == ["input", "layer.lif", "last"]


def convolved(x, weight, stride, padding, dilation, groups):
    spaced = np.zeros(
        (*weight.shape[:2], *[(n - 1) * d + 1 for n, d in zip(weight.shape[2:], dilation, strict=True)])
    )
    spaced[(..., *(slice(None, None, d) for d in dilation))] = weight
    parts = np.split(np.pad(x, [(0, 0), *padding]), groups)
    full = [
        correlate(parts[k * groups // len(weight)], kernel, "valid")[0] for k, kernel in enumerate(spaced)
    ]
    return np.array(full)[(..., *(slice(None, None, s) for s in stride))]


@pytest.mark.parametrize(
    ("shape", "kernel", "stride", "padding", "padded", "dilation", "groups"),
    [
        ((2, 9), (3, 2, 3), 2, 1, [(1, 1)], 1, 1),
        ((2, 7), (2, 2, 4), 1, "same", [(1, 2)], 1, 1),
        ((4, 7, 8), (6, 2, 3, 2), (2, 1), (0, 2), [(0, 0), (2, 2)], (1, 3), 2),
        ((1, 5, 5), (2, 1, 2, 2), 1, "valid", [(0, 0)] * 2, 2, 1),
    ],
)
def test_convolutions(server, shape, kernel, stride, padding, padded, dilation, groups):
    weight, bias, x, axes = random(*kernel), random(kernel[0], seed=1), random(*shape, seed=2), len(shape) - 1
    node = (nir.Conv1d, nir.Conv2d)[axes - 1](None, weight, stride, padding, dilation, groups, bias)
    expected = convolved(
        x, weight, np.broadcast_to(stride, axes), padded, np.broadcast_to(dilation, axes), groups
    )
    found = load(graph(shape, conv=node)).run(server, [x], steps=1)
    np.testing.assert_allclose(found[0, 0], (expected.T + bias).T, atol=1e-12)


def test_pooling_flattening_scaling_and_a_threshold(server):
    x, scale, weight = random(7, 2, 4, 8), random(2, 1, 2, seed=1), random(5, 4, seed=2)
    two = np.array([2, 2])
    nodes = {
        "sum": nir.SumPool2d(two, two, 0 * two),
        "mean": nir.AvgPool2d(2, 2, (0, 0)),
        "scale": nir.Scale(scale),
        "flat": nir.Flatten(None, 0, -1),
        "fc": nir.Linear(weight),
        "step": nir.Threshold(np.full(5, 0.3)),
    }
    expected = (x.reshape(7, 2, 1, 4, 2, 4).sum(axis=(3, 5)) / 4 * scale).reshape(7, 4) @ weight.T > 0.3
    np.testing.assert_array_equal(load(graph([2, 4, 8], **nodes)).run(server, x, steps=2)[:, 1], expected)


@pytest.mark.parametrize("spiking_inputs", [False, True])
def test_delays_and_paths_that_meet(server, spiking_inputs):
    data, weight = random(3, 50, 3) > 1.2, random(3, 3)
    data[0] = False
    delays = {"a": nir.Delay(np.array([0, 2, 7]) * DT), "b": nir.Delay(np.full(3, 3 * DT))}
    model = load(
        graph([3], "input>a>fc>b>output input>output", fc=nir.Linear(weight), **delays),
        spiking_inputs=spiking_inputs,
    )
    first = np.stack([late(data[..., k], steps) for k, steps in enumerate([0, 2, 7])], axis=-1)
    np.testing.assert_allclose(model.run(server, data), late(first @ weight.T, 3) + data, atol=1e-12)
    assert len(model.nodes) == (2 if spiking_inputs else 4)


@pytest.mark.parametrize("steps", [0, 1, 4])
@pytest.mark.parametrize("through", ["spikes", "values"])
def test_a_loop_takes_its_delay_and_at_least_a_step(server, steps, through):
    node = nir.Threshold(np.array([0.5])) if through == "spikes" else nir.Scale(np.ones(1))
    loop = graph([1], "input>node>wait>node>output", node=node, wait=nir.Delay(np.array([steps * DT])))
    found = load(loop).run(server, np.eye(1, 12)[..., None])
    assert found.ravel().tolist() == [step % max(steps, 1) == 0 for step in range(12)]


def test_a_loop_of_linear_nodes(server):
    loop = graph([1], "input>a>b>a>output", a=nir.Scale(np.ones(1)), b=nir.Scale(np.array([-0.5])))
    assert load(loop).run(server, np.eye(1, 4)[..., None]).ravel().tolist() == [1, -0.5, 0.25, -0.125]


def test_several_inputs_and_outputs_with_reals_of_every_size(server):
    nodes = {"other": nir.Input(np.array([2])), "second": nir.Output(np.array([2])), "fires": lif(2)}
    scale = np.array([1e-200, -1e250])
    model = load(graph([2], "input>scale>output other>fires>second", scale=nir.Scale(scale), **nodes))
    x = np.array([[0, 1], [2**-30, 1 - 2**-53], [-3.3, 1e9]])
    found = model.run(server, {"input": x, "other": x}, steps=1)
    np.testing.assert_allclose(found["output"][:, 0], x * scale, rtol=1e-15)
    assert found["second"][:, 0].tolist() == (x > 1).tolist()


def test_a_data_set_is_one_job_unless_it_is_too_large(server, monkeypatch):
    started, call = [], spiked.jobs.submit
    monkeypatch.setattr(spiked.jobs, "submit", lambda *job: started.append(job) or call(*job))
    model, data = load(graph([2], cells=lif(2))), random(300, 2)
    whole = model.run(server, data, steps=5)
    assert (len(started), whole.shape, server.jobs()) == (1, (300, 5, 2), [])
    monkeypatch.setattr("spiked.nir._batch._BYTES_A_JOB", 2000)
    np.testing.assert_array_equal(model.run(server, data, steps=5), whole)
    assert len(started) > 2


def test_mistakes_are_named(server, tmp_path):
    class Novel(nir.Scale):
        pass

    (tmp_path / "text.nir").write_text("no graph")
    model = load(graph([2, 3], cells=lif((2, 3))), spiking_inputs=True)
    with pytest.raises(NotImplementedError, match="'new' .Novel"):
        load(graph([1], new=Novel(np.ones(1))))
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "missing.nir")
    for message, attempt in [
        ("text.nir is not a NIR graph", lambda: load(tmp_path / "text.nir")),
        ("path or a nir.NIRGraph", lambda: load(3)),
        ("not 'zero'", lambda: load(graph([1]), reset="zero")),
        (r"'cell'.*\['cells'\]", lambda: load(graph([1], cells=lif(1)), reset={"cell": "set"})),
        ("dt_ms", lambda: spiked.nir.load(graph([1]), dt_ms=0)),
        (r"'fc'.*shape \(3,\).*\(2, 4\)", lambda: load(graph([3], fc=nir.Linear(np.ones((2, 4)))))),
        ("'fc'.*weight is not finite", lambda: load(graph([1], fc=nir.Linear(np.full((1, 1), np.nan))))),
        ("'cells'.*tau of 0.5 ms is shorter", lambda: load(graph([1], cells=lif(1, tau=DT / 2)))),
        ("'wait'.*delay must be", lambda: load(graph([1], wait=nir.Delay(np.array([-1.0]))))),
        ("'nowhere', which is not a node", lambda: load(graph([1], "input>nowhere"))),
        (r"samples x steps x \(2, 3\), not \(4, 2, 3\)", lambda: model.run(server, np.ones((4, 2, 3)))),
        (r"not \(4, 3, 2\)", lambda: model.run(server, np.ones((4, 3, 2)), steps=2)),
        ("must be 0 or 1", lambda: model.run(server, np.full((4, 6), 2), steps=2)),
    ]:
        with pytest.raises(spiked.InvalidError, match=message):
            attempt()
