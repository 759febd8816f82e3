import matplotlib.pyplot as plt
import pytest

from tests.science import circuit, tutorial


@pytest.mark.parametrize("connectome", ["toy", "flywire"])
def test_the_tutorial(connectome, request, tmp_path, monkeypatch):
    tables = (
        circuit.tables() if connectome == "toy" else tutorial.flywire_tables(request.getfixturevalue("data"))
    )
    monkeypatch.chdir(tmp_path)
    found = tutorial.run(*tables)
    plt.close("all")

    response, control = (found[name].set_index("input_hz")["rate_hz"] for name in ("response", "control"))
    assert 0 == response[0] < response[100] < response[200]
    assert control[200] < response[200] / 2
    assert found["screen"]["change_hz"].min() < -response[100] / 10
    mixed = found["grid"].set_index(["first_hz", "second_hz"])["rate_hz"]
    assert mixed[100, 200] < mixed[100, 0] == response[100]
    plain, weaker, stronger, excitable = (found["changed"].binned(k).counts.sum() for k in range(4))
    assert weaker < plain < stronger
    assert plain < excitable or connectome == "toy"  # where one input alone passes either threshold
    for name in ("raster", "sweep", "grid", "sugar", "what-if"):
        assert plt.imread(f"{name}.png").std() > 0.05
    assert (tmp_path / "taste.nwb").stat().st_size
