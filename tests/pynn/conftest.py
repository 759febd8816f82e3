import pytest


@pytest.fixture
def sim(server):
    """The back end, set up on the tests' daemon. Its `begin` sets it up again, with options."""
    module = pytest.importorskip("spiked.pynn")

    def begin(timestep=0.1, **options):
        module.setup(timestep, server=server, **options)

    begin()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "begin", begin, raising=False)
        yield module
    begin()
    assert [network.name for network in server.networks() if network.name.startswith("pynn-")] == []
