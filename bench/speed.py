"""Time gpatch against git, patch, quilt and StGit.

    python bench/speed.py VLLM_GAUDI_CLONE

Each figure is the median CPU time of whole processes, which take turns on fresh trees. gpatch is
installed into a clean virtual environment, and every tool's resulting tree is compared. It needs
quilt, StGit, GNU patch and GNU time.
"""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import speed_inputs as inputs
from speed_rebase import time_rebases, time_regrouping
from speed_wheel import time_wheels
from timing import Command, Contender, Cost, compare, judge, report, run, same_as

ROOT = Path(__file__).resolve().parent.parent


class Bench:
    def __init__(self, clone: Path, directory: Path, rounds: int) -> None:
        self.clone = clone
        self.directory = directory
        self.rounds = rounds
        self.python, self.gpatch = directory / "venv/bin/python", directory / "venv/bin/gpatch"
        run([sys.executable, "-m", "venv", directory / "venv"], directory)
        run([self.python, "-m", "pip", "install", ROOT], directory)
        os.environ["PATH"] = f"{self.python.parent}{os.pathsep}{os.environ['PATH']}"

    def compare(
        self, title: str, contenders: dict[str, Contender], times: int = 1
    ) -> dict[str, Cost]:
        return compare(title, contenders, self.directory, self.rounds * times)

    def on(self, series: Path, *arguments: str) -> Command:
        return [self.gpatch, "--series", series, *arguments]

    def history(self, count: int) -> None:
        given = inputs.history(self.clone, count, self.directory / str(count), self.gpatch)
        moved, moved_final, how_many = inputs.shifted(given, self.directory / f"{count}-shifted")
        apply, check = (self.on(given.series, verb, "--target", ".") for verb in ("apply", "check"))
        right, right_in_text = same_as(given.final), same_as(given.final, *given.binaries)
        loop = 'while read -r f; do patch -p1 -s --no-backup-if-mismatch -i "$0/$f" || exit; done'
        quilt = {"QUILT_PATCHES": str(given.text_diffs)}
        took = self.compare(
            f"{count} patches ({how_many} files shifted)",
            {
                "git apply": Contender(["git", "apply", *given.mails], given.stock, inspect=right),
                "patch loop": Contender(
                    ["sh", "-c", f'{loop} < "$0/series"', given.text_diffs],
                    given.stock,
                    inspect=right_in_text,
                ),
                "git am": Contender(
                    ["git", "am", "--keep-cr", *given.mails], given.repository, inspect=right
                ),
                "quilt push -a": Contender(
                    ["quilt", "push", "-aq"], given.stock, env=quilt, inspect=right_in_text
                ),
                "python -c pass": Contender([self.python, "-c", "pass"]),
                "apply": Contender(apply, given.stock, inspect=right),
                "apply, whole mails": Contender(
                    self.on(given.mail_series, "apply", "--target", "."), given.stock, inspect=right
                ),
                "check, unapplied": Contender(check, given.stock, exit_code=1),
                "check, applied": Contender(check, given.final),
                "apply, shifted": Contender(apply, moved, inspect=same_as(moved_final)),
                "check, unapplied, shifted": Contender(check, moved, exit_code=1),
                "check, applied, shifted": Contender(check, moved_final),
            },
        )
        for name in ("apply", "apply, whole mails"):
            judge(took, name, "git am" if count == 50 else "patch loop", 1)
        for name in ("check, unapplied", "check, applied"):
            judge(took, name, "apply", 1)
        for name in ("apply", "check, unapplied", "check, applied"):
            judge(took, f"{name}, shifted", name, 5)
        if count == 50:
            self.work_tree(given)

    def work_tree(self, given: inputs.History) -> None:
        work = given.series / "work"
        script = 'git clone -qn "$0" . && git checkout -q "$1" && shift && git am --keep-cr "$@"'
        right = same_as(given.final)
        took = self.compare(
            "A new work tree, 50 patches, warm cache",
            {
                "git clone, git am": Contender(
                    ["sh", "-c", script, self.clone, given.base, *given.mails], inspect=right
                ),
                "apply": Contender(
                    self.on(given.series, "apply"),
                    prepare=partial(shutil.rmtree, work, ignore_errors=True),
                    inspect=lambda _: right(next(work.glob("[!.]*"))),
                ),
            },
        )
        judge(took, "apply", "git clone, git am", 1.6)

    def first_command(self) -> None:
        def at_most(limit: int, place: str, tree: Path) -> None:
            size = int(run(["du", "-sm", place], tree).split()[0])
            report(f"{place} takes {size} MB (target {limit})", size <= limit)

        apply = self.on(Path("builtin:vllm-gaudi"), "apply", "--release", "v0.30.0")
        source = {"GPATCH_SOURCE_VLLM_GAUDI": str(self.clone)}
        clone = "git clone --depth 1"
        took = self.compare(
            "The first command, on the Gaudi series",
            {
                clone: Contender([*clone.split(), self.clone.as_uri(), "."]),
                "apply, cold cache": Contender(
                    apply,
                    env=source | {"GPATCH_CACHE_DIR": "cache"},
                    inspect=partial(at_most, 150, "."),
                ),
                "apply --profile vllm, warm cache": Contender(
                    [*apply, "--profile", "vllm"],
                    env=source,
                    inspect=partial(at_most, 100, "work/v0.30.0/.git"),
                ),
            },
        )
        judge(took, "apply, cold cache", clone, 8)

    def start_up(self) -> None:
        site = next(self.directory.glob("venv/lib/*/site-packages"))
        stock = inputs.unpack(self.clone, "v0.26.0", self.directory / "gaudi")
        shutil.copytree(stock / "vllm_gaudi", site / "vllm_gaudi")
        (site / "vllm_gaudi-0.26.0.dist-info").mkdir()
        (site / "vllm_gaudi-0.26.0.dist-info/METADATA").write_text("Version: 0.26.0\n")
        # A server has vLLM too, and `check` reads the files that the optional fixes change.
        vllm = ("--no-deps", "--no-compile", "vllm==0.26.0")
        run([self.python, "-m", "pip", "install", *vllm], self.directory)
        gaudi = Path("builtin:vllm-gaudi")
        run(self.on(gaudi, "apply", "--installed"), self.directory)
        run([sys.executable, "-m", "venv", "--without-pip", "other"], self.directory)
        other = ("--python", str(self.directory / "other/bin/python"))
        toml = "tomllib" if sys.version_info >= (3, 11) else "tomli"
        took = self.compare(
            "Start-up, on the Gaudi series",
            {
                "import click, tomllib": Contender([self.python, "-c", f"import click, {toml}"]),
                "check --installed": Contender(self.on(gaudi, "check", "--installed")),
                "check --installed, another Python": Contender(
                    self.on(gaudi, "check", "--installed", *other), env={"PYTHONPATH": str(site)}
                ),
                "status": Contender(self.on(gaudi, "status")),
            },
            times=8,
        )
        for name in ("check --installed", "status"):
            judge(took, name, "import click, tomllib", 2.25)
        judge(took, "check --installed, another Python", "import click, tomllib", 2.5)

    def bundle(self) -> None:
        made = inputs.forty_fixes(self.clone, self.directory / "forty", self.gpatch)
        bundle = self.directory / "fixes.pyz"
        run(self.on(made.series, "bundle", "-o", str(bundle)), self.directory)
        check: Command = [self.python, bundle, "--check", "--target", "."]
        took = self.compare(
            "A bundle of 40 fixes of 3 KB",
            {
                "python -c pass": Contender([self.python, "-c", "pass"]),
                "--check, unapplied": Contender(check, made.start, exit_code=1),
                "--check, applied": Contender(check, made.final),
            },
            times=8,
        )
        for name in ("--check, unapplied", "--check, applied"):
            judge(took, name, "python -c pass", 14)
        size = bundle.stat().st_size / 1024
        report(f"{size:.0f} KiB (target 200)", size <= 200)

    def growth(self) -> None:
        shapes = {
            "{0} fixes in {1} files": ((500, 50, 500), (5000, 500, 500), False),
            "{0} fixes in a file of {2} lines": ((20, 1, 10_000), (20, 1, 100_000), False),
            "{0} fixes in one file, every second applied": ((20, 1, 1000), (200, 1, 10_000), True),
        }
        for number, (title, (small, large, half)) in enumerate(shapes.items()):
            contenders = {}
            for size in (small, large):
                made = inputs.synthetic(self.directory / f"{number}-{size}", *size, half=half)
                contenders[title.format(*size)] = Contender(
                    self.on(made.series, "apply", "--target", "."),
                    made.start,
                    inspect=same_as(made.final),
                )
            self.compare("apply, at ten times the size", contenders)


def main() -> None:
    parts = ("50", "500", "first", "start-up", "bundle", "growth", "rebase", "split", "wheel")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="a local clone of vllm-gaudi")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=parts, action="append")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        identity = "[user]\nname = Bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n"
        (directory / "gitconfig").write_text(identity)
        os.environ["GIT_CONFIG_GLOBAL"] = str(directory / "gitconfig")
        os.environ["GPATCH_CACHE_DIR"] = str(directory / "cache")
        bench = Bench(arguments.clone.resolve(), directory, arguments.rounds)
        steps: tuple[Callable[[], None], ...] = (
            partial(bench.history, 50),
            partial(bench.history, 500),
            bench.first_command,
            bench.start_up,
            bench.bundle,
            bench.growth,
            partial(time_rebases, bench.gpatch, bench.clone, directory, bench.rounds),
            partial(time_regrouping, bench.gpatch, directory, bench.rounds),
            partial(time_wheels, bench.gpatch, directory, bench.rounds),
        )
        for part, step in zip(parts, steps, strict=True):
            if part in (arguments.only or parts):
                step()


if __name__ == "__main__":
    main()
