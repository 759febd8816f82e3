"""Images become drives."""

import numpy as np
import pytest

import spiked
from tests.support.networks import assert_same_bits, wired

# Its membrane after a step is that step's input.
GLASS = spiked.Tick(kicks=0, baseline_max=0, decay=1, threshold=1e6)


def seen(network, image):
    network.set_state({"membrane": 0})
    network.step(inputs=None if image is None else {"eye": image})
    return network.state()["membrane"]


@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (48, 64, 3), (3, 1000, 4), (9, 4, 1), (1080, 1920, 3)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_each_neuron_sees_its_nearest_pixel(server, shape, dtype):
    rng, size, (height, width) = np.random.default_rng(0), 60, shape[:2]
    x, y, left = rng.random(size, np.float32), rng.random(size, np.float32), rng.random(size) < 0.5
    rows, columns = (
        (y.astype(float) * height).astype(int),
        (np.abs(left - x.astype(float)) * width).astype(int),
    )
    graph = wired(server, size)
    eye = spiked.Vision(graph.all, x, y, left_eye=left, gain=0.3)
    network = graph.network(GLASS, inputs={"eye": eye})
    assert not seen(network, None).any()
    image = rng.integers(0, 256, shape, np.uint8) if dtype == np.uint8 else rng.random(shape, np.float32)
    pixels = image.reshape(height, width, -1)[rows, columns].T.astype(float) / (
        255 if dtype == np.uint8 else 1
    )
    luminance = (
        pixels[0] if len(pixels) == 1 else 0.2126 * pixels[0] + 0.7152 * pixels[1] + 0.0722 * pixels[2]
    )
    assert_same_bits(seen(network, image), (luminance * 0.3).astype(np.float32))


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


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.array([[3, 200]], np.uint16), "white level"),
        (np.array([[0, 4095]], np.int32), "range is 0 to 4095"),
        (np.array([[-3, 100]], np.int8), "range is -3 to 100"),
        (np.array([[0, 128]], np.float32), "range is 0 to 128"),
        (np.array([[-0.5, 0.5]]), "range is -0.5 to 0.5"),
    ],
)
def test_an_image_whose_white_is_in_doubt_is_refused(server, image, cause):
    graph = wired(server, 1)
    network = graph.network(GLASS, inputs={"eye": spiked.Vision([0], [1], [0])})
    for setting in (image, spiked.Vision([0], [1], [0], image=image)):
        with pytest.raises(spiked.InvalidError, match=cause):
            network.step(inputs={"eye": setting})


def test_lists_masks_and_half_floats_are_images(server):
    network = wired(server, 1).network(GLASS, inputs={"eye": spiked.Vision([0], [1], [0])})
    for white in ([[0, 255]], np.array([[False, True]]), np.array([[0, 1]], np.float16)):
        assert seen(network, white).tolist() == [1]
