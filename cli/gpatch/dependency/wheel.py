"""Reading a wheel, and writing a copy with changed files and a local version label."""

from __future__ import annotations

import csv
import io
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO
from zipfile import ZipFile, ZipInfo

from gpatch.dependency.sbom import SBOM
from gpatch.dependency.zip_writer import CHUNK_BYTES, ZipWriter
from gpatch.engine.diff.blob import EXECUTABLE, REGULAR, Blob
from gpatch.errors import InputError
from gpatch.target.record import record_digest

LABEL = "gpatch"
METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
_INSTALLED_AT_TOP = re.compile(r"^[^/]+\.data/(purelib|platlib)/")
_VERSION_LINE = re.compile(rb"^(Version:[ \t]*)(\S+)", re.M | re.I)
_BYTECODE = re.compile(r"(.*?)(?:__pycache__/)?([^/.]+)(?:\.[^/]+)?\.pyc")
_RECORDS = ("RECORD", "RECORD.jws", "RECORD.p7s")  # signatures hold only for upstream's RECORD


def labelled(version: str, label: str = LABEL) -> str:
    """The version with a local label, after any that it has: 1.0+gpatch, or 1.0+cpu.gpatch.DIGEST.

    The backend leaves 1.0+cpu as it is, since no other version meets the pin ==1.0+cpu.
    """
    if "+" not in version:
        return f"{version}+{label}"
    return version if label == LABEL else f"{version}.{label}"


def unlabelled(version: str) -> str:
    return re.sub(rf"[+.]{LABEL}(\.[0-9a-f]+)?$", "", version)


class Wheel:
    """An open wheel. Its paths are a work tree's, with purelib and platlib at the top."""

    def __init__(self, stream: IO[bytes], file_name: str) -> None:
        self._stream = stream
        self._archive = ZipFile(stream)
        self.file_name = file_name
        infos = (info for info in self._archive.infolist() if not info.is_dir())
        self.members = {_INSTALLED_AT_TOP.sub("", info.filename): info for info in infos}
        found = [path for path in self.members if re.fullmatch(r"[^/]+\.dist-info/WHEEL", path)]
        if len(found) != 1:
            raise InputError(
                f"{file_name} is not a wheel, since it has {len(found)} .dist-info directories",
                "Report that to its maintainers, or patch another version.",
            )
        self._stem = found[0].removesuffix(".dist-info/WHEEL")

    def read(self, path: str) -> Blob | None:
        info = self.members.get(path)
        return Blob(self._archive.read(info), _mode(info)) if info else None

    def sbom(self) -> bytes | None:
        found = self.read(f"{self._stem}.dist-info/{SBOM}")
        return found.data if found else None

    def repack(
        self, edits: Mapping[str, Blob | None], label: str, sbom: bytes, directory: Path
    ) -> Path:
        """Write the patched wheel into a directory."""
        metadata_path = f"{self._stem}.dist-info/METADATA"
        metadata, version = self._relabel(
            edits.get(metadata_path) or self.read(metadata_path), label
        )
        project, _, tags = self.file_name.split("-", 2)
        stem = f"{project}-{version}"
        added = {metadata_path: metadata, f"{self._stem}.dist-info/{SBOM}": Blob(sbom)}
        contents = self._contents({**edits, **added}, stem)
        file = directory / f"{stem}-{tags}"
        unfinished = file.with_suffix(".part")
        try:
            with unfinished.open("wb") as stream:
                self._write(ZipWriter(stream), contents, f"{stem}.dist-info/RECORD")
            return unfinished.replace(file)
        finally:
            unfinished.unlink(missing_ok=True)

    def _relabel(self, metadata: Blob | None, label: str) -> tuple[Blob, str]:
        found = _VERSION_LINE.search(metadata.data) if metadata else None
        if not metadata or not found:
            raise InputError(
                f"{self.file_name} has no Version in its METADATA",
                "If a fix removes that line or that file, put it back.",
            )
        # A file name has the normalised version, which METADATA may spell in another way.
        version = labelled(self.file_name.split("-")[1], label)
        data = metadata.data[: found.end(1)] + version.encode() + metadata.data[found.end() :]
        return Blob(data), version

    def _contents(self, edits: Mapping[str, Blob | None], stem: str) -> dict[str, Blob | ZipInfo]:
        """Each member of the new wheel by its name: new bytes, or the member to copy."""
        dropped = {f"{self._stem}.dist-info/{name}" for name in _RECORDS}
        contents: dict[str, Blob | ZipInfo] = {}
        for path, content in {**self.members, **edits}.items():
            bytecode = _BYTECODE.fullmatch(path)
            is_stale = bytecode and f"{bytecode[1]}{bytecode[2]}.py" in edits
            if content and path not in dropped and not is_stale:
                name = self._name_of(path)
                if name.startswith((f"{self._stem}.dist-info/", f"{self._stem}.data/")):
                    name = stem + name.removeprefix(self._stem)
                contents[name] = content
        return contents

    def _name_of(self, path: str) -> str:
        """A new file goes under .data/ if the rest of its package is there."""
        if path in self.members:
            return self.members[path].filename
        top = path.partition("/")[0] + "/"
        for other, info in self.members.items():
            if other.startswith(top):
                return info.filename.removesuffix(other) + path
        return path

    def _write(self, writer: ZipWriter, contents: dict[str, Blob | ZipInfo], record: str) -> None:
        rows = io.StringIO()
        table = csv.writer(rows, lineterminator="\n")
        metadata = posixpath.dirname(record) + "/"
        for name in sorted(contents, key=lambda name: (name.startswith(metadata), name)):
            content = contents[name]
            if isinstance(content, Blob):
                writer.add(name, content.data, content.git_mode)
                table.writerow((name, record_digest([content.data]), len(content.data)))
            else:
                writer.copy(name, self._stream, content, _mode(content))
                table.writerow((name, record_digest(self._chunks(content)), content.file_size))
        table.writerow((record, "", ""))
        writer.add(record, rows.getvalue().encode(), REGULAR)
        writer.finish()

    def _chunks(self, info: ZipInfo) -> Iterator[bytes]:
        with self._archive.open(info) as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk


def _mode(info: ZipInfo) -> int:
    """Installers keep only whether a file is executable."""
    return EXECUTABLE if info.external_attr >> 16 & 0o111 else REGULAR
