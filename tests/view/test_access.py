"""Who gets in, and what they may do."""

import http.client
import re
import subprocess
import sys
import time
import webbrowser
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

import spiked
from tests.support.daemon import ROOT
from tests.support.networks import eventually
from tests.support.page import Page, Refused
from tests.view.networks import reflex

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "c3Bpa2VkLXZpZXdlci0xNg==",
}


def get(address, path=None, **headers):
    parts = urlsplit(address)
    connection = http.client.HTTPConnection(parts.netloc)
    try:
        connection.request("GET", parts.path if path is None else path, headers=headers)
        return connection.getresponse()
    finally:
        connection.close()


@pytest.fixture
def network(server):
    return reflex(server).network(spiked.ExpLIF())


def test_it_listens_only_on_loopback_and_only_until_closed(network, view):
    def listening():
        found = psutil.Process().net_connections()
        return [each.laddr.ip for each in found if each.laddr.port == port and each.status == "LISTEN"]

    viewer = view(network)
    port = urlsplit(viewer.address).port
    assert listening() == ["127.0.0.1"]
    viewer.close()
    assert listening() == []


def test_nothing_is_served_without_the_secret(network, view):
    address = view(network).address
    own = urlsplit(address)
    others = urlsplit(view(network).address).path
    assert get(address).status == 200
    assert "default-src 'self'" in get(address).headers["Content-Security-Policy"]
    assert get(address, own.path[:-1]).headers["Location"] == own.path
    for path in ("/", "/main.js", "//main.js", "/%C3%A9/", own.path[:-2] + "/", others, f"{others}socket"):
        assert get(address, path, Origin=f"http://{own.netloc}", **UPGRADE).status == 403, path
    assert get(address, f"{own.path}../_web.py").status == 404


def test_other_sites_are_refused_even_with_the_secret(network, view):
    address = view(network).address
    own, socket = urlsplit(address), f"{address}socket"
    for host in ("site.invalid", f"127.0.0.1.site.invalid:{own.port}", f"site.invalid:{own.port}"):
        assert get(address, Host=host).status == 403
        assert get(socket, Host=host, Origin=f"http://{host}", **UPGRADE).status == 403
    for origin in ("http://site.invalid", "null", f"http://127.0.0.1:{own.port + 1}"):
        assert get(address, Origin=origin).status == 403
        assert get(socket, Origin=origin, **UPGRADE).status == 403
    assert get(socket, **UPGRADE).status == 403
    assert get(socket, Origin=f"http://{own.netloc}", **UPGRADE).status == 101
    assert get(socket, Host="localhost:9", Origin="http://localhost:9", **UPGRADE).status == 101  # a tunnel


def test_a_saved_notebook_does_not_let_anyone_in(network, view, monkeypatch):
    viewer = view(network)
    secret = urlsplit(viewer.address).path
    cells = viewer._repr_html_(), repr(viewer)
    assert not any(secret.strip("/") in cell for cell in cells)
    ticket = re.search('src="(.*?)"', cells[0])[1]
    assert get(ticket).headers["Location"] == secret
    assert get(ticket).status == 403

    unused, now = re.search('src="(.*?)"', viewer._repr_html_())[1], time.monotonic
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: now() + 31)
        assert get(unused).status == 403


def test_the_browser_gets_the_secret_by_a_private_file(network, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    with network.view(browser=True) as viewer:
        file = Path(urlsplit(eventually(lambda: opened)[0]).path)
        assert viewer.address in file.read_text()
        assert file.parent.stat().st_mode & 0o077 == 0
    assert not file.parent.exists()


def test_a_reader_watches_and_steers_only_once_given_control(daemon, network, watch):
    network.share("ada")
    remote = daemon.connect(daemon.tcp_address, token=network.server.issue_token("ada").secret)
    page = watch(remote.network(network.id))
    assert not page.status["controls"]
    network.change({"in": spiked.Poisson("N0", 500)})
    counts = network.step(seconds=1, counts=True).counts
    assert page.frame().activity["rates"] == pytest.approx([counts.mean()])

    neuron = page.find("4")  # without the graph, there are only positions
    assert page.call("select", terms=neuron)["title"] == "Neuron 4"
    with pytest.raises(Refused, match="graph is not shared"):
        page.call("partners", terms=neuron, asked=True)
    with pytest.raises(Refused, match="control"):
        page.call("silence", terms=neuron)
    page.call("run", speed=1)
    assert "control" in eventually(lambda: page.frame().status["failure"])
    assert network.now == 10_000 and len(network.info().inputs) == 1

    network.share("ada", "control")
    page.call("silence", terms=neuron)
    assert page.frame().status["controls"] and "neurons = graph.at(4)" in page.python
    network.share("ada", None)
    assert "no longer shared" in page.frame().trouble


def test_bad_calls_are_refused_and_change_nothing(network, watch):
    page = watch(network)
    for text in ("", "[]", '{"id": 1}', '{"id": 1, "name": "close", "arguments": {}}', "[" * 9999):
        page.send(text)
        with pytest.raises(Refused, match="not valid"):
            page.receive()
    for name, arguments in [
        ("frame", {**page.settings, "window_ms": 0}),
        ("run", {"speed": -1}),
        ("select", {"terms": [["neuron", 10]]}),
        ("select", {"terms": [["value", "class", 7]]}),
        ("stimulate", {"terms": [], "kind": "Poisson", "amount": -5}),
        ("stimulate", {"terms": [], "kind": "Vision", "amount": 5}),
        ("trace", {"neurons": [0], "variable": "nothing"}),
        ("remove", {"name": "the owner's"}),
    ]:
        with pytest.raises(Refused):
            page.call(name, **arguments)
    assert page.frame().trouble is None and network.now == 0 and not network.info().inputs


def test_the_command_serves_the_only_network_and_leaves_no_stream(daemon, server, network):
    command = [sys.executable, "-m", "spiked", "view", "--server", daemon.address, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            page = Page(process.stdout.readline().strip()).frame()
            assert page.scene["name"] == network.name and len(server.streams()) == 1
        finally:
            process.terminate()
        assert "Traceback" not in process.stderr.read()
    page.close()
    assert server.streams() == []


def test_the_command_names_the_networks_to_choose_from(daemon, network, capsys):
    from spiked.__main__ import main

    network.fork("second")
    assert main(["view", "--server", daemon.address]) == 1
    assert main(["view", "secnd", "--server", daemon.address]) == 1
    first, second = capsys.readouterr().err.splitlines()
    assert first.endswith(f"name a network: {network.name}, second") and "'second'" in second


def test_the_demo_opens_on_a_running_network(monkeypatch):
    monkeypatch.setenv("BROWSER", "true")
    command = [sys.executable, "-m", "tools.demo", "--view"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            with Page(next(line for line in process.stdout if "http" in line).split()[-1]) as page:
                eventually(lambda: min(page.frame().activity["rates"]) > 0, seconds=200)
                assert page.status["mover"] == "viewer" and not page.scene["layers"]
        finally:
            process.terminate()
