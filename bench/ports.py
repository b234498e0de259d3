"""Score `gpatch rebase`, git's three-way merge and wiggle on fixes that maintainers ported by hand.

PORTS_TSV has the columns id, repo, source and port. The patch is what the commit `source` does to
*.py, it is rebased onto the parent of `port`, and `port` is the answer. A result is equal if every
file that it or the patch touches has the answer's syntax tree.

Exits 1 unless gpatch has more equal results than each peer, fewer different ones than wiggle, no
flawed one and no crash.
"""

from __future__ import annotations

import argparse
import ast
import csv
import json
import os
import shutil
import subprocess
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pyflakes import checker, messages

GPATCH, GIT, WIGGLE = "gpatch", "git_3way", "3way_wiggle"
COLUMNS = ("equal", "different", "refused", "crashed", "flawed")
SERIES = """\
format = 1
upstream.project.git = "upstream"
release.old.project = "{base}"
release.new.project = "{onto}"

[[fix]]
name = "fix"
releases = ["old"]
"""
Row = dict[str, str]


class Score(NamedTuple):
    id: str
    repo: str
    tool: str
    outcome: str
    flaws: list[str]
    method: str = ""
    detail: str = ""


class Crash(Exception):
    """gpatch neither rebased the fix nor reported a conflict."""


class Port:
    """A scratch repository in which the commits `onto` and `fixed` are children of `base`."""

    def __init__(self, row: Row, clone: Path, directory: Path) -> None:
        self.directory = directory
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "GPATCH_"))}
        self.env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # or each run compiles gpatch again
        self.env |= {
            "GPATCH_CACHE_DIR": str(directory / "cache"),
            "XDG_CONFIG_HOME": str(directory),
        }
        self.git("init", "--quiet", "--bare", "--template=")
        for setting in ("pack.window", "core.compression"):  # or fetching takes most of the time
            self.git("config", setting, "0")
        objects = (clone / ".git" if (clone / ".git").is_dir() else clone) / "objects"
        (directory / "upstream/objects/info/alternates").write_text(f"{objects.resolve()}\n")
        self._stage(row["source"] + "^")
        self.base = self._commit()
        self.patch = self.git("diff-tree", "-p", row["source"] + "^", row["source"], "--", "*.py")
        self.git("apply", "--cached", stdin=self.patch)
        self.fixed = self._commit("-p", self.base)
        self._stage(row["port"] + "^")
        self.onto = self._commit("-p", self.base)
        self.answer = row["port"]

    def run(self, *command: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            command, cwd=self.directory, env=self.env, input=stdin, capture_output=True
        )

    def git(self, *args: str, stdin: bytes = b"") -> bytes:
        done = self.run("git", "--git-dir=upstream", *args, stdin=stdin)
        if done.returncode:
            raise RuntimeError(f"git {' '.join(args)}: {done.stderr.decode()}")
        return done.stdout

    def read(self, tree: str, path: str) -> bytes | None:
        done = self.run("git", "--git-dir=upstream", "cat-file", "blob", f"{tree}:{path}")
        return None if done.returncode else done.stdout

    def changes(self, old: str, new: str) -> list[str]:
        names = self.git("diff-tree", "-r", "-z", "--name-only", old, new, "--", "*.py")
        return os.fsdecode(names).split("\0")[:-1]

    def write_tree(self) -> str:
        return self.git("write-tree").decode().strip()

    def _stage(self, revision: str) -> None:
        """Python files alone, which is quicker and suits a clone that lacks big data files."""
        entries = self.git("ls-tree", "-rz", revision).split(b"\0")
        kept = [x + b"\0" for x in entries if x.endswith((b".py", b".pyi", b".pyx"))]
        self.git("read-tree", "--empty")
        self.git("update-index", "-z", "--index-info", stdin=b"".join(kept))

    def _commit(self, *parent: str) -> str:
        author = ("-c", "user.name=bench", "-c", "user.email=")
        made = self.git(*author, "commit-tree", self.write_tree(), *parent, "-m", "bench")
        return made.decode().strip()


def by_gpatch(port: Port) -> tuple[str | None, str, str]:
    """The tree that the new patch gives, unless it is refused; the method; the rules or reasons."""

    def gpatch(*args: str, codes: tuple[int, ...] = (0,)) -> bytes:
        done = port.run(sys.executable, "-m", "gpatch", *args)
        if done.returncode not in codes:
            raise Crash(f"{args[0]} exited {done.returncode}: {done.stderr.decode().strip()}")
        return done.stdout

    (port.directory / "series.toml").write_text(SERIES.format(base=port.base, onto=port.onto))
    old, new = (port.directory / "patches" / release / "fix.patch" for release in ("old", "new"))
    old.parent.mkdir(parents=True)
    old.write_bytes(port.patch)
    gpatch("refresh", "-r", "old")
    report = gpatch("rebase", "--from=old", "--to=new", "--no-verify", "--json", codes=(0, 2))
    if not report:
        raise Crash("rebase printed no report")
    (fix,) = json.loads(report)["fixes"]
    if fix["method"] == "conflict":
        return None, "conflict", "; ".join(f"{x['path']}: {x['reason']}" for x in fix["conflicts"])
    port.git("read-tree", port.onto)
    if fix["method"] != "upstreamed":
        try:
            port.git("apply", "--cached", str(new))
        except RuntimeError as error:
            raise Crash(str(error)) from error
    return port.write_tree(), fix["method"], ", ".join(fix["rules"])


def by_peers(port: Port) -> dict[str, str | None]:
    """git's merge is that of cherry-pick, with renames. wiggle gets each file that it leaves."""
    merge = ("-c", "merge.conflictStyle=diff3", "merge-tree", "--write-tree", "--no-messages", "-z")
    done = port.run("git", "--git-dir=upstream", *merge, port.onto, port.fixed)
    if done.returncode not in (0, 1) or not done.stdout:
        raise RuntimeError(f"git merge-tree, which needs git 2.38: {done.stderr.decode()}")
    tree, *unmerged = os.fsdecode(done.stdout).split("\0")[:-1]
    if not done.returncode:
        return {GIT: tree, WIGGLE: tree}
    stages = Counter(entry.partition("\t")[2] for entry in unmerged)
    if set(stages.values()) != {3}:  # not only about lines
        return {GIT: None, WIGGLE: None}
    port.git("read-tree", tree)
    for path in stages:
        (port.directory / "marked").write_bytes(port.read(tree, path) or b"")
        wiggled = port.run("wiggle", "--merge", "marked")
        if wiggled.returncode:
            return {GIT: None, WIGGLE: None}
        blob = port.git("hash-object", "-w", "--stdin", stdin=wiggled.stdout).decode().strip()
        port.git("update-index", "--cacheinfo", f"100644,{blob},{path}")
    return {GIT: None, WIGGLE: port.write_tree()}


def judge(port: Port, tree: str | None) -> tuple[str, list[str]]:
    """The outcome, and the flaws that the result has and neither parent had."""
    if tree is None:
        return "refused", []
    outcome, gained = "equal", []
    for path in sorted({*port.changes(port.base, port.fixed), *port.changes(port.onto, tree)}):
        result, answer = port.read(tree, path), port.read(port.answer, path)
        if result != answer and meaning(result) != meaning(answer):
            outcome = "different"
        found = flaws(result)
        for parent in (port.onto, port.fixed):
            found = found and found - flaws(port.read(parent, path))
        gained += [f"{path}: {flaw}" for flaw in sorted(found)]
    return outcome, gained


def meaning(data: bytes | None) -> str | bytes | None:
    try:
        return None if data is None else ast.dump(ast.parse(data))
    except SyntaxError:
        return data


@lru_cache(maxsize=64)
def flaws(data: bytes | None) -> frozenset[str]:
    try:
        tree = ast.parse(data or b"")
        compile(tree, "<result>", "exec", dont_inherit=True)
    except SyntaxError:
        return frozenset(["it does not compile"])
    found = checker.Checker(tree).messages
    undefined = (x.message_args[0] for x in found if isinstance(x, messages.UndefinedName))
    return frozenset(f"{name} is undefined" for name in undefined)


def score(row: Row, clones: dict[str, Path], with_peers: bool) -> list[Score]:
    warnings.simplefilter("ignore")  # about the corpus's own code
    scored = partial(Score, row["id"], row["repo"])
    with TemporaryDirectory(prefix="gpatch-ports-") as directory:
        port = Port(row, clones[row["repo"]], Path(directory))
        judged = lru_cache(partial(judge, port))
        trees = by_peers(port) if with_peers else {}
        peers = [scored(tool, *judged(tree)) for tool, tree in trees.items()]
        try:
            tree, method, detail = by_gpatch(port)
        except Crash as crash:
            return [scored(GPATCH, "crashed", [], "crashed", str(crash)), *peers]
        return [scored(GPATCH, *judged(tree), method, detail), *peers]


def tally(scores: Iterable[Score], key: Callable[[Score], str]) -> dict[str, Counter[str]]:
    tallies: dict[str, Counter[str]] = {}
    for each in scores:
        counts = tallies.setdefault(key(each), Counter())
        counts.update({each.outcome: 1, "flawed": int(bool(each.flaws))})
    return tallies


def print_table(title: str, tallies: dict[str, Counter[str]]) -> None:
    print(f"{title:26}", *(f"{column:>9}" for column in COLUMNS))
    for name, counts in sorted(tallies.items()):
        print(f"  {name:24}", *(f"{counts[column]:9}" for column in COLUMNS))
    print()


def report(rows: list[Row], scores: list[Score]) -> None:
    own = [each for each in scores if each.tool == GPATCH]
    tables = {
        f"{len(rows)} ports": tally(scores, lambda x: x.tool),
        "by project": tally(scores, lambda x: f"{x.repo.partition('/')[2]} {x.tool}"),
        "gpatch by method": tally(own, lambda x: x.method),
    }
    for title, tallies in tables.items():
        print_table(title, tallies)
    print("A flawed result does not compile, or has an undefined name that neither parent has.")
    for each in own:
        for trouble in [each.detail] if each.outcome == "crashed" else each.flaws:
            print(f"{each.id}: gpatch: {trouble}")
    recorded = {row["id"]: row for row in rows}
    for each in scores:
        if (was := recorded[each.id].get(each.tool, each.outcome)) != each.outcome:
            print(f"{each.id}: {each.tool} is {each.outcome}, and the file has {was}")


def shortfalls(scores: list[Score]) -> list[str]:
    tallies = tally(scores, lambda x: x.tool)
    own = tallies[GPATCH]
    conditions = {"no flawed result": not own["flawed"], "no crash": not own["crashed"]}
    if WIGGLE in tallies:
        git, wiggle = tallies[GIT], tallies[WIGGLE]
        conditions |= {
            "more equal results than each peer": own["equal"] > max(git["equal"], wiggle["equal"]),
            "fewer different results than wiggle": own["different"] < wiggle["different"],
        }
    return [condition for condition, is_met in conditions.items() if not is_met]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("ports", type=Path, metavar="PORTS_TSV")
    add("--clone", action="append", default=[], metavar="OWNER/NAME=PATH", help="one for each repo")
    add("--only", nargs="+", default=[""], metavar="TEXT", help="the ports with this in their id")
    add("--results", default=os.devnull, metavar="FILE", help="write each score as a line of JSON")
    add("--jobs", type=int, default=1, metavar="N", help="score this many ports at once")
    add("--no-peers", action="store_true", help="score gpatch alone")
    options = parser.parse_args()
    clones = {name: Path(path) for name, _, path in (x.partition("=") for x in options.clone)}
    with options.ports.open() as file:
        listed = csv.DictReader(file, delimiter="\t")
        rows = [row for row in listed if any(text in row["id"] for text in options.only)]
    if not rows:
        parser.error("there is no port to score")
    if lacking := sorted({row["repo"] for row in rows} - clones.keys()):
        parser.error(f"give a --clone for {', '.join(lacking)}")
    if not options.no_peers and not shutil.which("wiggle"):
        parser.error("wiggle is not installed")
    scores: list[Score] = []
    with open(options.results, "w") as results, ProcessPoolExecutor(options.jobs) as pool:
        scorer = partial(score, clones=clones, with_peers=not options.no_peers)
        for found in pool.map(scorer, rows):
            scores += found
            print(*(json.dumps(x._asdict()) for x in found), sep="\n", file=results, flush=True)
    report(rows, scores)
    unmet = shortfalls(scores)
    for condition in unmet:
        print(f"not met: {condition}", file=sys.stderr)
    return int(bool(unmet))


if __name__ == "__main__":
    sys.exit(main())
