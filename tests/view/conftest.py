from contextlib import ExitStack

import pytest

from tests.support.page import Page


@pytest.fixture
def view():
    """Starts viewers, which end with the test."""
    with ExitStack() as running:
        yield lambda network, **options: running.enter_context(network.view(browser=False, **options))


@pytest.fixture
def watch(view):
    """A stand-in for a page on this network, which has had its first frame."""
    with ExitStack() as pages:
        yield lambda network, **options: pages.enter_context(Page(view(network, **options).address)).frame()
