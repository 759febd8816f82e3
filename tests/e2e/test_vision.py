"""Images become drives."""

import numpy as np
import pytest

import spiked
from tests.support.networks import wired

# Its membrane after a step is that step's input.
GLASS = spiked.Tick(kicks=0, baseline_max=0, decay=1, threshold=1e6)
REC_709 = [0.2126, 0.7152, 0.0722]


def seen(network, image):
    network.set_state({"membrane": 0})
    network.step(inputs=None if image is None else {"eye": image})
    return network.state()["membrane"]


@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (48, 64, 3), (3, 1000, 4), (9, 4, 1), (1080, 1920, 3)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_each_neuron_sees_its_nearest_pixel(server, shape, dtype):
    rng, size, (height, width) = np.random.default_rng(0), 60, shape[:2]
    rows, columns, left = rng.integers(0, height, size), rng.integers(0, width, size), rng.random(size) < 0.5
    # Within a pixel, on the side that is nearest to it however its centre is defined.
    x, y = (
        (columns + 0.5 + (columns / max(width - 1, 1) - 0.5) * 0.9) / width,
        (rows + 0.5 + (rows / max(height - 1, 1) - 0.5) * 0.9) / height,
    )
    graph = wired(server, size)
    eye = spiked.Vision(graph.all, np.where(left, 1 - x, x), y, left_eye=left, gain=0.3)
    network = graph.network(GLASS, inputs={"eye": eye})
    assert not seen(network, None).any()
    levels = rng.integers(0, 256, shape, np.uint8)
    pixels = levels.reshape(height, width, -1)[rows, columns] / 255
    luminance = pixels[:, 0] if pixels.shape[1] == 1 else pixels[:, :3] @ REC_709
    image = levels if dtype == np.uint8 else levels / np.float32(255)
    np.testing.assert_allclose(seen(network, image), 0.3 * luminance, rtol=1e-6)


def test_corners_and_a_change_of_size_from_another_client(server, daemon):
    graph = wired(server, 4)
    eye = spiked.Vision(
        graph.all, [0, 1, 0, 1], [0, 0, 1, 1], left_eye=[0, 0, 1, 1], image=[[0.25, 0.5], [0.75, 1]]
    )
    network = graph.network(GLASS)
    elsewhere = daemon.connect().network(network.id)
    assert seen(network, eye).tolist() == [0.25, 0.5, 1, 0.75]
    assert seen(elsewhere, np.array([[255, 9, 0]], np.uint8)).tolist() == [1, 0, 0, 1]


def test_an_image_drives_exp_lif_too(server):
    graph = wired(server, 2)
    eye = spiked.Vision(graph.all, [0, 1], [0, 0], gain=20, image=[[0.0, 1.0]])
    dark, bright = graph.network(spiked.ExpLIF(), inputs={"eye": eye}).step(seconds=0.1, counts=True).counts
    assert dark == 0 < bright


@pytest.mark.parametrize(
    "setting",
    [
        np.zeros((4, 4, 2), np.uint8),
        np.zeros((0, 4), np.uint8),
        np.full((2, 2), 256),
        np.full((2, 2), np.nan),
        spiked.Vision([0], [1.5], [0]),
        spiked.Vision([0], [0], [np.nan]),
        spiked.Vision([0], [0, 1], [0, 1]),
    ],
)
def test_bad_images_and_coordinates_are_refused(server, setting):
    network = wired(server, 1).network(GLASS, inputs={"eye": spiked.Vision([0], [0], [0], image=[[0.5]])})
    with pytest.raises(spiked.InvalidError):
        network.step(inputs={"eye": setting})
    assert seen(network, None).tolist() == [0.5]
