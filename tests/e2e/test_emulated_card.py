"""The daemon's use of a GPU, on the unit tests' emulated card, which runs only descriptions."""

import numpy as np
import pytest

import spiked
from tests.e2e import test_copies
from tests.support.daemon import BIN, Daemon

pytestmark = pytest.mark.skipif(not (BIN / "emulated_spiked").exists(), reason="needs a build with CUDA")


@pytest.fixture(scope="module")
def emulated():
    with Daemon(program="emulated_spiked", backend="cuda") as daemon:
        yield daemon.connect()


def test_copies_that_share_slices_equal_those_stepped_alone(emulated):
    test_copies.test_each_copy_equals_the_same_network_stepped_alone(
        emulated, "described", periods=1, steps=14
    )


def test_block_trials_equal_those_of_the_cpu(emulated, server):
    def counts(on):
        graph = on.generate(None, 3000, 20_000, seed=1)
        driven, half = graph.all[:20], graph.all[:1500]
        conditions = [
            spiked.Condition(gains={(driven, half): gain}, parameters={"threshold": {half: -52 + 7 / gain}})
            for gain in (1, 3, 7, 10)
        ]
        result = graph.trials(spiked.ExpLIF(), poisson={driven: 900}, conditions=conditions, steps=60, seed=3)
        return np.array([trial.counts for trial in result])

    wanted = counts(server)
    assert len(np.unique(wanted.sum(axis=1))) == 4
    np.testing.assert_array_equal(counts(emulated), wanted)
