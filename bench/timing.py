"""Timing whole processes that take turns, each on a tree of its own."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import NamedTuple

Command = Sequence[str | Path]


class Cost(NamedTuple):
    seconds: float  # of CPU, in the process and its children
    megabytes: float


@dataclass
class Contender:
    """`command` runs in `tree`, which is first made a fresh copy of `start`, or else emptied."""

    command: Command
    start: Path | None = None
    exit_code: int = 0
    env: Mapping[str, str] = field(default_factory=dict)
    prepare: Callable[[], object] = lambda: None
    inspect: Callable[[Path], object] = lambda tree: None  # raises if the result is wrong


def run(command: Command, cwd: Path, stdin: bytes = b"") -> bytes:
    done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, check=False)
    if done.returncode:
        raise SystemExit(
            f"{' '.join(map(str, command))[:200]} failed:\n{(done.stderr or done.stdout).decode()}"
        )
    return done.stdout


def compare(
    title: str, contenders: Mapping[str, Contender], directory: Path, rounds: int
) -> dict[str, Cost]:
    """Print and return each contender's cost. `directory` is for scratch."""
    costs = _measure(contenders, directory / "tree", rounds)
    print(f"\n{title}")
    for name, cost in costs.items():
        print(f"  {name:44} {cost.seconds * 1000:8.0f} ms {cost.megabytes:5.0f} MB")
    return costs


def _measure(contenders: Mapping[str, Contender], tree: Path, rounds: int) -> dict[str, Cost]:
    """A first round warms the caches, measures memory and checks the results."""
    megabytes = {}
    peak = tree.with_name("peak")
    for name, contender in contenders.items():
        # A child inherits its parent's peak, so the small GNU time stands between them.
        _seconds(name, contender, tree, ["time", "--quiet", "--format=%M", f"--output={peak}"])
        megabytes[name] = int(peak.read_text()) / 1024
        contender.inspect(tree)
    turns = [{n: _seconds(n, each, tree) for n, each in contenders.items()} for _ in range(rounds)]
    return {n: Cost(median(turn[n] for turn in turns), megabytes[n]) for n in contenders}


def _seconds(name: str, contender: Contender, tree: Path, wrapper: Command = ()) -> float:
    shutil.rmtree(tree, ignore_errors=True)
    run(["cp", "-a", contender.start, tree] if contender.start else ["mkdir", tree], tree.parent)
    contender.prepare()
    log = tree.with_name("last.log")
    with log.open("wb") as output:
        process = subprocess.Popen(
            [*wrapper, *contender.command],
            cwd=tree,
            env={**os.environ, **contender.env},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != contender.exit_code:
        raise SystemExit(f"{name} exited {process.returncode}:\n{log.read_text()[-2000:]}")
    return usage.ru_utime + usage.ru_stime


def same_as(expected: Path, *ignored: str) -> Callable[[Path], None]:
    """A check of every file's bytes and execute bit. `ignored` are names of files to pass over."""
    skipped = {".git", ".gpatch", ".pc", *ignored}

    def files_in(tree: Path) -> set[tuple[Path, bytes, bool]]:
        paths = (path.relative_to(tree) for path in tree.rglob("*") if path.is_file())
        kept = (path for path in paths if not skipped.intersection(path.parts))
        return {(p, (tree / p).read_bytes(), os.access(tree / p, os.X_OK)) for p in kept}

    def inspect(tree: Path) -> None:
        if wrong := sorted({str(path) for path, *_ in files_in(tree) ^ files_in(expected)}):
            raise SystemExit(f"the result differs in {', '.join(wrong)}")

    return inspect


def judge(costs: Mapping[str, Cost], name: str, against: str, target: float) -> None:
    ratio = costs[name].seconds / costs[against].seconds
    report(f"{name} / {against} = {ratio:.2f} (target {target})", ratio <= target)


def report(figure: str, is_reached: bool) -> None:
    print(f"  => {figure}: {'reached' if is_reached else 'NOT REACHED'}")
