"""What a series adds to a project must not break the project's own tools."""

import subprocess
import sys

import pytest

from support.index import BUGGY
from support.project import write


@pytest.mark.slow
def test_mypy_passes_in_a_clone_with_two_packages_that_ship_tests(app, index):
    write(app.root, {"conftest.py": ""})
    for name in ("one", "another-one"):
        index.wheel(name, "1", {"code.py": BUGGY, "test_upstream.py": ""})
        app.fix(f"{name}==1", "code.py")
    command = [sys.executable, "-m", "mypy", "."]
    done = subprocess.run(command, cwd=app.clone().root, capture_output=True, text=True)
    assert done.stdout == "Success: no issues found in 3 source files\n"
