"""Patches as other tools write them, and a way to import them."""

from difflib import unified_diff

from support.project import CALC, write

PLUS = CALC.replace("a - b", "a + b")
PI = CALC.replace("math.e", "math.pi")
BOTH = PLUS.replace("math.e", "math.pi")


def diff(old, new, path="pkg/calc.py", prefixes=("a/", "b/")):
    names = (prefix + path for prefix in prefixes)
    return "".join(unified_diff(old.splitlines(True), new.splitlines(True), *names))


def imported(project, files, path="", *flags, code=0):
    write(project.directory / "in", files)
    return project.run("import", project.directory / "in" / path, *flags, code=code)
