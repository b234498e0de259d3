"""Applying steps in the order of the series, by their line numbers, checking every line."""

from __future__ import annotations

from gpatch.engine.diff.blob import blob_hash, split_lines
from gpatch.engine.diff.model import Hunk
from gpatch.engine.history import Step
from gpatch.errors import InputError


def splice(data: bytes, steps: list[Step], *, reverse: bool = False) -> bytes | None:
    """The bytes after these steps, or before them. None if a line is not where a hunk says."""
    if not steps:
        return data
    lines = split_lines(data)
    for step in reversed(steps) if reverse else steps:
        if step.change.binary:
            lines = split_lines(_apply_binary(b"".join(lines), step, reverse))
        elif not splice_hunks(lines, step.change.hunks, reverse=reverse):
            return None
    return b"".join(lines)


def splice_hunks(lines: list[bytes], hunks: list[Hunk], *, reverse: bool = False) -> bool:
    """Apply hunks to `lines` in place. False if a line is not where a hunk says."""
    growth = end = 0
    for hunk in hunks:
        found, wanted = hunk.old_lines(), hunk.new_lines()
        if reverse:
            found, wanted = wanted, found
        # In reverse, the hunks above have been undone, so the old line numbers are right.
        at = hunk.start if reverse else hunk.start + growth
        if not end <= at <= len(lines) or lines[at : at + len(found)] != found:
            return False
        lines[at : at + len(found)] = wanted
        growth += len(wanted) - len(found)
        end = at + len(wanted)
    return True


def _apply_binary(data: bytes, step: Step, reverse: bool) -> bytes:
    # Few series have binary patches, and a bundle compiles each module that it imports.
    from gpatch.engine.diff.binary import apply_payload

    change = step.change
    assert change.binary
    try:
        result = apply_payload(change.binary[reverse], data)
        if not blob_hash(result).startswith(change.old_hash if reverse else change.new_hash):
            raise ValueError("its result does not have the hash in the 'index' line")
    except ValueError as error:
        raise InputError(
            f"{step.patch.origin}:{change.line}: the binary patch of {change.path} is damaged: "
            f"{error}",
            "Make the patch again, with 'git diff --binary'.",
        ) from None
    return result


class PrefixMatch:
    """A file that has the hash expected after its first few steps. This is the usual case."""

    def __init__(self, steps: list[Step], versions: dict[int, bytes], matches: list[int]) -> None:
        self._steps = steps
        self._versions = versions  # by the number of steps done
        self.matches = matches  # every number of steps that gives the bytes that were read

    @classmethod
    def recognise(cls, steps: list[Step], hashes: list[str], data: bytes) -> PrefixMatch | None:
        """The match for these bytes, if their hash is one of `hashes`.

        The steps are reverted to the first version and applied to the last. Both must have the
        expected hash, which confirms the line numbers.
        """
        if not any(step.change.hunks or step.change.binary for step in steps):
            unchanged = list(range(len(steps) + 1))
            is_possible = not data or all(
                step.change.old_path and step.change.new_path for step in steps
            )
            return cls(steps, dict.fromkeys(unchanged, data), unchanged) if is_possible else None
        found = blob_hash(data)
        matches = [done for done, known in enumerate(hashes) if known and found.startswith(known)]
        if not matches or not all(hashes):
            return None
        first = splice(data, steps[: matches[0]], reverse=True)
        last = splice(data, steps[matches[0] :])
        if first is None or last is None:
            return None
        for version, known in ((first, hashes[0]), (last, hashes[-1])):
            if not (found if version is data else blob_hash(version)).startswith(known):
                return None
        return cls(steps, {**dict.fromkeys(matches, data), 0: first, len(steps): last}, matches)

    def version(self, done: int) -> bytes:
        """The file's bytes after this many steps."""
        if done not in self._versions:
            nearest = next(known for known in reversed(range(done)) if known in self._versions)
            data = splice(self._versions[nearest], self._steps[nearest:done])
            assert data is not None
            self._versions[done] = data
        return self._versions[done]
