"""A user who makes random requests, remembers all that was acknowledged, and audits it after each restart.

A request that got no reply may or may not have run. After a change to a network, the audit takes either
outcome, and no other. A thing that was being made or deleted is deleted if the audit finds it.
"""

import itertools
import random
import time
from collections import Counter
from dataclasses import dataclass, field

import spiked
from tests.ops.scenes import job_digest
from tests.soak import twin

INTERRUPTIONS = (spiked.DisconnectedError, spiked.UnavailableError, spiked.StaleEpochError)


@dataclass
class Known:
    """What the daemon has promised of a network."""

    id: int
    twin: spiked.Network  # has had every acknowledged request
    unanswered: twin.Request | None = None
    restoring: spiked.Network | None = None  # the twin of a restore that got no reply
    labels: dict = field(default_factory=dict)  # a fork of the twin for each snapshot
    shared: bool | None = False

    def follow(self, network):
        self.twin.delete()
        self.twin = network

    def outcomes(self, step):
        """Forks of the twin, for each thing that the network at this step may be."""
        yield self.twin.fork()
        if self.restoring:
            yield self.restoring.fork()
        if self.unanswered:
            copy, steps = self.twin.fork(), step - self.twin.now
            if self.unanswered.partly and steps >= 0:
                self.unanswered.partly(copy, steps)
            else:
                self.unanswered.send(copy)
            yield copy


class Scientist:
    def __init__(self, run, user, seed):
        self.run = run
        self.chance = random.Random(seed)
        self.token = run.daemon.connect().issue_token(user).secret
        self.witness = run.witness.connect(token=run.witness.connect().issue_token(user).secret)
        self.server = None
        self.names = (f"{user}-{number}" for number in itertools.count())
        self.graphs, self.networks, self.jobs = {}, {}, {}
        self.doubtful = set()
        self.ids = set()
        self.tally = Counter()

    def work(self):
        actions = {
            self.make_graph: 2,
            self.delete_graph: 2,
            self.make_network: 4,
            self.delete_network: 1,
            self.change: 60,
            self.save: 12,
            self.restore: 3,
            self.share: 2,
            self.copy_by_file: 1,
            self.start_job: 2,
            self.collect_job: 1,
            self.audit: 1,
        }
        audited = None
        while not self.run.over.is_set():
            restarts = self.run.restarts
            [action] = (
                self.chance.choices([*actions], actions.values()) if audited == restarts else [self.reconnect]
            )
            try:
                self.tally[action.__name__] += action() is not False
                audited = restarts
            except INTERRUPTIONS:
                self.tally["interrupted"] += 1
                audited = None
                time.sleep(0.05)

    def reconnect(self):
        """Only after a restart, since the replies that are kept for each client would look like a leak."""
        if self.server:
            self.server.close()
        self.server = spiked.connect(self.run.daemon.address, token=self.token, retry_seconds=0, timeout=120)
        self.audit()

    def audit(self):
        for kind in ("jobs", "networks", "graphs"):
            found = {thing.name: thing for thing in getattr(self.server, kind)()}
            known = getattr(self, kind).keys()
            assert known <= found.keys(), f"{kind} were lost: {known - found.keys()}"
            for name in found.keys() - known:
                assert name in self.doubtful, f"{name} came back after it was deleted"
                found[name].delete()
        for name, graph in self.graphs.items():
            assert self.server.graph(name).digest == graph.digest
        for name, known in self.networks.items():
            self.audit_network(self.server.network(name), known)

    def audit_network(self, network, known):
        info = network.info()
        assert info.id == known.id
        assert known.shared in (None, bool(info.grants)), f"{network.name} has the wrong grants"
        snapshots = {snapshot.label: snapshot.step for snapshot in network.snapshots()}
        saved = {label: copy.now for label, copy in known.labels.items()}
        assert saved.items() <= snapshots.items(), f"{network.name} lost a snapshot"
        for label in snapshots.keys() - known.labels.keys():
            network.delete_snapshot(label)
        found = self.future_of(self.create(network.fork))
        for outcome in known.outcomes(info.step):
            if twin.future_of(outcome) == found:
                break
            outcome.delete()
        else:
            raise AssertionError(
                f"{network.name} is not as acknowledged: {found}, not {twin.future_of(known.twin)}; "
                f"unanswered: {known.unanswered}"
            )
        known.follow(outcome)
        known.unanswered = known.restoring = None
        self.tally["networks_audited"] += 1

    def future_of(self, copy):
        self.doubtful.add(copy.name)
        found = twin.future(copy)
        self.delete("network", copy.name)
        return found

    def create(self, make):
        name = next(self.names)
        self.doubtful.add(name)
        thing = make(name)
        self.doubtful.remove(name)
        assert thing.id not in self.ids, f"id {thing.id} was used again"
        self.ids.add(thing.id)
        return thing

    def delete(self, kind, name):
        self.doubtful.add(name)
        self.server.call(**{f"delete_{kind}": {"name": name}})
        self.doubtful.remove(name)

    def pick(self, things):
        return self.chance.choice(sorted(things))

    def pick_network(self):
        name = self.pick(self.networks)
        return self.server.network(name), self.networks[name]

    def make_graph(self):
        if len(self.graphs) >= 3:
            return False
        neurons = self.chance.choice([33, 400, 5000])
        model = self.witness.generate(None, neurons, neurons * 12, seed=self.chance.randrange(1000))
        try:
            graph = self.create(lambda name: self.server.upload(name, *model.wiring()))
        except INTERRUPTIONS:
            model.delete()
            raise
        except spiked.NotFoundError as error:
            model.delete()
            raise spiked.DisconnectedError("a restart dropped the upload") from error
        self.graphs[graph.name] = model

    def delete_graph(self):
        busy = {known.twin.graph.id for known in self.networks.values()} | {g for g, _ in self.jobs.values()}
        idle = [name for name, graph in self.graphs.items() if graph.id not in busy]
        if not idle:
            return False
        name = self.pick(idle)
        self.graphs.pop(name).delete()
        self.delete("graph", name)

    def make_network(self):
        if not self.graphs or len(self.networks) >= 4:
            return False
        graph, seed = self.pick(self.graphs), self.chance.randrange(1000)
        network = self.create(lambda name: twin.create(self.server.graph(graph), name, seed))
        self.networks[network.name] = Known(network.id, twin.create(self.graphs[graph], None, seed))

    def delete_network(self):
        if not self.networks:
            return False
        name = self.pick(self.networks)
        known = self.networks.pop(name)
        for copy in (known.twin, *known.labels.values()):
            copy.delete()
        self.delete("network", name)

    def change(self):
        if not self.networks:
            return False
        network, known = self.pick_network()
        request = known.unanswered = twin.random_request(
            self.chance, network.model.kind == "tick", known.twin.now
        )
        reply = request.send(network)
        known.unanswered = None
        assert reply == request.send(known.twin), f"{request.name} on {network.name} gave another reply"
        self.tally[request.name] += 1

    def save(self):
        if not self.networks:
            return False
        network, known = self.pick_network()
        label = self.chance.choice(["", "a", "b"])
        if label in known.labels:
            known.labels.pop(label).delete()
        assert network.save(label).step == known.twin.now
        known.labels[label] = known.twin.fork()

    def restore(self):
        if not self.networks:
            return False
        network, known = self.pick_network()
        if not known.labels:
            return False
        label = self.pick(known.labels)
        known.restoring = known.labels[label]
        network.restore(label)
        known.restoring = None
        known.follow(known.labels[label].fork())

    def share(self):
        if not self.networks:
            return False
        network, known = self.pick_network()
        known.shared, shared = None, self.chance.random() < 0.5
        network.share("colleague", "read" if shared else None)
        known.shared = shared

    def copy_by_file(self):
        if not self.networks:
            return False
        network, known = self.pick_network()
        try:
            file = self.server.call(export_network={"network": {"id": network.id}, "present": {}}).id
            request = {"file": file, "graph": {"id": network.graph.id}}
            copy = self.create(
                lambda name: self.server.call(import_network={"name": name, **request}).network
            )
        except spiked.NotFoundError as error:
            raise spiked.DisconnectedError("a restart dropped the file") from error
        self.doubtful.add(copy.name)
        assert self.future_of(self.server.network(copy.id)) == twin.future_of(known.twin)

    def start_job(self):
        if not self.graphs or len(self.jobs) >= 2:
            return False
        name, seed = self.pick(self.graphs), self.chance.randrange(1000)

        def start(graph, name=""):
            driven = {graph.at(range(12)): 300}
            return graph.start_trials(
                spiked.ExpLIF(), poisson=driven, steps=400, trials=10, seed=seed, name=name
            )

        job = self.create(lambda job_name: start(self.server.graph(name), job_name))
        with start(self.graphs[name]) as expected:
            self.jobs[job.name] = (self.graphs[name].id, job_digest(expected))

    def collect_job(self):
        if not self.jobs:
            return False
        name = self.pick(self.jobs)
        job = self.server.job(name)
        self.doubtful.add(name)  # reading lets the daemon drop results, so a job is read only once
        _, expected = self.jobs.pop(name)
        assert job_digest(job) == expected, f"job {name} has other results"
        self.delete("job", name)
