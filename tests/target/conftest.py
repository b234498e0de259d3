import pytest

from support.installs import Environment


@pytest.fixture
def env(tmp_path):
    return Environment(tmp_path / "env")
