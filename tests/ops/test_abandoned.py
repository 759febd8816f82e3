"""What a client leaves half done expires, and its memory comes back."""

import pytest

import spiked
from spiked.v1 import job_pb2
from tests.ops.helpers import used, wait_for
from tests.ops.scenes import small_graph, start_job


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


@pytest.mark.parametrize("restarts", [False, True])
def test_an_abandoned_job_is_deleted_with_its_files(configured, state, tmp_path, restarts):
    faults = {"SPIKED_FAULTS": str(tmp_path)}
    daemon = configured("abandoned_job_seconds = 1;", state=state, program="spiked_with_hooks", env=faults)
    server, size = daemon.connect(), {"trials": 10**6, "steps": 10**6}
    kept = start_job(small_graph(server), "", **size)
    kept.cancel()
    if not restarts:
        (tmp_path / "impatient").touch()
    with daemon.connect() as leaver:
        abandoned = start_job(leaver.graph("brain"), "", **size).id
        assert list(state.glob(f"{abandoned}*"))

    def states():
        return {job.id: job.state for job in server.call(list_jobs={}).jobs}

    if restarts:
        wait_for(lambda: states()[abandoned] == job_pb2.JOB_STATE_CANCELLED)
        daemon.stop()
        (tmp_path / "impatient").touch()
        daemon.start()
        server = daemon.connect()
    wait_for(lambda: not list(state.glob(f"{abandoned}*")), seconds=20)
    assert list(states()) == [kept.id]
