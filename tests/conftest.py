import os

import pytest
from hypothesis import HealthCheck, settings

from support.project import with_three_fixes

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """Keep the user's git and gpatch settings out of every test. pip keeps its own."""
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("GIT_", "GPATCH_")) or name in ("FORCE_COLOR", "GITHUB_ACTIONS"):
            monkeypatch.delenv(name)
    (home / "gitconfig").write_text(
        "[user]\nname = Tests\nemail = tests@example.invalid\n[init]\ndefaultBranch = main\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GPATCH_CONFIG", str(home / "config.toml"))
    monkeypatch.setenv("GPATCH_CACHE_DIR", str(home / "cache"))
    monkeypatch.setenv("COLUMNS", "80")
    return home


@pytest.fixture
def project(tmp_path):
    return with_three_fixes(tmp_path)
