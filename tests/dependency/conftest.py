import os
import sys
from pathlib import Path

import pytest

from support.index import BUGGY, App, Index


@pytest.fixture
def index(tmp_path, monkeypatch):
    """An index with `lib` 1.0. No installer has any setting but those that a test gives it."""
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_", "POETRY_", "PDM_", "PIPENV_")) or name == "VIRTUAL_ENV":
            monkeypatch.delenv(name)
    for name, value in {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_RETRIES": "0",
        "UV_PYTHON_DOWNLOADS": "never",
        "POETRY_KEYRING_ENABLED": "false",
        "POETRY_VIRTUALENVS_CREATE": "false",
        "PDM_CHECK_UPDATE": "false",
        "PIPENV_VENV_IN_PROJECT": "1",
        "XDG_STATE_HOME": tmp_path / "state",
        "GPATCH_CACHE_DIR": tmp_path / "cache/gpatch",
        "XDG_CACHE_HOME": tmp_path / "cache",
        "XDG_CONFIG_HOME": tmp_path / "config",
        "XDG_DATA_HOME": tmp_path / "data",
    }.items():
        monkeypatch.setenv(name, str(value))
    index = Index(tmp_path / "index")
    index.wheel("lib", "1.0", {"lib/__init__.py": BUGGY})
    monkeypatch.setenv("GPATCH_CONFIG", str(index.config))
    yield index
    index.close()


@pytest.fixture
def app(tmp_path, index):
    """A project that installs `lib` from a requirements file."""
    return App(tmp_path / "app", {"requirements.txt": f"--index-url {index.url}\nlib==1.0\n"})
