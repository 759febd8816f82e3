import os

import pytest

import spiked
from tests.science import circuit

os.environ["MPLBACKEND"] = "agg"


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="edges.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture(scope="session")
def data(shared):
    return shared / "data"


@pytest.fixture
def brain(server):
    return spiked.read_connectome(*circuit.tables()).upload(server, "toy")


@pytest.fixture
def sugar(brain):
    return brain.select(sub_class="sugar/water")


@pytest.fixture
def mn9(brain):
    return brain.select(cell_type="CB0701")
