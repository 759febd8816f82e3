"""What a client leaves half done expires, and its memory comes back."""

import pytest

import spiked
from tests.ops.helpers import used, wait_for


@pytest.fixture
def impatient(start_daemon, tmp_path):
    """A connection, and a function after which the next request's upload or file expires at once."""
    daemon = start_daemon(program="spiked_with_hooks", env={"SPIKED_FAULTS": str(tmp_path)})
    return daemon.connect(), (tmp_path / "impatient").touch


def test_an_abandoned_upload_expires(impatient):
    server, lose_patience = impatient
    before = used(server, "host_memory")
    upload = server.call(begin_upload={"name": "half", "neurons": 1000, "edges": 10**6}).id
    assert used(server, "host_memory") >= before + 6 * 10**6

    lose_patience()
    weights = {"type": "DATA_TYPE_I16", "data": bytes(20)}
    server.call(upload_chunk={"upload": upload, "part": "GRAPH_PART_WEIGHTS", "values": weights})
    wait_for(lambda: used(server, "host_memory") == before)
    with pytest.raises(spiked.NotFoundError, match="upload"):
        server.call(finish_upload={"upload": upload})
    assert server.generate("half", 10, 10).name == "half"


def test_an_export_that_is_not_read_to_its_end_expires(impatient):
    server, lose_patience = impatient
    network = server.generate(None, 1000, 1000).network(spiked.Tick())
    before = used(server, "host_memory")
    lose_patience()
    file = server.call(export_network={"network": {"id": network.id}, "present": {}}).id
    wait_for(lambda: used(server, "host_memory") == before)
    with pytest.raises(spiked.NotFoundError, match="file"):
        server.call(read_file={"file": file})
