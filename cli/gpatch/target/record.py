"""Keeping an installed distribution's RECORD true, so that uninstalling it leaves nothing."""

from __future__ import annotations

import os

from gpatch.target.folders import Target, read_file
from gpatch.target.metadata import metadata_folders
from gpatch.weave.blob import Blob, split_lines

Writes = dict[str, Blob | None]  # by file on disk


def record_writes(target: Target, writes: Writes, former_rows: dict[str, int]) -> Writes:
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
    for folder in metadata_folders(root):
        file = os.path.join(folder, "RECORD")
        # An unpacked wheel has no INSTALLER, and nothing will uninstall it.
        if os.path.exists(os.path.join(folder, "INSTALLER")) and not os.path.islink(folder):
            blob = read_file(file)
            if blob and not blob.is_symlink:
                records[file] = blob
    return records


def _owner(path: str, records: dict[str, Blob]) -> str | None:
    """The distribution that lists this file, or else others in the nearest folder above it."""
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
    from base64 import urlsafe_b64encode
    from hashlib import sha256

    if blob.is_symlink:
        return _field(path) + b",,"
    digest = urlsafe_b64encode(sha256(blob.data).digest()).rstrip(b"=")
    return b"%s,sha256=%s,%d" % (_field(path), digest, len(blob.data))
