"""A project whose fixes have tests, which run in the interpreter that runs these."""

import sys

from support.project import Project, write

PYTHON = ("--python", sys.executable)
# Each run is a pytest of its own, and starts sooner without the plugins that are installed here.
SETTINGS = {"test": {"env": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}}}
PLUS = {"pkg/calc.py": ("a - b", "a + b")}
PI = {"pkg/calc.py": ("math.e", "math.pi")}
TEST_PLUS = "from pkg import calc\n\ndef test_plus():\n    assert calc.add(2, 1)[0] == 3\n"
TEST_PI = "from pkg import calc\n\ndef test_pi():\n    assert calc.area(1) > 3\n"


def with_a_tested_fix(directory, test=TEST_PLUS, settings=None, **keys):
    project = Project(directory)
    project.append({"test": SETTINGS["test"] | (settings or {})})
    project.add_fix("plus", PLUS, **(keys or {"test": "tests/test_plus.py"}))
    write(project.root, {"tests/test_plus.py": test})
    return project


def add_pi(project, test=TEST_PI, **keys):
    project.add_fix("pi", PI, test="tests/test_pi.py", **keys)
    write(project.root, {"tests/test_pi.py": test})


def verify(project, *args, code=0):
    return project.run("verify", *PYTHON, "--json", *args, code=code)


def row(result, name="plus"):
    (found,) = (each for each in result.json["fixes"] if each["name"] == name)
    return found


def standing(project, name="plus"):
    return row(project.run("status", "--json", "-r", "v1"), name)["standing"]
