"""What gpatch put in a target, kept in `.gpatch/`. docs/formats.md gives the format."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from gpatch.engine.diff.blob import Blob, blob_hash
from gpatch.engine.diff.model import Patch
from gpatch.engine.diff.parser import read_recorded_patch
from gpatch.errors import InputError
from gpatch.target.files import TargetFiles, read_file

_FORMAT = 1
ENDINGS = (".receipt.json", ".patches.json")


class Receipt:
    """One series' receipt. If it is missing or damaged it is empty, and the files decide."""

    def __init__(self, target: TargetFiles, key: str) -> None:
        stem = os.path.join(target.state_directory, key)
        self._file, self._patches_file = (stem + ending for ending in ENDINGS)
        self.release = ""
        self.version = ""
        self.applied: list[str] = []
        self.digests: dict[str, str] = {}  # of the patch files, by fix
        self.files: dict[str, str] = {}  # the hash that each path was left with
        self.modes: dict[str, int] = {}  # permissions from before a deletion or a change of mode
        self.record_rows: dict[str, int] = {}
        self.is_damaged = False
        try:
            self._load()
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
            self.is_damaged = True

    def _load(self) -> None:
        content = self._read(self._file)
        if content is not None:
            self.digests = {str(name): str(digest) for name, digest in content["patches"].items()}
            self.files = {str(path): str(known) for path, known in content["files"].items()}
            self.modes = {str(path): int(mode) & 0o777 for path, mode in content["modes"].items()}
            self.record_rows = {str(path): int(row) for path, row in content["record_rows"].items()}
            self.release = str(content["release"])
            self.version = str(content.get("version", ""))
            self.applied = [str(name) for name in content["applied"]]

    def is_current(self, patches: list[Patch]) -> bool:
        """Whether every fix that it lists still has the same patch file."""
        texts = {patch.name: patch.text for patch in patches}
        return all(
            name in texts and blob_hash(texts[name]) == self.digests.get(name)
            for name in self.applied
        )

    def patches(self) -> tuple[list[Patch], dict[str, list[str]]] | None:
        """The release's patches as they were, and their `requires`."""
        try:
            fixes = self._read(self._patches_file)["fixes"]
            patches = [
                read_recorded_patch(
                    str(fix["name"]), fix["patch"].encode("latin-1"), self._patches_file
                )
                for fix in fixes
            ]
            return patches, {fix["name"]: list(map(str, fix["requires"])) for fix in fixes}
        except (
            OSError,
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
            RecursionError,
            InputError,
        ):
            self.is_damaged = True
            return None

    def writes(
        self, patches: list[Patch], requires: Mapping[str, Iterable[str]]
    ) -> dict[str, Blob | None]:
        """The receipt's own files. They keep every patch, since each builds on those before it."""
        if not self.applied:
            return {
                file: None for file in (self._file, self._patches_file) if os.path.lexists(file)
            }
        digests = {patch.name: blob_hash(patch.text) for patch in patches}
        content = {
            "format": _FORMAT,
            "release": self.release,
            "version": self.version,
            "applied": self.applied,
            "patches": digests,
            "files": self.files,
            "modes": self.modes,
            "record_rows": self.record_rows,
        }
        fixes = [
            {
                "name": patch.name,
                "requires": list(requires.get(patch.name, ())),
                "patch": patch.text.decode("latin-1"),
            }
            for patch in patches
        ]
        return {
            self._file: Blob(json.dumps(content, sort_keys=True).encode() + b"\n"),
            self._patches_file: Blob(json.dumps({"format": _FORMAT, "fixes": fixes}).encode()),
        }

    def _read(self, file: str) -> Any:
        blob = read_file(file)
        content = json.loads(blob.data) if blob else None
        if content is not None and content["format"] > _FORMAT:
            raise InputError(
                f"{file} has format {content['format']}, which a newer gpatch wrote",
                "Upgrade gpatch.",
            )
        return content
