"""Shares of device time, which a loaded machine does not change."""

import spiked
from tests.daemon.wire import ref, result


def test_a_flood_of_short_steps_gets_no_more_than_an_equal_part(start_daemon, dial, tmp_path):
    """Each of them is short enough to go first, and the quota of priority would allow them all."""
    settings = tmp_path / "spiked.conf"
    settings.write_text("quota = { priority_percent = 100; };")
    daemon = start_daemon("--threads", 1, "--config", settings)
    administrator, wire = daemon.connect(), dial(daemon)
    patient = daemon.connect(token=administrator.issue_token("patient").secret)
    graph = administrator.generate(None, 2000, 20_000)
    eager = [graph.network(spiked.Tick()) for _ in range(8)]

    def spent():
        times = {user.user: user.device_time_ns for user in administrator.usage().users}
        return times[administrator.user], times["patient"]

    with patient.generate(None, 2000, 20_000).start_trials(spiked.Tick(), steps=10**12, trials=1):
        first = now = spent()
        while now[0] - first[0] < 5 * 10**8:
            tickets = [wire.send(step={"network": ref(one), "steps": 10}) for one in eager * 100]
            for ticket in tickets:
                result(wire.receive(ticket))
            now = spent()
    assert now[0] - first[0] < 1.1 * (now[1] - first[1])
