"""What the quick paths load. import-linter, in pyproject.toml, keeps the layers in order."""

import ast
import os
import subprocess
import sys

import pytest

from gpatch.exchange.bundle import bundled_sources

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


def loaded_by(project, *arguments):
    command = [sys.executable, "-c", LISTING, *map(str, arguments)]
    # Coverage would load its own modules first, and so hide them.
    env = {name: value for name, value in os.environ.items() if not name.startswith("COVERAGE_")}
    done = subprocess.run(
        command, cwd=project.root, env=env, capture_output=True, text=True, check=True
    )
    return set(done.stderr.splitlines()[-1].split())


@pytest.mark.parametrize("command", ["check", "apply", "status"])
def test_the_quick_paths_load_no_library_and_can_start_no_process(project, command):
    loaded = loaded_by(project, command, "--target", project.stock())
    tops = {name.partition(".")[0] for name in loaded}
    assert tops - sys.stdlib_module_names <= {"gpatch", "click"}
    assert "subprocess" not in tops


def test_a_bundle_imports_only_itself_and_the_standard_library():
    sources = bundled_sources()
    own = {name.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for name in sources}
    imported = set()
    for source in sources.values():
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    assert {name.partition(".")[0] for name in imported - own} <= sys.stdlib_module_names
