"""Which state of the patches each commit of a work tree was built from.

A person may check out an older branch, or cherry-pick from one. To tell their edits from what has
changed in the patches since, `refresh` needs the patches that those commits were built from. So
each commit has an origin in its author's address, which git keeps through an amend or a rebase,
and the work tree keeps the patches of its earlier builds.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from gpatch.engine.diff.blob import hex_digest
from gpatch.series.files import write_atomically
from gpatch.worktree.state import State, Texts, texts_from_json, texts_to_json

NO_PATCH = "0" * 12
_BUILDS = ".git/gpatch/builds"
_KEPT_BUILDS = 200
_UNMARKED = "unmarked.json"  # the last build of a gpatch whose commits had no origin


def patch_digests(patches: Texts) -> dict[str, str]:
    """For each fix, a digest of its patch and of all those before it."""
    digests, digest = {}, NO_PATCH
    for name, text in texts_to_json(patches):
        digest = hex_digest("sha1", f"{digest} {name} {text}".encode())[:12]
        digests[name] = digest
    return digests


def origin_of(digest: str, subject: str) -> str:
    """The origin of a commit: a digest of its patches, and one of the subject that it was given."""
    words = " ".join(subject.split())
    return f"{digest}.{hex_digest('sha1', os.fsencode(words))[:4]}"


def digest_in(origin: str) -> str:
    return origin.partition(".")[0]


def keep_build(directory: Path, state: State) -> None:
    """Keep the patches of a state that is being replaced."""
    builds = directory / _BUILDS
    last = [NO_PATCH, *patch_digests(state.patches).values()][-1]
    name = _UNMARKED if state.bases is None else f"{last}.json"
    write_atomically(builds / name, json.dumps(texts_to_json(state.patches)).encode())
    for file in _newest_first(builds)[_KEPT_BUILDS:]:
        file.unlink()


def find_patches(directory: Path, state: State, digests: Iterable[str]) -> dict[str, Texts]:
    """For each digest that is known here, the patches that it was made of.

    The empty digest, of a commit that has no origin, stands for all the patches of its build.
    """
    wanted = set(digests)
    found: dict[str, Texts] = {NO_PATCH: [], "": state.patches}
    unmarked = directory / _BUILDS / _UNMARKED
    if "" in wanted and state.bases is not None and unmarked.exists():
        found[""] = texts_from_json(json.loads(unmarked.read_bytes()))
    for patches in chain([state.patches], earlier_builds(directory)):
        for count, digest in enumerate(patch_digests(patches).values(), 1):
            if digest in wanted:
                found.setdefault(digest, patches[:count])
        if wanted <= found.keys():
            break
    return found


def earlier_builds(directory: Path) -> Iterator[Texts]:
    """The patches that a work tree was built from before its last build, newest first."""
    for file in _newest_first(directory / _BUILDS):
        yield texts_from_json(json.loads(file.read_bytes()))


def _newest_first(builds: Path) -> list[Path]:
    return sorted(builds.glob("*.json"), key=lambda file: file.stat().st_mtime_ns, reverse=True)
