"""Writing a plan to a target: the last checks, then its files, RECORD and receipt as one change."""

from __future__ import annotations

import os
from itertools import pairwise

from gpatch.engine.diff.blob import Blob, split_lines
from gpatch.engine.plan import Plan
from gpatch.engine.state import Edits
from gpatch.errors import InputError
from gpatch.target import journal
from gpatch.target.dist_info import metadata_directories
from gpatch.target.files import TargetFiles, read_file
from gpatch.target.patch_set import PatchSet
from gpatch.target.receipt import Receipt
from gpatch.target.record import record_digest
from gpatch.target.syntax import syntax_errors

Writes = dict[str, Blob | None]  # by file on disk


def write_plan(
    target: TargetFiles, patch_set: PatchSet, plan: Plan, receipt: Receipt, *, is_apply: bool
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
        raise InputError(
            "two of the patched paths are one file, through a symlink",
            "Give that file the same path in every patch.",
        )
    writes |= record_writes(target, writes, receipt.record_rows)
    after = {**plan.files, **edits}
    receipt.files = {
        path: left.hash if (left := after.get(path)) else "" for path in plan.stack.paths
    }
    receipt.applied, receipt.version = plan.applied_by_gpatch, target.version
    if is_apply or not receipt.release:
        receipt.release = patch_set.release
    journal.commit(target, writes | receipt.writes(plan.stack.patches, plan.stack.requires))


def _check_new_link(target: TargetFiles, path: str, link: Blob) -> None:
    target.check_link(path, link)
    parts = link.data.split(b"/")
    # Where 'name/..' leads depends on whether that name is, or becomes, a link.
    if any(part == b".." and above not in (b".", b"..") for above, part in pairwise(parts)):
        raise InputError(
            f"the symlink {path} may lead out of the target: it has '..' after a name",
            "Give it the shortest path to where it leads.",
        )


def _with_former_modes(plan: Plan, receipt: Receipt) -> Edits:
    """The plan's edits, with the permissions that the receipt kept and a patch cannot give."""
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


def _check_compiles(target: TargetFiles, plan: Plan, patched: dict[str, Blob]) -> None:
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
            raise InputError(
                f"{path}:{error}: the file would not compile, so nothing was written",
                f"Correct the patch of {' or '.join(fixes)}, or add to its `requires`.",
            )


def record_writes(target: TargetFiles, writes: Writes, former_rows: dict[str, int]) -> Writes:
    """The RECORD files after these writes.

    `former_rows` remembers where the rows of deleted files stood, to put them back there.
    """
    updated: Writes = {}
    for root in target.roots:
        records = _records(root)
        inside = [file for file in writes if records and file.startswith(root + "/")]
        by_record: dict[str, Writes] = {}
        for file in inside:
            path = file[len(root) + 1 :]
            if owner := _owner(path, records):
                by_record.setdefault(owner, {})[path] = writes[file]
        for owner, changes in by_record.items():
            data = _with_rows(records[owner].data, changes, former_rows)
            updated[owner] = Blob(data, records[owner].mode)
    return updated


def _records(root: str) -> dict[str, Blob]:
    records = {}
    for directory in metadata_directories(root):
        file = os.path.join(directory, "RECORD")
        # An unpacked wheel has no INSTALLER, and nothing will uninstall it.
        if os.path.exists(os.path.join(directory, "INSTALLER")) and not os.path.islink(directory):
            blob = read_file(file)
            if blob and not blob.is_symlink:
                records[file] = blob
    return records


def _owner(path: str, records: dict[str, Blob]) -> str | None:
    """The distribution that lists this file, or else others in the nearest directory above it."""
    starts = [_field(path) + b","]
    while path := os.path.dirname(path):
        starts.append(os.fsencode(path) + b"/")
    for start in starts:
        for file, record in records.items():
            if record.data.startswith(start) or b"\n" + start in record.data:
                return file
    return None


def _with_rows(record: bytes, changes: Writes, former_rows: dict[str, int]) -> bytes:
    ending = b"\r\n" if b"\r\n" in record else b"\n"
    rows: list[bytes | None] = [row.rstrip(b"\r\n") for row in split_lines(record)]
    listed = {row.rsplit(b",", 2)[0]: index for index, row in enumerate(rows) if row}
    # Positions count the rows that were deleted earlier, so that any order restores them.
    positions = _positions(len(rows), former_rows)
    new_rows = []
    for path, blob in sorted(changes.items()):
        index = listed.get(_field(path))
        if index is None and blob:
            new_rows.append((former_rows.pop(path, 1 << 32), _row(path, blob)))
        elif index is not None:
            rows[index] = _row(path, blob) if blob else None
            if not blob:
                former_rows[path] = positions[index]
    placed = [(at, row) for at, row in zip(positions, rows, strict=True) if row is not None]
    text = ending.join(row for _, row in sorted(placed + new_rows))
    return text + ending * record.endswith(b"\n")


def _positions(count: int, former_rows: dict[str, int]) -> list[int]:
    taken = set(former_rows.values())
    return [position for position in range(count + len(taken)) if position not in taken][:count]


def _field(path: str) -> bytes:
    name = os.fsencode(path)
    return b'"%s"' % name.replace(b'"', b'""') if any(c in name for c in b',"\r\n') else name


def _row(path: str, blob: Blob) -> bytes:
    if blob.is_symlink:
        return _field(path) + b",,"
    return b"%s,%s,%d" % (_field(path), record_digest([blob.data]).encode(), len(blob.data))
