from contextlib import ExitStack, closing

import pytest

from tests.daemon.wire import Wire
from tests.support.networks import lively, lively_graph


@pytest.fixture
def dial(server, daemon):
    """Opens plain connections, to the shared daemon unless given another."""
    with ExitStack() as connections:
        yield lambda to=daemon: connections.enter_context(closing(Wire(to)))


@pytest.fixture
def wire(dial):
    return dial()


@pytest.fixture
def network(server):
    return lively(lively_graph(server))
