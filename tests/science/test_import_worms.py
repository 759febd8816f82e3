"""Published C. elegans files. SPIKED_WORM_DATA names a copy of the folder c302/data of openworm/c302."""

import os
from pathlib import Path

import pytest

from spiked.importing import read_connectome
from tests.science.tables import edges_of

pytestmark = pytest.mark.filterwarnings("ignore::spiked.importing.DataWarning")


@pytest.fixture
def folder():
    pytest.importorskip("python_calamine")
    if "SPIKED_WORM_DATA" not in os.environ:
        pytest.skip("needs the data of openworm/c302: set SPIKED_WORM_DATA")
    return Path(os.environ["SPIKED_WORM_DATA"])


@pytest.mark.parametrize("suffix", ["xls", "xlsx"])
def test_varshney(folder, suffix):
    path = folder / f"NeuronConnectFormatted.{suffix}"
    whole, chemical = read_connectome(path, electrical="sum"), read_connectome(path)
    assert (whole.neurons, whole.edges, whole.synapses) == (279, 2993, 8171)
    assert (chemical.edges, chemical.synapses) == (2194, 6394)


@pytest.mark.parametrize("animal", [1, 8])
def test_witvliets_matrices_by_target_equal_their_lists(folder, animal):
    matrix = read_connectome(folder / f"synapse_count_matrices.xlsx#Dataset{animal}")
    assert edges_of(matrix) == edges_of(read_connectome(folder / f"witvliet_2020_{animal}.xlsx"))


def test_cooks_matrices(folder):
    book = folder / "SI 5 Connectome adjacency matrices.xlsx"
    assert edges_of(read_connectome(f"{book}#hermaphrodite chemical"))["I1L", "I2L"] == 10
    gaps = edges_of(read_connectome(f"{book}#herm gap jn asymmetric"))
    assert gaps["I1L", "I2L"] == gaps["I2L", "I1L"] == 2


def test_whites_list_with_spaces_in_its_header_and_tabs_below(folder):
    adult = read_connectome(folder / "aconnectome_white_1986_A.csv")
    assert (adult.edges, edges_of(adult)["ADAL", "AIBR"]) == (1629, 2)
