from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.proxy import Proxy


@pytest.fixture(params=["tick", "exp_lif"])
def kind(request):
    return request.param


@pytest.fixture
def background(server):
    """Runs a function on another thread. Steps still running at the end are cancelled."""
    with ThreadPoolExecutor(8) as pool:
        yield pool.submit
        for network in server.networks():
            network.cancel()


@pytest.fixture
def proxy(daemon):
    with Proxy(daemon.port) as link:
        yield link


@pytest.fixture
def remote(server, daemon, proxy):
    """The user of `server`, connected over TCP through `proxy`."""
    token = server.issue_token()
    with daemon.connect(proxy.address, token=token.secret) as connection:
        yield connection
    server.revoke_token(token.id)
