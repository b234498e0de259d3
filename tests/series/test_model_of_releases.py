"""Whatever two branches do to a series of two releases, a bundle with no warning has every line.

Each edit adds a numbered line to the function of that number, or moves such a line. The model says
where each line stands, and whether v1 should have it. v2, which is later, should have them all.
STATEFUL_EXAMPLES sets the number of runs.
"""

import os
import re
import shutil
import subprocess
import sys
from itertools import count
from typing import NamedTuple

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from support.project import contents, git, gpatch, write

FILES = ("pkg/a.py", "pkg/b.py")
STEPS = 14
BRANCHES = st.sampled_from(["left", "right"])
RELEASES = st.sampled_from(["v1", "v2"])
PICKS = st.integers(0, 11)


class Line(NamedTuple):
    place: int  # how many of its function's statements come before it
    is_in_v1: bool
    branch: str  # the one that wrote it, which alone may move it
    moves: int = 0


def source(path, release, lines):
    """A file of a release, with these lines. v2 has changed every third function."""
    text = ""
    for n in range(FILES.index(path), STEPS + 4, 2):
        body = [f"y = x {'-' if release == 'v2' and n % 3 == 0 else '+'} {n}", f"return y * {n}"]
        if n in lines:
            body.insert(lines[n].place, f"print({n})")
        text += f"def f{n}(x):\n" + "".join(f"    {each}\n" for each in body) + "\n"
    return text


def numbers_in(text, prefix=""):
    return [int(n) for n in re.findall(rf"^{prefix}    print\((\d+)\)", text, re.MULTILINE)]


class Branch:
    """A clone of the series, and its model."""

    def __init__(self, root):
        self.root = root
        self.lines = {}
        self.models = {}  # by the contents of the series, for `undo`
        self.checked = None

    def fingerprint(self):
        return str(sorted(contents(self.root, skip=(".git", ".gpatch", "work")).items()))

    def run(self, *arguments, then=None):
        """`then` is the model if the command succeeds."""
        self.models.setdefault(self.fingerprint(), self.lines)
        result = gpatch(*arguments, cwd=self.root, code=None)
        print(self.root.name, *arguments, result)
        assert result.code in (0, 1, 2, 64, 65)
        if then is not None and result.code == 0:
            self.lines = then
        return result

    def releases(self):
        return re.findall(r'^\[release\."(.*)"]', (self.root / "series.toml").read_text(), re.M)

    def fix(self, release, pick):
        names = sorted(file.stem for file in self.root.glob(f"patches/{release}/*.patch"))
        return names[pick % len(names)] if names else None

    def gaps(self):
        return self.run("status", "--json").json["gaps"]

    def put(self, release, number, line, fix):
        """Write a line where the work tree has the others, and refresh it into a fix."""
        file = self.root / "work" / release / FILES[number % 2]
        text = file.read_text().replace(f"    print({number})\n", "").split("\n")
        text.insert(text.index(f"def f{number}(x):") + 1 + line.place, f"    print({number})")
        file.write_text("\n".join(text))
        if self.run("refresh", fix, "-r", release, then=self.lines | {number: line}).code:
            self.run("reset", "-r", release)

    def conclude(self, result, release, how):
        """Deal with each conflict of a rebase."""
        tree = self.root / "work" / release
        while result.code == 2 and "--continue" in result.err:
            for path in FILES:
                if "<<<<<<<" in (text := (tree / path).read_text()):
                    lines = {n: self.lines[n] for n in numbers_in(text)}
                    write(tree, {path: source(path, release, lines)})
            result = self.run("rebase", how, "--to", release)
            how = "--abort" if "error:" in result.err else how
        if any(each["rebasing"] for each in self.run("status", "--json").json["work_trees"]):
            self.run("rebase", "--abort", "--to", release)

    def commit(self):
        git(self.root, "add", "-A")
        git(self.root, "commit", "-qm", "Work", "--allow-empty")


class TwoBranches(RuleBasedStateMachine):
    def __init__(self, template, directory, verified):
        super().__init__()
        self.directory = shutil.copytree(template, directory)
        self.verified = verified
        self.numbers = count(2)
        self.names = (f"fix{n}" for n in count())
        self.branches = {}
        for name in ("left", "right"):
            git(directory, "clone", "-q", "series", name)
            self.branches[name] = Branch(directory / name)
            self.branches[name].lines = {n: Line(1, True, "left") for n in (0, 1)}

    def teardown(self):
        shutil.rmtree(self.directory)

    @initialize(upgraded=st.sampled_from([("left",), ("left", "right"), ()]))
    def start(self, upgraded):
        """Most runs begin with a second release, since a run may never choose to add one."""
        if "left" in upgraded:
            self.close_the_gaps("left")
        if "right" in upgraded:
            self.merge("right")

    @rule(name=BRANCHES, release=RELEASES, place=st.integers(0, 1))
    def new(self, name, release, place):
        branch, fix = self.branches[name], next(self.names)
        if not branch.run("new", fix, "--no-test", "-r", release).code:
            branch.put(release, next(self.numbers), Line(place, release == "v1", name), fix)

    @rule(name=BRANCHES, release=RELEASES, pick=PICKS)
    def add_a_line(self, name, release, pick):
        branch = self.branches[name]
        if (fix := branch.fix(release, pick)) and not branch.run("apply", "-r", release).code:
            is_in_v1 = (branch.root / f"patches/v1/{fix}.patch").exists()
            branch.put(release, next(self.numbers), Line(pick % 2, is_in_v1, name), fix)

    @rule(name=BRANCHES, release=RELEASES, pick=PICKS)
    def move_a_line(self, name, release, pick):
        branch = self.branches[name]
        fix = branch.fix(release, pick)
        if not fix or any(gap["rule"] == "behind" for gap in branch.gaps()):
            return
        added = numbers_in((branch.root / f"patches/{release}/{fix}.patch").read_text(), r"\+")
        own = [n for n in added if branch.lines[n].branch == name]
        if own and not branch.run("apply", "-r", release).code:
            line = branch.lines[own[0]]
            moved = line._replace(place=(line.place + 1) % 3, moves=line.moves + 1)
            branch.put(release, own[0], moved, fix)

    @rule(name=BRANCHES, release=RELEASES)
    def import_a_patch(self, name, release):
        branch, n, file = self.branches[name], next(self.numbers), f"{next(self.names)}.patch"
        path, at = FILES[n % 2], n // 2 * 4 + 1
        hunk = f"@@ -{at},2 +{at},3 @@\n def f{n}(x):\n+    print({n})\n "
        second = source(path, release, {}).split("\n")[at]
        write(self.directory, {file: f"--- a/{path}\n+++ b/{path}\n{hunk}{second}\n"})
        lines = branch.lines | {n: Line(0, release == "v1", name)}
        branch.run("import", f"../{file}", "-r", release, then=lines)

    @rule(name=BRANCHES, how=st.sampled_from(["--continue", "--continue", "--skip", "--abort"]))
    def upgrade(self, name, how):
        branch = self.branches[name]
        if "v2" not in branch.releases():
            branch.run("release", "add", "v2")
            self.bundles_are_right()
        flags = ("--from", "v1", "--to", "v2", "--strict", "--no-verify")
        branch.conclude(branch.run("rebase", *flags), "v2", how)

    @rule(name=BRANCHES)
    def close_the_gaps(self, name):
        branch = self.branches[name]
        self.upgrade(name, "--continue")
        for edited, other in (("v1", "v2"), ("v2", "v1")):
            result = branch.run("refresh", "--propagate", "-r", edited)
            branch.conclude(result, other, "--continue")
        gaps = branch.gaps()
        if {gap["rule"] for gap in gaps} == {"needs-review"}:
            branch.run("rebase", "--accept", *{gap["name"] for gap in gaps})

    @rule(
        name=BRANCHES,
        release=RELEASES,
        pick=PICKS,
        command=st.sampled_from(
            ["split FIX --into NEW --path pkg/b.py", "squash FIX --into OTHER", "rename FIX NEW"]
        ),
    )
    def rearrange(self, name, release, pick, command):
        branch = self.branches[name]
        values = {"FIX": branch.fix(release, pick), "OTHER": branch.fix(release, pick + 1)}
        values["NEW"] = next(self.names)
        if values["FIX"]:
            branch.run(*(values.get(word, word) for word in command.split()))

    @rule(name=BRANCHES)
    def undo(self, name):
        branch = self.branches[name]
        if not branch.run("undo").code:
            branch.lines = branch.models[branch.fingerprint()]
            shutil.rmtree(branch.root / "work")  # it has the edits or the conflict again

    @rule(name=BRANCHES)
    def merge(self, name):
        ours = self.branches[name]
        (theirs,) = (each for each in self.branches.values() if each is not ours)
        for each in (ours, theirs):
            each.commit()
        shutil.rmtree(ours.root / "work", ignore_errors=True)
        pull = ["git", "pull", "--no-rebase", "--no-edit", theirs.root, "main"]
        said = subprocess.run(pull, cwd=ours.root, capture_output=True, text=True).stdout
        print(said)
        # gpatch resolves what both sides wrote in a file. Anything else needs a person.
        kinds = set(re.findall(r"CONFLICT \((.*?)\)", said))
        if kinds - {"content", "add/add", "file location"} or ours.run("refresh").code:
            git(ours.root, "reset", "-q", "--hard", "HEAD" if kinds else "ORIG_HEAD")
            git(ours.root, "clean", "-qfd")
        else:
            ours.commit()
            both = sorted([*ours.lines.items(), *theirs.lines.items()], key=lambda p: p[1].moves)
            ours.lines = dict(both)
        ours.models = {}
        shutil.rmtree(ours.root / "work", ignore_errors=True)

    @invariant()
    def bundles_are_right(self):
        for branch in self.branches.values():
            if branch.checked != branch.fingerprint():
                branch.checked = branch.fingerprint()
                for release in branch.releases():
                    self.check_bundle(branch, release)

    def check_bundle(self, branch, release):
        bundle, target = self.directory / "fixes.pyz", self.directory / "target"
        result = branch.run("bundle", "-r", release, "-o", bundle)
        if result.code or "warning:" in result.err:
            return
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(self.directory / "upstream" / release, target)
        command = [sys.executable, "-S", bundle, "--target", target]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        lines = {n: line for n, line in branch.lines.items() if line.is_in_v1 or release == "v2"}
        for path in FILES:
            assert (target / path).read_text() == source(path, release, lines), release
        self.verified.append(release)


@pytest.mark.slow
def test_a_bundle_with_no_warning_gives_the_files_of_the_model(tmp_path):
    template, series = tmp_path / "template", tmp_path / "template/series"
    for release in ("v1", "v2"):
        files = {path: source(path, release, {}) for path in FILES} | {"pkg/__init__.py": ""}
        write(template / "upstream" / release, files)
    series.mkdir()
    gpatch("init", "--archive", "../upstream/{version}", "-r", "v1", cwd=series)
    gpatch("new", "first", "--no-test", cwd=series)
    lines = dict.fromkeys((0, 1), Line(1, True, "left"))
    write(series / "work/v1", {path: source(path, "v1", lines) for path in FILES})
    gpatch("refresh", cwd=series)
    shutil.rmtree(series / "work")
    git(series, "init", "-q")
    Branch(series).commit()

    runs, verified = count(), []
    run_state_machine_as_test(
        lambda: TwoBranches(template, tmp_path / f"run-{next(runs)}", verified),
        settings=settings(
            max_examples=int(os.environ.get("STATEFUL_EXAMPLES", "4")),
            stateful_step_count=STEPS,
            phases=[Phase.generate],  # shrinking would run git for many minutes
        ),
    )
    print({release: verified.count(release) for release in ("v1", "v2")})
    assert {"v1", "v2"} <= set(verified)
