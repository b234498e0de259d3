"""Showing a plan: each fix's state, and where it has drifted. Standard library only."""

from __future__ import annotations

from collections.abc import Mapping

from gpatch.engine.plan import APPLIED, DRIFTED, NOT_NEEDED, ORPHANED, OUTDATED, UNAPPLIED, Plan
from gpatch.engine.solver import NO_CONTEXT, Drift
from gpatch.errors import InputError
from gpatch.ui.hints import runnable
from gpatch.ui.terminal import err, note, out, out_diff, out_json, styled, table

_STYLES = {APPLIED: "green", NOT_NEEDED: "dim", DRIFTED: "red"}
_FIXED_UPSTREAM = "upstream has its own fix"
_NOT_SELECTED = "not selected"
_AFTER_APPLY = {
    APPLIED: (APPLIED, "already"),
    UNAPPLIED: (APPLIED, ""),
    OUTDATED: (APPLIED, "in place of an older revision"),
    ORPHANED: (UNAPPLIED, "reverted, since the series no longer has it"),
    NOT_NEEDED: (NOT_NEEDED, _FIXED_UPSTREAM),
}
_MOST_DRIFTS = 5  # shown for one fix
_LINES_AROUND = 3


class Report:
    """The rows about one release in one place. `not_needed` gives selected fixes' reasons."""

    def __init__(self, plan: Plan, release: str, place: str, not_needed: Mapping[str, str]) -> None:
        self.plan = plan
        self.release = release
        self.place = place
        self.changed: set[str] = set()
        shown = {*plan.fixes, *(name for name, state in plan.states.items() if state == APPLIED)}
        self._rows = {
            name: (state, "" if name in plan.fixes else _NOT_SELECTED)
            for name, state in plan.states.items()
            if name in shown
        }
        self._rows |= {n: (NOT_NEEDED, why) for n, why in not_needed.items() if n not in shown}
        self._selected = {*plan.fixes, *not_needed}
        for name in plan.blocked:
            _require_context(plan, name)

    def mark_applied(self) -> None:
        for name in self.plan.fixes:
            self._set(name, *_AFTER_APPLY[self.plan.states[name]])

    def mark_reverted(self) -> None:
        for name in self.plan.fixes:
            if self.plan.states[name] == NOT_NEEDED:
                continue
            was_applied = self.plan.states[name] == APPLIED
            self._set(name, UNAPPLIED, "reverted" if was_applied else "already")

    def _set(self, name: str, state: str, remark: str) -> None:
        self._rows[name] = state, remark
        if state != self.plan.states[name]:
            self.changed.add(name)

    def to_json(self) -> list[dict[str, object]]:
        return [
            {
                "name": name,
                "release": self.release,
                "state": state,
                "selected": name in self._selected,
                "changed": name in self.changed,
                "drift": [
                    {"path": drift.path, "reason": drift.reason}
                    for drift in self.plan.drifts.get(name, ())
                ],
            }
            for name, (state, _) in self._rows.items()
        ]

    def show(self) -> None:
        out(styled(self.release, "bold"), f" in {self.place}")
        rows = [
            (name, styled_state(state), styled(remark, "dim"))
            for name, (state, remark) in self._rows.items()
            if remark != _NOT_SELECTED
        ]
        table(rows or [("no fixes",)], indent="  ")
        if others := [name for name, (_, remark) in self._rows.items() if remark == _NOT_SELECTED]:
            out(styled(f"  also applied, but not selected: {', '.join(others)}", "dim"))
        for name in self.plan.blocked:
            drifts = self.plan.drifts[name]
            for drift in drifts[:_MOST_DRIFTS]:
                _show_drift(self.plan, name, drift)
            if len(drifts) > _MOST_DRIFTS:
                out(f"\n{name}: and {len(drifts) - _MOST_DRIFTS} more hunks")


def styled_state(state: str) -> str:
    return styled(state, _STYLES.get(state, "yellow"))


def show(reports: list[Report], *, as_json: bool, **more: object) -> None:
    if as_json:
        out_json([row for report in reports for row in report.to_json()], **more)
        for report in reports:
            err(f"{report.release} in {report.place}")
    else:
        for report in reports:
            report.show()


def show_dry_run(report: Report, *, as_json: bool) -> None:
    # A bundle compiles what it imports, and never needs these.
    from gpatch.engine.diff.compare import compare
    from gpatch.engine.diff.writer import write_changes

    plan = report.plan
    edits = sorted(plan.edits().items())
    diff = write_changes(
        [each for p, blob in edits for each in compare(p, plan.files.get(p), blob)]
    )
    if as_json:
        out_json(report.to_json(), diff=diff.decode(errors="replace"))
    else:
        out_diff(diff)
    note(f"a dry run: nothing was written to {report.place}")


def _require_context(plan: Plan, name: str) -> None:
    """Refuse a hunk with neither context nor a hash: the patch is at fault, and not the tree."""
    if name not in plan.stack:
        return
    patch = next(patch for patch in plan.stack.patches if patch.name == name)
    unhashed = {change.path for change in patch.changes if not change.old_hash}
    for drift in plan.drifts[name]:
        if drift.hunk and drift.reason == NO_CONTEXT and drift.path in unhashed:
            raise InputError(
                f"{patch.origin}:{drift.hunk.line}: this hunk has no context and its file has no "
                "'index' line, so nothing says where it belongs",
                "Make the patch again with context, or bring it in with 'gpatch import FILE'.",
            )


def _show_drift(plan: Plan, name: str, drift: Drift) -> None:
    # A bundle compiles what it imports, and seldom needs this.
    from gpatch.engine.nearest import beside_nearest, without_neighbours

    hunk, blob = drift.hunk, plan.tree_state.files.get(drift.path)
    out()
    out(
        styled(name, "bold"), f": {drift.path}", f", in {hunk.scope}" if hunk and hunk.scope else ""
    )
    out(f"  {drift.reason}")
    if blob != plan.files.get(drift.path):
        advice = runnable("the new ones may need 'gpatch refresh'")
        out(f"  this is with the earlier patches reverted: {advice}")
    if not hunk or not blob:
        return
    is_patched, rows = beside_nearest(hunk, blob.data, name in plan.applied_by_gpatch)
    rows = without_neighbours(rows, drift, plan.tree_state)
    differing = [at for at, row in enumerate(rows) if row[0] != "both"]
    side = "after" if is_patched else "before"
    out(
        styled(
            f"  the patch's lines {side} the fix (-), beside the nearest in the file (+):", "dim"
        )
    )
    near = {
        at + step for at in differing or [3] for step in range(-_LINES_AROUND, _LINES_AROUND + 1)
    }
    for at, (kind, number, line) in enumerate(rows):
        if at in near:
            marker, style = {"both": (" ", ""), "patch": ("-", "red"), "file": ("+", "green")}[kind]
            text = line.removesuffix(b"\n").decode(errors="surrogateescape")[:500]
            out(styled(f"  {number or '':>5} ", "dim"), styled(f"{marker} {text}", style))
        elif at - 1 in near:
            out(styled("    ...", "dim"))
