from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from gpatch.app import options
from gpatch.app.proving import explain, settings_of
from gpatch.app.selection import select
from gpatch.app.session import Session
from gpatch.app.targets import open_site
from gpatch.engine.plan import APPLIED, NOT_NEEDED, OUTDATED, UNAPPLIED, Plan
from gpatch.errors import UsageError
from gpatch.proof.outcome import Trial
from gpatch.proof.packages import PackagePaths, completed, packages_in, packages_of
from gpatch.proof.runner import Runner
from gpatch.series.model import Fix, Release
from gpatch.series.patches import load_stack, named_fixes
from gpatch.series.proof_status import PASSING, UNTESTED, digest
from gpatch.target.site import Site
from gpatch.ui import states
from gpatch.ui.terminal import note, out, out_json, short_path, styled, table, warn
from gpatch.ui.verdicts import exit_code, style_of
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree import target
from gpatch.worktree.tree import WorkTree


class _Place(NamedTuple):
    """A target, as it stands."""

    label: str
    upstream: ReleaseTree
    states: dict[str, str]
    present: set[str]  # the fixes that are tested by default
    packages: PackagePaths
    installed_in: str | None = None  # the interpreter


class _Row(NamedTuple):
    name: str
    release: str
    state: str
    trial: Trial | None

    @property
    def verdict(self) -> str:
        return self.trial.verdict if self.trial else UNTESTED

    def as_json(self) -> dict[str, object]:
        row: dict[str, object] = {"name": self.name, "release": self.release, "state": self.state}
        reason = (
            self.trial.trouble or self.trial.representative.counts
            if self.trial
            else "it has no test"
        )
        log = self.trial.representative.log if self.trial else None
        return row | {"verdict": self.verdict, "reason": reason, "log": log}


@options.command("test", "gpatch test", "gpatch test bad-words-index --installed")
@options.fixes
@options.release
@options.target
@options.upstream
@options.json
def command(session: Session, fixes: tuple[str, ...], profile: str | None) -> int:
    """Run the fixes' tests on a tree as it stands.

    With no FIX, it tests every applied fix. Tests run in an environment built from [test]
    requirements, unless --python or --installed gives an interpreter.
    """
    asked = named_fixes(session.series, fixes, profile)
    rows = []
    for place in _places(session):
        release = place.upstream.release.name
        if asked is None:
            chosen = [fix for fix in session.series.fixes.values() if fix.name in place.present]
        else:
            chosen = [fix for fix in asked if fix.covers(release)]
        rows += _test(session, place, chosen)
    for name in sorted(set(fixes) - {row.name for row in rows}):
        select(session.series, release, [name], None)  # says that it has no patch there
    if not rows and asked is None:
        note("no fix is applied, so nothing was tested; name a fix to test it all the same")
    if session.as_json:
        out_json(row.as_json() for row in rows)
    return exit_code(row.verdict for row in rows)


def test_applied(session: Session, report: states.Report) -> int:
    """The second half of `apply --test`, which also shows the first."""
    if not session.as_json:
        report.show()
    applied, tested = report.as_json(), {}
    try:
        (place,) = _places(session)
        names = {row["name"] for row in applied if row["selected"] and row["state"] == APPLIED}
        fixes = [fix for fix in session.series.fixes.values() if fix.name in names]
        tested = {row.name: row for row in _test(session, place, fixes, title="tests")}
    finally:
        if session.as_json:  # the files have changed, even if no test could run
            rows = {name: row.as_json() for name, row in tested.items()}
            out_json(row | rows.get(str(row["name"]), {}) for row in applied)
    return exit_code(row.verdict for row in tested.values())


def _places(session: Session) -> list[_Place]:
    if session.has_target:
        return [_at_site(session, *open_site(session))]
    trees = [tree for tree in map(session.work_tree, session.releases()) if tree.state]
    if not trees:
        raise UsageError(
            "there is no work tree to test",
            "Test with --installed or --target DIR, or make a work tree with 'gpatch apply'.",
        )
    for tree in trees:
        if tree.upstream.at != tree.built.at:
            raise UsageError(
                f"{short_path(tree.directory)} is not at the revision that --at names",
                "Move it there and test it with 'gpatch apply --test' and the same --at.",
            )
    return [_in_work_tree(tree) for tree in trees]


def _at_site(session: Session, site: Site, release: Release) -> _Place:
    beneath = site.target
    plan = site.apply([], write=False)
    if session.overlay and site.needs_mending:
        raise UsageError(
            f"{session.overlay} holds no overlay of the installed packages",
            "Build it anew with 'gpatch apply --installed --overlay DIR'.",
        )
    packages = packages_of(session.series, site.target, beneath, plan.stack.paths)
    python = site.interpreter.executable if site.interpreter else None
    present = _present(plan)
    return _Place(
        site.target.label, session.upstream(release), plan.states, present, packages, python
    )


def _in_work_tree(tree: WorkTree) -> _Place:
    stack = load_stack(tree.series, tree.release, allow_missing=True)
    plan = target.check(tree, stack, [])
    # A fix that is being written has no patch yet, or differs from it: its test matters most.
    found = dict.fromkeys(tree.built.applied, APPLIED) | plan.states
    present = _present(plan) | {name for name in tree.built.applied if found[name] != UNAPPLIED}
    directories = dict.fromkeys(tree.series.upstreams, tree.directory.resolve())
    packages = packages_in(tree.series, directories, stack.paths)
    return _Place(short_path(tree.directory), tree.upstream, found, present, packages)


def _present(plan: Plan) -> set[str]:
    return {name for name, state in plan.states.items() if state in (APPLIED, OUTDATED)}


def _test(session: Session, place: _Place, fixes: list[Fix], title: str = "") -> list[_Row]:
    release, trials = place.upstream.release, {}
    if tested := [fix for fix in fixes if fix.has_test]:
        settings = replace(settings_of(session), python=place.installed_in or session.python)
        environment = settings.environment(session.series, release, tested)
        runner = Runner(session.series, release, environment)
        packages = completed(place.packages, place.upstream)
        for number, fix in enumerate(tested, 1):
            with settings.watcher(f"{release.name}: {fix.name}", number, len(tested)):
                trials[fix.name] = runner.trial(
                    fix, packages, f"test-{digest(packages.directory)[:8]}"
                )
    rows = []
    for fix in fixes:
        absent = NOT_NEEDED if release.name in fix.not_needed else UNAPPLIED
        state = place.states.get(fix.name, absent)
        rows.append(_Row(fix.name, release.name, state, trials.get(fix.name)))
    if not session.as_json:
        out(styled(title or release.name, "bold"), "" if title else f" in {place.label}")
        _show(rows)
    for name, trial in trials.items():
        if trial.verdict == PASSING and not trial.representative.reached:
            warn(f"the test of {name} imported and read nothing of {place.label}")
    return rows


def _show(rows: list[_Row]) -> None:
    cells = []
    for row in rows:
        counts = row.trial.representative.counts if row.trial else "it has no test"
        remark = ", ".join(filter(None, (counts, "" if row.state == APPLIED else row.state)))
        cells.append((row.name, styled(row.verdict, style_of(row.verdict)), styled(remark, "dim")))
    table(cells or [("no fixes",)], indent="  ")
    for row in rows:
        if row.trial and row.verdict != PASSING:
            explain(row.name, row.trial.trouble, row.trial.representative.log)
