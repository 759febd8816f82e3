"""What the tests of a shared server have in common."""

import json
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from threading import Thread

import spiked


def wait_for(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def login(daemon, user, **options):
    """A connection as this user, by a token that the administrator issues."""
    return daemon.connect(token=daemon.connect().issue_token(user).secret, **options)


def events(daemon, event):
    entries = (json.loads(line) for line in daemon.log().split("\n")[:-1] if line.startswith("{"))
    return [entry for entry in entries if entry["event"] == event]


def usage(server):
    return next(user for user in server.usage().users if user.user == server.user)


def used(server, resource):
    return next(quota.used for quota in usage(server).quotas if quota.resource == resource)


def fetch(daemon, path):
    """The status and body of one of the daemon's HTTP pages."""
    port = events(daemon, "serving metrics")[-1]["port"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://127.0.0.1:{port}{path}", timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def step_until_stopped(network):
    """Starts a Step that would take days, and returns its thread once the daemon has it."""

    def run():
        try:
            network.step(2**40)
        except (
            spiked.DisconnectedError,
            spiked.UnavailableError,
            spiked.NotFoundError,
            spiked.CancelledError,
        ):
            return

    thread = Thread(target=run)
    thread.start()
    wait_for(lambda: network.info().target_step >= 2**40)
    return thread


@contextmanager
def stepping(network):
    thread = step_until_stopped(network)
    try:
        yield
    finally:
        network.cancel()
        thread.join()
