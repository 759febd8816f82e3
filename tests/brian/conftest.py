"""Each test builds a model twice, on the device and on Brian2's NumPy target, or on the device alone."""

import gc

import numpy as np
import pytest

brian2 = pytest.importorskip("brian2")

from brian2.devices.device import reset_device  # noqa: E402

import spiked.brian2  # noqa: E402, F401


@pytest.fixture(autouse=True, scope="module")
def quick_collections():
    """Every run collects garbage, which is slow among all that pytest has loaded."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def device(server, caplog):
    """The spiked device, on the tests' daemon."""
    caplog.set_level("WARNING", "brian2")  # below that, it logs all the code that it makes
    brian2.set_device("spiked", server=server)
    brian2.defaultclock.dt = 0.1 * brian2.ms
    yield brian2.get_device()
    brian2.get_device().reinit()
    brian2.defaultclock.dt = 0.1 * brian2.ms
    reset_device()


@pytest.fixture
def same_as_numpy(device, monkeypatch):
    """Takes a function that builds and runs a model and returns arrays, and returns those of the device."""
    monkeypatch.setitem(brian2.prefs, "codegen.target", "numpy")

    def outcome(script):
        brian2.defaultclock.dt = 0.1 * brian2.ms
        brian2.seed(5)
        return [np.array(each[:] if hasattr(each, "variable") else each, float) for each in script()]

    def compare(script, rtol=1e-10):
        ours = outcome(script)
        brian2.set_device("runtime")
        try:
            theirs = outcome(script)
        finally:
            reset_device()
        for k, (own, their) in enumerate(zip(ours, theirs, strict=True)):
            assert their.any(), f"result {k} shows nothing"
            np.testing.assert_allclose(
                own, their, rtol, rtol * np.nanmax(np.abs(their)), err_msg=f"result {k}"
            )
        return ours

    return compare
