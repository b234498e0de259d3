"""What is wrong with a series, or worth a second look, as far as its own files tell."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from gpatch.engine.cancelling import cancelling
from gpatch.engine.order import out_of_order
from gpatch.engine.stack import Stack
from gpatch.errors import InputError
from gpatch.series import gaps, proof_status
from gpatch.series.lock import Lock
from gpatch.series.model import Release, Series
from gpatch.series.patches import load_patch, stack_of
from gpatch.series.suite import named_paths

_ERRORS = (
    gaps.STRAY,
    gaps.MISSING,
    gaps.PARTIAL,
    "broken-patch",
    "undeclared-dependency",
    "out-of-order",
    "twin",
)


class Diagnostic(NamedTuple):
    """One thing that `lint` found."""

    rule: str
    message: str
    hint: str
    file: Path
    line: int = 0  # 0 for the file as a whole
    name: str | None = None  # of the fix
    release: str | None = None
    is_error: bool = False  # even if its rule is a warning elsewhere

    @property
    def level(self) -> Literal["error", "warning"]:
        return "error" if self.is_error or self.rule in _ERRORS else "warning"

    def to_json(self) -> dict[str, object]:
        return {
            "rule": self.rule,
            "message": self.message,
            "hint": self.hint,
            "file": str(self.file),
            "line": self.line,
            "name": self.name,
            "release": self.release,
            "level": self.level,
        }


def lint(
    series: Series, lock: Lock, releases: Sequence[Release], installed: str | None, *, strict: bool
) -> list[Diagnostic]:
    """Every diagnostic for these releases, with the errors first.

    `installed` is the release that a project installs. With `strict`, every gap is an error.
    """
    linter = _Linter(series, lock)
    diagnostics = [*linter.stray_patches(releases), *linter.fixes()]
    for release in releases:
        found = list(linter.release(release))
        for each in linter.gaps(release.name):
            is_error = strict or (each.rule == gaps.BEHIND and release.name == installed)
            found.append(each._replace(is_error=is_error))
        diagnostics += (each._replace(release=release.name) for each in found)
    return sorted(diagnostics, key=lambda diagnostic: diagnostic.level)


class _Linter:
    def __init__(self, series: Series, lock: Lock) -> None:
        self._series = series
        self._lock = lock
        self._inputs = proof_status.ProofInputs(series)
        self._lines = {
            found[1]: number
            for number, line in enumerate(series.path.read_bytes().split(b"\n"), 1)
            if (found := re.match(rb"""\s*name\s*=\s*["']([^"']+)""", line))
        }

    def stray_patches(self, releases: Sequence[Release]) -> Iterator[Diagnostic]:
        series = self._series
        top = series.root / "patches"
        skipped = series.releases.keys() - {release.name for release in releases}
        for file in sorted({*top.rglob("*.patch"), *top.glob("*/*.patch")}):
            release, fix = str(file.parent.relative_to(top)), series.fixes.get(file.stem)
            if release not in series.releases:
                why, hint = "it is in no release's directory", "Delete it, or move it into one."
            elif not fix:
                why = f"the series has no fix {file.stem}"
                hint = gaps.hint_for_stray(self._lock, file.stem)
            elif not fix.has_patch_for(release):
                why = f"{fix.name} is not for {release}"
                hint = "Delete it, or change `not_for`, `releases` or `not_needed`."
            else:
                continue
            if release not in skipped:
                yield Diagnostic(gaps.STRAY, f"never applied: {why}", hint, file)

    def fixes(self) -> Iterator[Diagnostic]:
        for name, fix in self._series.fixes.items():
            if not fix.has_test:
                hint = "Give it a `test` that fails without it."
                yield self._of_fix("no-test", name, f"{name} has no test", hint)
            for path in dict.fromkeys(filter(None, (*named_paths(fix), fix.notes))):
                if not (self._series.root / path).exists():
                    message = f"{name} names {path}, which is missing"
                    yield self._of_fix(
                        "missing-file", name, message, "Add it, or correct the path."
                    )

    def release(self, release: Release) -> Iterator[Diagnostic]:
        series, patches, is_whole = self._series, [], True
        for name in (n for n, fix in series.fixes.items() if fix.has_patch_for(release.name)):
            try:
                patch = load_patch(series, release.name, name)
            except InputError as error:
                is_whole = False
                yield _broken(error, series.patch_path(release.name, name), name)
                continue
            if patch:
                patches.append(patch)
        if is_whole:
            try:
                yield from self._in_stack(stack_of(series, patches), release.name)
            except InputError as error:
                yield Diagnostic("broken-patch", error.cause, error.hints[-1], series.path)
        yield from self._in_lock(release)

    def gaps(self, release: str) -> Iterator[Diagnostic]:
        for gap in gaps.gaps_of(self._series, self._lock, release):
            if gap.kind != gaps.STRAY:  # `stray_patches` finds those, and more
                yield self._of_fix(gap.kind, gap.fix, gap.message, " ".join(gap.hints))

    def _in_stack(self, stack: Stack, release: str) -> Iterator[Diagnostic]:
        for name, needed in stack.undeclared().items():
            yield self._of_fix(
                "undeclared-dependency",
                name,
                f"in {release}, {name} builds on {', '.join(needed)}, which `requires` lacks",
                f"Run 'gpatch refresh -r {release}', which writes it in.",
            )
        for pair in out_of_order(stack):
            message = f"in {release}, {pair.message}"
            yield self._of_fix("out-of-order", pair.earlier, message, pair.hint(release))
        for patch in stack.patches:
            for change in patch.changes:
                for hunk in (hunk for hunk in change.hunks if hunk.twin):
                    yield Diagnostic(
                        "twin",
                        f"this hunk matches twice in {change.path}, so it needs that exact file",
                        f"Run 'gpatch refresh -r {release}' to widen its context. If the mark "
                        f"stays, give {patch.name} a `context` that reaches a line which differs.",
                        self._series.patch_path(release, patch.name),
                        hunk.line,
                        patch.name,
                    )
        for *undone, last in cancelling(stack):
            message = f"in {release}, {last} undoes {', '.join(undone)}"
            yield self._of_fix("cancelling", last, message, "Drop them, unless they are history.")

    def _in_lock(self, release: Release) -> Iterator[Diagnostic]:
        if not self._lock.is_pinned(release):
            hint = f"Run 'gpatch lock -r {release.name}', unless it is meant to move."
            yield Diagnostic("unpinned", f"{release.name} is not pinned", hint, self._series.path)
        for name, each in proof_status.proof_statuses_in(self._inputs, self._lock, release).items():
            fix, subject = self._series.fixes[name], f"the proof of {name} on {release.name}"
            hint = f"Run 'gpatch verify -r {release.name}'."
            if each.status == proof_status.STALE:
                yield self._of_fix("stale-proof", name, f"{subject} is stale ({each.reason})", hint)
            elif each.proof and each.status not in proof_status.GOOD_VERDICTS:
                yield self._of_fix("unproven", name, f"{subject} says {each.status}", hint)
            elif each.status == proof_status.UNPROVEN and fix.has_test:
                yield self._of_fix("unproven", name, f"{name} has no proof on {release.name}", hint)

    def _of_fix(self, rule: str, name: str, message: str, hint: str) -> Diagnostic:
        line = self._lines.get(name.encode(), 0)
        return Diagnostic(rule, message, hint, self._series.path, line, name)


def _broken(error: InputError, file: Path, name: str) -> Diagnostic:
    place = re.match(rf"{re.escape(str(file))}:(?:(\d+):)? ", error.cause)
    message, line = (error.cause[place.end() :], int(place[1] or 0)) if place else (error.cause, 0)
    return Diagnostic("broken-patch", message, error.hints[-1], file, line, name)
