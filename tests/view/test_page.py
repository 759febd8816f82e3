"""The page itself, in headless Chromium. Tests wait for what they expect, and never for a time."""

import base64
import io
import shutil
from contextlib import ExitStack

import numpy as np
import pytest
from matplotlib.image import imread

import spiked
from tests.support.networks import eventually
from tests.view.networks import CLASSES, FIRST_ID, reflex, two_layers

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
PATIENCE_MS = 120_000
IN_A_ROW = np.stack([np.arange(10), np.zeros(10)], axis=1)


@pytest.fixture(scope="module")  # while it lasts, this thread can run no other event loop
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    expect.set_options(timeout=PATIENCE_MS)
    flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-gpu-compositing"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=flags, timeout=PATIENCE_MS)


@pytest.fixture
def visit(browser):
    """Opens a viewer's page. The test fails if that logs an error, or fetches anything from elsewhere."""
    faults = []

    def open_page(viewer, address=None):
        page = pages.enter_context(browser.new_page(viewport={"width": 1000, "height": 700}))
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        own = (viewer.address, address or viewer.address)
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(address or viewer.address)
        expect(page.locator("#counted")).to_contain_text("has not run")
        return page

    with ExitStack() as pages:
        yield open_page
    assert not faults


def pixels(page, canvas):
    url = page.locator(canvas).evaluate("canvas => canvas.toDataURL()")
    return imread(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def light(page, canvas="#scene"):
    """How much is brighter than a neuron at rest, in each column of pixels."""
    return (pixels(page, canvas)[..., :3].max(axis=2) > 0.97).sum(axis=0)


def choose(page, words):
    page.fill("#search", words)
    page.press("#search", "Enter")


def expect_rates(page, rates):
    """The page gives three significant digits, or whole numbers from 100 up."""
    texts = [f"{rate:,.0f} Hz" if rate >= 100 else f"{rate:.3g} Hz" for rate in rates]
    expect(page.locator("#groups .value")).to_have_text(texts)


def test_a_stimulus_changes_the_picture_and_the_rates_are_the_daemons(server, view, visit):
    network = reflex(server).network(spiked.ExpLIF())
    page = visit(view(network, positions=IN_A_ROW))
    network.step(seconds=1)
    expect_rates(page, [0, 0, 0])
    resting = eventually(
        lambda: (columns := pixels(page, "#scene")[..., :3].max(axis=(0, 2)) > 0.2).any() and [columns]
    )
    assert np.count_nonzero(np.diff(resting[0].astype(int)) > 0) == 10, "each neuron is a dot"
    assert not light(page).any() and not light(page, "#raster")[200:].any()

    choose(page, "sensory")
    page.click("#stimulate")
    expect(page.locator("#inputs")).to_contain_text("view: sensory")
    page.click("#deselect")
    counts = network.step(seconds=1, counts=True).counts
    assert counts.min() > 0
    expect_rates(page, [counts[np.array(CLASSES) == name].mean() for name in ("sensory", "inter", "motor")])
    expect(page.locator("#step")).to_have_text("20,000")
    expect(page.locator("#counted")).to_have_text("10 neurons fired in 1 s, up to step 20,000.")
    eventually(lambda: np.count_nonzero(np.diff((light(page) > 0).astype(int)) > 0) == 10)
    assert light(page, "#raster")[200:].any()

    page.select_option("#column", "side")
    expect_rates(page, [counts[0::2].mean(), counts[1::2].mean()])

    row = np.argmax(pixels(page, "#scene")[..., :3].sum(axis=(1, 2)))
    page.click("#overlay", position={"x": int(np.argmax(resting[0])) + 3, "y": int(row)})
    expect(page.locator("#selected")).to_have_text("N0")
    expect(page.locator("#selected-facts")).to_have_text(f"id {FIRST_ID}")
    expect(page.locator("#selected-rate")).to_have_text(f"{counts[0]} Hz")
    expect(page.locator("#annotations")).to_contain_text("sensory")
    expect(page.locator("#partners .row")).to_have_text([f"N4…{str(FIRST_ID + 4)[-5:]}300"])


def test_the_pages_python_repeats_what_the_page_did(server, view, visit):
    network = two_layers().network(server, "layers")
    page = visit(view(network))
    page.click("#groups .row >> nth=0")
    page.click("#trace")
    page.select_option("#set-speed", "0.3")
    page.click("#run")
    expect(page.locator("#run")).to_have_text("Pause")
    eventually(lambda: network.info().spikes)
    page.click("#silence")
    expect(page.locator("#inputs")).to_contain_text("view: silence upper")
    page.click("#stimulate")
    expect(page.locator("#inputs .row")).to_have_count(2)
    page.click("#inputs button >> nth=0")
    expect(page.locator("#inputs .row")).to_have_count(1)
    eventually(lambda: page.is_visible("#traces") and light(page, "#traces")[200:].any())
    page.click("#run")
    expect(page.locator("#run")).to_have_text("Run")
    expect(page.locator("#step")).to_have_text(f"{network.now:,}")

    step, state = network.now, network.state()
    network.reset(clear_inputs=True)
    expect(page.locator("#notice")).to_have_text("The network was reset or restored.")
    names = {}
    exec(page.inner_text("#python"), names)
    names["server"].close()
    assert network.now == step
    for name, values in network.state().items():
        np.testing.assert_array_equal(values, state[name])


def test_names_and_annotations_stay_text(server, view, visit):
    markup = "<img src=x onerror=alert(1)>'\"</b>"
    graph = reflex(server, **{markup: [markup] * 10, "type": [markup] * 10})
    network = graph.network(spiked.ExpLIF(), "<b>net</b>")
    viewer = view(network)
    page = visit(viewer, viewer._repr_html_().split('"')[1])
    page.select_option("#column", markup)
    expect(page.locator("#groups .label > :first-child")).to_have_text([markup])
    choose(page, "<img")
    page.click("#stimulate")
    for place in ("#selected", "#annotations", "#inputs"):
        expect(page.locator(place)).to_contain_text(markup)
    expect(page.locator("#python")).to_contain_text(repr(markup))
    expect(page.locator("#name")).to_have_text("<b>net</b>")
    assert page.locator("img").count() == 1 and page.locator("h1 b").count() == 0


def test_the_page_tells_of_a_restart_and_a_deletion_and_goes_on(start_daemon, tmp_path, view, visit):
    daemon = start_daemon(state=tmp_path)
    server = daemon.connect()
    network = reflex(server).network(spiked.Tick(), "kept")
    viewer = view(network)
    page = visit(viewer)

    daemon.kill()
    expect(page.locator("#trouble")).to_contain_text("The daemon cannot be reached")
    daemon.start()
    expect(page.locator("#notice")).to_have_text("The daemon restarted.")
    expect(page.locator("#trouble")).to_be_hidden()
    eventually(server.streams)
    network.refresh()
    network.step(500)
    expect(page.locator("#counted")).to_contain_text("in 500 ms, up to step 500.")

    network.delete()
    expect(page.locator("#trouble")).to_contain_text("'kept' has been deleted")
    two_layers().network(server, "kept")
    expect(page.locator("#groups .label > :first-child")).to_have_text(["upper", "lower"])
    expect(page.locator("#trouble")).to_be_hidden()

    viewer.close()
    expect(page.locator("#trouble")).to_have_text("The viewer has been closed.")
