"""Time `rebase` beside git and StGit, and `refresh`: on real history, a long file, many fixes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from speed_inputs import LAST_COMMIT, unpack
from timing import Command, Contender, compare, judge, report, run, same_as

_MOST_SECONDS = 15
_MOST_MEGABYTES = 500
_COMMENT = b"# A comment that the new release adds.\n"
_FUNCTION = "def function_{0}(value):\n    total = value + {0}\n    return total * {0}\n\n\n"
_REBASE = ("rebase", "--from", "old", "--to", "new", "--no-verify")


class Stack(NamedTuple):
    """Fixes on the tag `old`, as commits and as a series. The tag `new` adds a comment."""

    repository: Path
    series: Path
    final: Path  # `new` with the fixes, as git rebases them
    commented: str  # the path that has the comment


def time_rebases(gpatch: Path, clone: Path, directory: Path, rounds: int) -> None:
    """Print each comparison. `gpatch` is the installed program, and `directory` is for scratch."""
    stack = _stack(gpatch, _history(clone, 50, directory / "history"))
    title = "Rebasing 50 commits of vllm-gaudi, with a comment added to their most changed file"
    costs = compare(title, _rebases(gpatch, stack, 50), directory, rounds)
    judge(costs, "rebase", "git rebase", 10)

    stack = _stack(gpatch, _synthetic(20, 1, 100_000, directory / "long"))
    title = "Rebasing 20 fixes in a Python file of 100,000 lines"
    seconds, megabytes = compare(title, _rebases(gpatch, stack, 20), directory, rounds)["rebase"]
    is_reached = seconds < _MOST_SECONDS and megabytes < _MOST_MEGABYTES
    target = f"target {_MOST_SECONDS} s, {_MOST_MEGABYTES} MB"
    report(f"{seconds:.1f} s, {megabytes:.0f} MB ({target})", is_reached)

    _time_growth(gpatch, "ten to a file of 500 lines", {100: 10, 1000: 100}, 500, directory, rounds)
    _time_growth(gpatch, "in one file of 5,000 lines", {50: 1, 500: 1}, 5000, directory, rounds)


def time_regrouping(gpatch: Path, directory: Path, rounds: int) -> None:
    """`split --by-file` of a fix with a line in each file, and `squash` of the parts."""
    contenders, sizes = {}, (100, 1000)
    for count in sizes:
        repository = directory / f"{count}-files" / "repository"
        repository.mkdir(parents=True)
        files = {repository / f"module{n}.py": _FUNCTION.format(n) for n in range(count)}
        for file, text in files.items():
            file.write_text(text)
        _start(repository)
        for file, text in files.items():
            file.write_text(text.replace("+", "-"))
        patch, whole, parts = map(repository.with_name, ("team.patch", "whole", "parts"))
        patch.write_bytes(run(["git", "diff"], repository))
        whole.mkdir()
        run([gpatch, "import", patch, "--git", repository, "-r", "old"], whole)
        run(["rm", "-rf", "work"], whole)
        run(["cp", "-a", whole, parts], directory)
        split: Command = [gpatch, "split", "team", "--by-file"]
        run(split, parts)
        first, *rest = (file.stem for file in parts.glob("patches/old/*.patch"))
        contenders[f"split, {count} files"] = Contender(split, whole, inspect=_has_patches(count))
        contenders[f"squash, {count} files"] = Contender(
            [gpatch, "squash", *rest, "--into", first], parts, inspect=_has_patches(1)
        )
    took = compare("Ten times the files, with a fix for each", contenders, directory, rounds)
    for command in ("split", "squash"):
        judge(took, f"{command}, {sizes[1]} files", f"{command}, {sizes[0]} files", 12)


def _has_patches(count: int) -> Callable[[Path], None]:
    def inspect(tree: Path) -> None:
        if len(list(tree.glob("patches/old/*.patch"))) != count:
            raise SystemExit(f"the series does not have {count} patches")

    return inspect


def _time_growth(
    gpatch: Path, shape: str, files: dict[int, int], lines: int, directory: Path, rounds: int
) -> None:
    """`files` has the number of files for each number of fixes."""
    contenders = {}
    for fixes, count in files.items():
        stack = _stack(gpatch, _synthetic(fixes, count, lines, directory / f"{fixes}-in-{count}"))
        rebases = _rebases(gpatch, stack, fixes)
        contenders[f"git rebase, {fixes} fixes"] = rebases["git rebase"]
        contenders[f"rebase, {fixes} fixes"] = rebases["rebase"]
        contenders[f"refresh, {fixes} fixes"] = _refresh(gpatch, stack)
    took = compare(f"Ten times the fixes, {shape}", contenders, directory, rounds)
    few, many = files
    for command in ("rebase", "refresh"):
        judge(took, f"{command}, {many} fixes", f"{command}, {few} fixes", 12)


def _rebases(gpatch: Path, stack: Stack, count: int) -> dict[str, Contender]:
    """git and StGit start with a checkout, while gpatch also makes the new release's work tree."""
    right = same_as(stack.final)
    tree = stack.repository.parent.with_name("tree")

    def prepare_git() -> None:
        run(["git", "update-index", "--refresh"], tree)  # the copy has changed every file's inode

    def prepare_stgit() -> None:
        prepare_git()
        run(["stg", "init"], tree)
        run(["stg", "uncommit", "--number", str(count)], tree)

    return {
        "git rebase": Contender(
            ["git", "rebase", "new"], stack.repository, prepare=prepare_git, inspect=right
        ),
        "stg rebase": Contender(
            ["stg", "rebase", "new"], stack.repository, prepare=prepare_stgit, inspect=right
        ),
        "rebase": Contender(
            [gpatch, *_REBASE], stack.series, inspect=lambda tree: right(tree / "work/new")
        ),
    }


def _refresh(gpatch: Path, stack: Stack) -> Contender:
    """A comment is added to the first fix, which moves the lines of all later fixes in its file."""
    edited = stack.series.with_name("edited")
    run(["cp", "-a", stack.series, edited], edited.parent)
    run([gpatch, "apply", "-r", "old"], edited)
    _add_comment(edited / "work/old" / stack.commented)

    def inspect(tree: Path) -> None:
        if b"+" + _COMMENT not in (tree / "patches/old/fix-0.patch").read_bytes():
            raise SystemExit("refresh did not write the edit")

    return Contender([gpatch, "refresh", "fix-0", "-r", "old"], edited, inspect=inspect)


def _history(clone: Path, count: int, directory: Path) -> Path:
    base = f"{LAST_COMMIT}~{count}"
    repository = _start(unpack(clone, base, directory / "repository"))
    for commit in run(["git", "rev-list", "--reverse", f"{base}..{LAST_COMMIT}"], clone).split():
        diff = run(["git", "diff-tree", "-p", "--binary", commit.decode()], clone)
        run(["git", "apply", "--index"], repository, diff)
        run(["git", "commit", "-m", f"Fix {commit.decode()[:12]}"], repository)
    return repository


def _synthetic(fixes: int, files: int, lines: int, directory: Path) -> Path:
    """Each fix changes one line of a function of its own."""
    repository, functions = directory / "repository", lines // _FUNCTION.count("\n")
    repository.mkdir(parents=True)
    for number in range(files):
        own = range(number * functions, (number + 1) * functions)
        (repository / f"module{number}.py").write_text("".join(map(_FUNCTION.format, own)))
    _start(repository)
    for fix in range(fixes):
        function = (2 * fix + 1) * functions * files // (2 * fixes)
        file = repository / f"module{function // functions}.py"
        file.write_text(file.read_text().replace(f"+ {function}\n", f"- {function}\n"))
        run(["git", "commit", "-am", f"Fix {fix}"], repository)
    return repository


def _start(repository: Path) -> Path:
    for step in (["init", "-b", "main"], ["add", "-Af"], ["commit", "-m", "Old"], ["tag", "old"]):
        run(["git", *step], repository)
    return repository


def _stack(gpatch: Path, repository: Path) -> Stack:
    """Add the new release to a repository whose branch has the fixes, and import those."""
    series, final, mails = (repository.with_name(name) for name in ("series", "final", "mails"))
    run(["git", "format-patch", "--binary", "-o", mails, "old"], repository)
    listing = run(["git", "log", "--reverse", "--format=", "--name-only", "old.."], repository)
    [(commented, _)] = Counter(re.findall(r".+\.py$", listing.decode(), re.M)).most_common(1)
    run(["git", "checkout", "old"], repository)
    _add_comment(repository / commented)
    steps: list[Command] = [["commit", "-am", "New"], ["tag", "new"], ["checkout", "main"], ["gc"]]
    for step in steps:
        run(["git", *step], repository)
    run(["cp", "-a", repository, final], repository)
    run(["git", "rebase", "new"], final)
    series.mkdir()
    run([gpatch, "import", mails, "--git", repository, "-r", "old"], series)
    run([gpatch, "release", "add", "new"], series)
    run(["rm", "-rf", "work"], series)
    return Stack(repository, series, final, commented)


def _add_comment(file: Path) -> None:
    file.write_bytes(_COMMENT + file.read_bytes())
