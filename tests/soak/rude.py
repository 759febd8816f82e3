"""A client that sends garbage, and hangs up in the middle of its requests."""

import random
from collections import Counter
from contextlib import suppress

import pynng

import spiked
from spiked.v1 import rpc_pb2


class Rude:
    def __init__(self, run, seed):
        self.run = run
        self.chance = random.Random(seed)
        self.tally = Counter()
        server = run.daemon.connect()
        self.token = server.issue_token("rude").secret
        with run.daemon.connect(token=self.token) as own:
            own.generate("graph", 2000, 20000).network(spiked.Tick(), "network")

    def request(self):
        network = {"name": "network"}
        calls = [
            {"step": {"network": network, "steps": 2**40}},
            {"save_snapshot": {"network": network, "label": self.chance.choice("xy")}},
            {"restore_snapshot": {"network": network}},
            {"reset_network": {"network": network}},
            {"cancel_step": network},
            {"read_state": {"network": network}},
            {"begin_upload": {"name": f"upload-{self.chance.randrange(8)}", "neurons": 10, "edges": 10}},
        ]
        data = rpc_pb2.Request(token=self.token, **self.chance.choice(calls)).SerializeToString()
        return data if self.chance.random() < 0.8 else self.chance.randbytes(self.chance.randrange(200))

    def work(self):
        while not self.run.over.wait(0.05):
            with suppress(pynng.NNGException), pynng.Req0(resend_time=-1, send_timeout=500) as socket:
                socket.dial(self.run.daemon.address, block=True)
                socket.send(self.request())
                self.run.over.wait(self.chance.uniform(0, 0.02))
                self.tally["hang_ups"] += 1
