import pytest

from tests.transport.support import TlsDaemon, make_certificate


@pytest.fixture(params=["python", "c"])
def client(request):
    return request.param


@pytest.fixture(scope="module")
def tls_daemon(tmp_path_factory):
    with TlsDaemon(make_certificate(tmp_path_factory.mktemp("tls"))) as daemon:
        yield daemon
