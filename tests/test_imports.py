"""What the quick paths load. import-linter, in pyproject.toml, keeps the layers in order."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import gpatch

PACKAGE = Path(gpatch.__file__).parent
LISTING = """
import sys
import click
try:
    import tomllib
except ImportError:
    import tomli
before = set(sys.modules)
from gpatch.app.main import run
assert run(sys.argv[1:]) in (0, 1)
print(*set(sys.modules) - before, file=sys.stderr)
"""
CHECK = """
    errors
    commands commands.check commands.failure commands.main commands.options commands.output
    commands.selection commands.session commands.states commands.targets
    series series.find series.load series.model series.patches series.toml
"""


def loaded_by(project, *arguments):
    command = [sys.executable, "-c", LISTING, *map(str, arguments)]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=True)
    return set(done.stderr.splitlines()[-1].split())


def test_check_loads_just_these_of_gpatchs_modules_above_the_engine(project):
    loaded = loaded_by(project, "check", "--target", project.stock())
    own = {name.removeprefix("gpatch.") for name in loaded if name.startswith("gpatch.")}
    assert {name for name in own if not name.startswith(("weave", "target"))} == set(CHECK.split())
    assert not own & {"weave.braid", "weave.search", "target.journal", "target.writing"}


@pytest.mark.parametrize("command", ["check", "apply", "status"])
def test_the_quick_paths_load_no_library_and_can_start_no_process(project, command):
    loaded = loaded_by(project, command, "--target", project.stock())
    tops = {name.partition(".")[0] for name in loaded}
    assert tops - sys.stdlib_module_names <= {"gpatch", "click"}
    assert "subprocess" not in tops


@pytest.mark.parametrize("layer", ["target", "weave"])
def test_the_engine_needs_only_the_standard_library(layer):
    tops = set()
    for file in (PACKAGE / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                tops |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                tops.add(node.module.partition(".")[0])
    assert tops - sys.stdlib_module_names == {"gpatch"}
