"""Score `gpatch rebase`, `git apply -3` and GNU patch on patches that were ported forward by hand.

PORTS_TSV has the columns old_commit, old_patch, old_release, new_commit, new_patch and new_release.
Each row names one big patch of SGLang, as CLONE had it for two releases. Every file that the
older patch changes is one fix. It is ported from the old release's wheel to the new one's,
and the new patch is the answer. A result is equal if it has the answer's syntax tree.

Exits 1 unless gpatch has more equal results than each peer, and no flawed one.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import re
import subprocess
import sys
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ports import GPATCH, Row, Score, flaws, meaning, print_table, tally
from timing import Command, run

PEERS = {"git_apply_3": "git apply -3", "gnu_patch": "patch -p1 --force --no-backup-if-mismatch -i"}
SERIES = """\
format = 1
upstream.sglang.archive = "{wheels}/{{version}}"
release.old.sglang = "{old_release}"
release.new.sglang = "{new_release}"
"""


class File(NamedTuple):
    """A file in each release, without and with its patch."""

    path: str
    base: bytes
    fixed: bytes
    onto: bytes
    answer: bytes


def unpacked(wheels: Path, release: str) -> Path:
    """The Python files of a release's wheel, which is downloaded once."""
    if not (wheels / release).exists():
        with TemporaryDirectory() as scratch:
            options = ("--no-deps", "--only-binary=:all:", "--dest", scratch)
            run([sys.executable, "-m", "pip", "download", *options, f"sglang=={release}"], wheels)
            with zipfile.ZipFile(next(Path(scratch).iterdir())) as wheel:
                names = [name for name in wheel.namelist() if name.endswith(".py")]
                wheel.extractall(wheels / release, names)
    return wheels / release


def patched(diff: bytes, path: str, data: bytes, directory: Path) -> bytes | None:
    """What a file becomes, if git can apply its diff."""
    file = directory / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
    done = subprocess.run(["git", "apply", "-p2"], cwd=directory, input=diff, capture_output=True)
    return None if done.returncode else file.read_bytes()


def files_of(row: Row, clone: Path, wheels: Path, directory: Path) -> Iterator[File]:
    """Those that are in both wheels, unless a patch does not apply to its wheel's file."""

    def diffs(side: str) -> dict[str, bytes]:
        text = run(["git", "show", f"{row[f'{side}_commit']}:{row[f'{side}_patch']}"], clone)
        parts = re.split(rb"(?m)^(?=diff --git )", text)[1:]
        return {part.split()[2].decode().removeprefix("a/python/"): part for part in parts}

    old, new = (unpacked(wheels, row[f"{side}_release"]) for side in ("old", "new"))
    answers = diffs("new")
    for path, diff in diffs("old").items():
        if (old / path).is_file() and (new / path).is_file():
            base, onto = (old / path).read_bytes(), (new / path).read_bytes()
            fixed = patched(diff, path, base, directory)
            answer = patched(answers[path], path, onto, directory) if path in answers else onto
            if fixed and answer:
                yield File(path, base, fixed, onto, answer)


def commit(repository: Path, files: dict[str, bytes]) -> None:
    for path, data in files.items():
        (repository / path).parent.mkdir(parents=True, exist_ok=True)
        (repository / path).write_bytes(data)
    run(["git", "add", "-A"], repository)
    run(["git", "-c", "user.name=bench", "-c", "user.email=", "commit", "-qm", "bench"], repository)


def score(row: Row, clone: Path, wheels: Path, python: str, directory: Path) -> Iterator[Score]:
    repository, series = directory / "repository", directory / "series"
    (series / "patches/old").mkdir(parents=True)
    files = {
        f"fix-{number}": file
        for number, file in enumerate(files_of(row, clone, wheels, directory / "scratch"))
    }
    run(["git", "init", "--quiet", repository], directory)
    for side in ("base", "fixed", "onto"):
        commit(repository, {file.path: getattr(file, side) for file in files.values()})
    toml = SERIES.format(wheels=wheels, **row)
    for fix, file in files.items():
        diff = run(["git", "diff", "--full-index", "HEAD~2", "HEAD~", "--", file.path], repository)
        (series / f"patches/old/{fix}.patch").write_bytes(diff)
        toml += f'[[fix]]\nname = "{fix}"\nreleases = ["old"]\n'
    (series / "series.toml").write_text(toml)

    def scored(file: File, tool: str, command: Command | None, *how: str) -> Score:
        """Run a command that patches the new release's file. None stands for a refusal."""
        name = f"{row['new_release']}:{file.path}"
        is_refused = (
            not command or subprocess.run(command, cwd=repository, capture_output=True).returncode
        )
        result = (repository / file.path).read_bytes()
        run(["git", "reset", "--quiet", "--hard"], repository)
        if is_refused:
            return Score(name, row["repo"], tool, "refused", [], *how)
        outcome = "equal" if meaning(result) == meaning(file.answer) else "different"
        gained = flaws(result) and flaws(result) - flaws(file.onto) - flaws(file.fixed)
        return Score(name, row["repo"], tool, outcome, sorted(gained), *how)

    gpatch = [python, "-m", "gpatch"]
    run([*gpatch, "refresh", "-r", "old"], series)
    rebase = [*gpatch, "rebase", "--from=old", "--to=new", "--no-verify", "--json"]
    report = subprocess.run(rebase, cwd=series, stdout=subprocess.PIPE).stdout
    for fix in json.loads(report)["fixes"]:
        file, patch = files[fix["name"]], series / f"patches/new/{fix['name']}.patch"
        apply: Command | None = ["git", "apply", patch] if patch.exists() else None
        detail = ", ".join([each["reason"] for each in fix["conflicts"]] or fix["rules"])
        command = ["true"] if fix["method"] == "upstreamed" else apply
        yield scored(file, GPATCH, command, fix["method"], detail)
        for tool, words in PEERS.items():
            yield scored(file, tool, [*words.split(), series / f"patches/old/{patch.name}"])


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("ports", type=Path, metavar="PORTS_TSV")
    add(
        "clone", type=Path, metavar="CLONE", help="a local clone of the repository with the patches"
    )
    add("--wheels", type=Path, metavar="DIRECTORY", help="keep the unpacked wheels here")
    add("--python", default=sys.executable, help="the interpreter whose gpatch is scored")
    add("--results", default=os.devnull, metavar="FILE", help="write each score as a line of JSON")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # about the corpus's own code
    with options.ports.open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    scores: list[Score] = []
    for row in rows:
        with TemporaryDirectory(prefix="gpatch-ports-") as scratch:
            directory = Path(scratch)
            os.environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GPATCH_CACHE_DIR": f"{scratch}/cache"}
            wheels = (options.wheels or directory).resolve()
            wheels.mkdir(parents=True, exist_ok=True)
            scores += score(row, options.clone, wheels, options.python, directory)
    Path(options.results).write_text("".join(f"{json.dumps(x._asdict())}\n" for x in scores))
    own = [each for each in scores if each.tool == GPATCH]
    tallies = tally(scores, lambda each: each.tool)
    print_table(f"{len(own)} files", tallies)
    print_table("gpatch by method", tally(own, lambda each: each.method))
    is_best = all(tallies[GPATCH]["equal"] > tallies[tool]["equal"] for tool in PEERS)
    return int(not is_best or bool(tallies[GPATCH]["flawed"]))


if __name__ == "__main__":
    sys.exit(main())
