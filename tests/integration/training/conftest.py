"""Data to train on."""

import pytest

from tests.integration.training.tiny import write_patches


@pytest.fixture
def patches(tmp_path):
    return write_patches(tmp_path / "patches")
