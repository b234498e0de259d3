"""Every command's --json keeps the keys and values that format 1 had. It may gain keys.

tests/format1/json.json holds what format 1 printed for the commands below. Never regenerate it.
"""

import json
import re
from pathlib import Path

from support.history import commit
from support.project import write
from support.proving import PYTHON, with_a_tested_fix

FROZEN = Path(__file__).with_name("format1") / "json.json"
# Sentences for people, and values that depend on the machine: only their type is promised.
FREE = {"reason", "message", "hint", "place", "log", "python", "size", "items"}
IMPORTED = """\
--- a/pkg/calc.py
+++ b/pkg/calc.py
@@ -10,3 +10,3 @@
     if value < 0:
-        raise ValueError(value)
+        raise ArithmeticError(value)
     return value
"""


def comparable(value, directory):
    if isinstance(value, dict):
        return {
            key: type(each).__name__ if key in FREE else comparable(each, directory)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [comparable(each, directory) for each in value]
    if isinstance(value, str):
        value = value.replace(str(directory), "TMP")
        return re.sub(r"\b[0-9a-f]{40}\b|^[0-9a-f]{7,12}(?= )", "COMMIT", value)
    return value


def keys_of(old, new):
    """`new`, without the keys that `old` lacks."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: keys_of(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(keys_of, old, new))
    return new


def run_every_command(directory):
    project, outputs = with_a_tested_fix(directory), {}

    def run(line, *more, cwd=None):
        result = project.run(*line.split(), *more, "--json", cwd=cwd, code=None)
        output = {"exit": result.code, "json": comparable(result.json, directory)}
        outputs[f"{len(outputs) + 1}: {line}"] = output

    project.add_fix("label", {"pkg/calc.py": ('"sum"', '"total"')}, after=["plus"])
    target = project.stock()
    (directory / "other").mkdir()
    run("init --git ../upstream -r v1", cwd=directory / "other")
    for line in ("lock", "fetch", "refresh", "apply", "check", "revert label", "reset", "lint"):
        run(line)
    for line in ("check", "apply --dry-run", "apply", "status", "revert --dry-run", "revert"):
        run(f"{line} --target ../target")
    write(target, {"pkg/calc.py": ("a - b", "a * b")})
    run("check --target ../target")
    run("apply --test", *PYTHON)
    run("test", *PYTHON)
    run("verify --hunks --subsets", *PYTHON)
    for line in ("status", "show plus", "bundle -o fixes.pyz", "export --mbox fixes.mbox", "docs"):
        run(line)
    write(directory, {"raise.patch": IMPORTED})
    run("import ../raise.patch")
    run("rename raise arithmetic")
    run("drop arithmetic")

    commit(project.upstream, "Describe it", {"README": "Sums.\n"}, tag="described")
    commit(project.upstream, "Multiply", {"pkg/calc.py": ("a - b", "a * b")}, tag="v2")
    run("pick described")
    run("forecast")
    run("forecast --verify", *PYTHON)
    run("bisect plus --bad v2")
    run("release add v2")
    run("rebase --from v1 --to v2 --dry-run")
    run("rebase --from v1 --to v2")
    run("rebase --abort")
    run("retire plus -r v2 --why Gone")
    run("release drop v2")
    run("new empty")
    for line in ("cache", "cache clear logs"):
        outputs[line] = sorted(project.run(*line.split(), "--json").json["items"][0])
    return outputs


def test_every_command_keeps_its_json_and_exit_code(tmp_path):
    frozen = json.loads(FROZEN.read_text())
    assert keys_of(frozen, run_every_command(tmp_path)) == frozen
