"""Carrying out a plan: the last checks, then the files, RECORD and the receipt as one change."""

from __future__ import annotations

from itertools import pairwise

from gpatch.errors import BadInput
from gpatch.target import journal
from gpatch.target.folders import Target
from gpatch.target.receipt import Receipt
from gpatch.target.record import record_writes
from gpatch.target.shipment import Shipment
from gpatch.target.syntax import syntax_errors
from gpatch.weave.blob import Blob
from gpatch.weave.plan import Plan
from gpatch.weave.reading import Edits


def write_plan(
    target: Target, shipment: Shipment, plan: Plan, receipt: Receipt, *, is_apply: bool
) -> None:
    edits = _with_former_modes(plan, receipt)
    # A file that goes back to being upstream's is not gpatch's to judge.
    goal = plan.stack.paths_patched_by(plan.goal)
    patched = {path: blob for path, blob in edits.items() if blob and path in goal}
    for path, blob in patched.items():
        if blob.is_symlink:
            _check_new_link(target, path, blob)
    _check_compiles(target, plan, patched)

    writes = {target.locate(path): blob for path, blob in edits.items()}
    if len(writes) < len(edits):
        raise BadInput(
            "two of the patched paths are one file, through a symlink",
            "Give that file the same path in every patch.",
        )
    writes |= record_writes(target, writes, receipt.record_rows)
    after = {**plan.files, **edits}
    receipt.files = {
        path: left.hash if (left := after.get(path)) else "" for path in plan.stack.paths
    }
    receipt.placed, receipt.version = plan.placed, target.version
    if is_apply or not receipt.release:
        receipt.release = shipment.release
    journal.commit(target, writes | receipt.writes(plan.stack.patches, plan.stack.requires))


def _check_new_link(target: Target, path: str, link: Blob) -> None:
    target.check_link(path, link)
    parts = link.data.split(b"/")
    # Where 'name/..' leads depends on whether that name is, or becomes, a link.
    if any(part == b".." and above not in (b".", b"..") for above, part in pairwise(parts)):
        raise BadInput(
            f"the symlink {path} may lead out of the target: it has '..' after a name",
            "Give it the shortest path to where it leads.",
        )


def _with_former_modes(plan: Plan, receipt: Receipt) -> Edits:
    """A patch knows only whether a file is executable. The receipt keeps the rest."""
    edits = dict(plan.edits())
    for path, new in edits.items():
        old = plan.files.get(path)
        if old and new and old.git_mode == new.git_mode:
            continue
        former = receipt.modes.pop(path, None)
        if old and not old.is_symlink:
            receipt.modes[path] = old.mode & 0o777
        if new and not new.is_symlink and former and former & 0o100 == new.mode & 0o100:
            edits[path] = Blob(new.data, new.mode & ~0o777 | former)
    return edits


def _check_compiles(target: Target, plan: Plan, patched: dict[str, Blob]) -> None:
    paths = [path for path, blob in patched.items() if path.endswith(".py") and not blob.is_symlink]
    errors = syntax_errors([patched[path].data for path in paths], target.python)
    for path, error in zip(paths, errors, strict=True):
        before = plan.files.get(path)
        # A checkout may gain a sample that is not Python 3. An installed package may not.
        if error and (
            not syntax_errors([before.data], target.python)[0]
            if before
            else target.packages is not None
        ):
            fixes = [p.name for p in plan.stack.patches if p.name in plan.goal and path in p.paths]
            raise BadInput(
                f"{path}:{error}: the file would not compile, so nothing was written",
                f"Mend the patch of {' or '.join(fixes)}, or add to its `requires`.",
            )
