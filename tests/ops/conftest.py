import os

import pytest


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def settings(tmp_path):
    return tmp_path / "spiked.conf"


@pytest.fixture
def configured(start_daemon, settings):
    """Starts a daemon with this text as its configuration file."""

    def start(text, *arguments, **options):
        settings.write_text(text)
        return start_daemon("--config", settings, *arguments, **options)

    return start


@pytest.fixture
def stored(start_daemon, state):
    """A daemon with a state folder."""
    return start_daemon(state=state)


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        pytest.skip("needs root, to act as another user")
