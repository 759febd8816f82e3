"""Fixtures that run spikectl and the other C programs against a daemon."""

import numpy as np
import pytest

from tests.cli.programs import CHAIN_IDS, Programs


@pytest.fixture
def ctl(daemon, server, tmp_path):
    """spikectl on the shared daemon, in a folder of its own."""
    return Programs(daemon.address, tmp_path)


@pytest.fixture
def own_daemon(start_daemon, tmp_path):
    """A daemon with a state folder."""
    return start_daemon(state=tmp_path / "state")


@pytest.fixture
def chain(server):
    """A -> B -> C, beside a lone D."""
    return server.upload(
        "chain",
        np.array([0, 1, 2, 2, 2]),
        np.array([1, 2]),
        np.array([400, 400]),
        ids=np.array(CHAIN_IDS, dtype=np.uint64),
        annotations={"side": ["left", "right", "right", "left"], "type": ["a", "b", "c", "d"]},
        groups={"ends": [CHAIN_IDS[0], CHAIN_IDS[2]]},
    )


@pytest.fixture
def quiet(ctl, chain):
    """The network "n" on the chain, whose neurons fire only when pushed."""
    ctl("network create n chain --set kicks=0 --set baseline_max=0")


@pytest.fixture
def busy(ctl, request):
    """The noisy network "n" on the generated graph "g". A parameter gives more options for it."""
    ctl("graph generate g --neurons 1000 --edges 10000 --seed 3")
    ctl(f"network create n g --seed 5 {getattr(request, 'param', '')}")
