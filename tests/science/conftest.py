import os

import pytest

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
