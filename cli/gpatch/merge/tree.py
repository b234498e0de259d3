"""Merging one fix into a tree: exactly if possible, and otherwise file by file."""

from __future__ import annotations

from functools import partial

from gpatch.engine.diff.blob import Blob, Tree
from gpatch.engine.scan import Files
from gpatch.merge.file import MergeOptions, MovedFrom, TextMerge
from gpatch.merge.guards.check import check
from gpatch.merge.guards.names import ReleaseNames, UpstreamNames
from gpatch.merge.outline import holds_python, outline
from gpatch.merge.renames import Renames, renamed_by_fix
from gpatch.merge.result import Guess, MergeConflict, MergeResult, Stages, Versions
from gpatch.merge.rules.moves import (
    ChangedDefinition,
    earlier_outline,
    moved_to,
    moved_to_other_files,
    same_but_for_imports,
    staged,
)
from gpatch.merge.text import is_text


def merge_fix(
    base: Tree,
    changed: Files,
    onto: Tree,
    options: MergeOptions,
    *,
    exact: Files | None = None,
    upstreams: UpstreamNames | None = None,
) -> MergeResult:
    """The result of making on `onto` the change that `changed` makes on `base`.

    `exact` is what the patch gives if it applies to `onto` as it stands. `upstreams` is for the two
    trees without any fix, and saves reading them again for each.
    """
    names = ReleaseNames(base, changed, onto, upstreams or UpstreamNames(base, onto))
    merge = TreeMerge(base, changed, onto, options, names)
    if exact is not None and merge.accepts(exact):
        return MergeResult("exact", dict(exact))
    return merge.run()


class TreeMerge:
    """The merge of one fix, which pairs its files with the new release's and merges each."""

    def __init__(
        self, base: Tree, changed: Files, onto: Tree, options: MergeOptions, names: ReleaseNames
    ) -> None:
        self.base = base
        self.changed = changed
        self.onto = onto
        self.options = options
        self.renames = Renames(base, onto)
        self.releases = names
        self.result = MergeResult()
        self.moved: dict[tuple[str, str], list[ChangedDefinition]] = {}

    def accepts(self, exact: Files) -> bool:
        trees = Versions[Files](self.base, self.changed, self.onto, exact)
        return not any(
            check(path, trees.map(partial(_data, path=path)), releases=self.releases)
            for path, blob in exact.items()
            if blob and is_text(blob)
        )

    def run(self) -> MergeResult:
        changed = self.changed
        renamed = renamed_by_fix(self.base, changed)
        for path, blob in sorted(changed.items()):
            if path in renamed:
                self._rename(path, renamed[path], changed[renamed[path]] or Blob(b""))
            elif path in renamed.values() or blob == self.base.get(path):
                continue
            elif blob is None:
                self._delete(path)
            elif path in self.base:
                self._edit(path, blob)
            else:
                self._add(path, blob)
        for (origin, path), definitions in self.moved.items():
            self._merge_moved(definitions, origin, path)
        return self._finish()

    def _finish(self) -> MergeResult:
        result = self.result
        result.files = {
            path: blob for path, blob in result.files.items() if blob != self.onto.get(path)
        }
        result.rules = list(dict.fromkeys(result.rules))
        result.conflicts = list(dict.fromkeys(result.conflicts))
        if result.conflicts:
            result.method = "conflict"
        elif not result.files:
            result.method = "upstreamed"
        elif result.rules:
            result.method = "resolved"
        return result

    def _follow(self, path: str) -> str | None:
        there = self.renames.of_file(path)
        if there and there != path:
            self.result.notes.append(f"followed rename {path} -> {there}")
        return there

    def _add(self, path: str, blob: Blob) -> None:
        there = self.renames.of_addition(path)
        if there != path:
            self.result.notes.append(f"followed its directory: {path} -> {there}")
        if there in self.onto:
            self._merge(there, Blob(b"", self.onto[there].mode), blob, self.onto[there])
        elif blob.data and is_text(blob):
            self._merge_text(there, b"", blob.data, Blob(b"", blob.mode))
        else:
            self.result.files[there] = blob

    def _delete(self, path: str) -> None:
        there = self._follow(path)
        if there is None:
            self.result.already_there.append(path)
        elif self.onto[there].data == self.base[path].data:
            self.result.files[there] = None
        else:
            self._conflict(there, "the fix deletes this file, which upstream changed", path)

    def _edit(self, path: str, blob: Blob) -> None:
        there = self._follow(path)
        base = self.base[path]
        rest, moves = blob, list[tuple[ChangedDefinition, str]]()
        if not self.options.strict:
            rest, moves = moved_to_other_files(path, there, blob, self.base, self.onto)
        if there:
            self._merge(there, base, rest, self.onto[there])
        elif not moves or not same_but_for_imports(base.data, rest.data):
            self.result.files[path] = blob
            self._conflict(path, "upstream deleted this file, which the fix changes", path)
            return
        for changed, home in moves:
            self.moved.setdefault((path, home), []).append(changed)

    def _merge_moved(self, definitions: list[ChangedDefinition], origin: str, path: str) -> None:
        """Change definitions where they moved to, on top of the fix's other changes there."""
        names = ", ".join(changed.before.name for changed in definitions)
        blob = self.result.files.get(path) or self.onto[path]
        file, earlier = outline(blob.data), earlier_outline(self.base, path)
        moves = [(x, home) for x in definitions if file and (home := moved_to(x, file, earlier))]
        if not file or len({home.start for _, home in moves}) < len(definitions):
            reason = f"the fix's change to {names} of {origin} is still to be made here"
            self._conflict(path, reason, origin)
            return
        base, fixed = map(b"".join, staged(file, moves))
        count = len(self.result.conflicts)
        self._merge_text(path, base, fixed, blob, MovedFrom(origin, _data(self.changed, origin)))
        if blob != self.onto[path]:
            # Their lines count the fix's other changes, which the new release does not have.
            conflicts = self.result.conflicts
            conflicts[count:] = [conflict._replace(lines=None) for conflict in conflicts[count:]]
        merged = outline((self.result.files[path] or blob).data)
        for _, home in moves:
            found = merged.named.get(home.name, [home]) if merged else [home]
            self.result.rules.append(Guess("moved", path, found[0].start + 1))
        self.result.notes.append(f"followed {names}: {origin} -> {path}")

    def _rename(self, path: str, new_path: str, blob: Blob) -> None:
        there = self.renames.of_file(path)
        if there not in (path, new_path):
            self.result.files[new_path] = blob
            fate = f"renamed it to {there}" if there else "deleted it"
            self._conflict(new_path, f"the fix renames {path}, but upstream {fate}", new_path)
        elif there == path and new_path in self.onto:
            reason = f"the fix renames {path} to this path, which upstream has taken"
            self._conflict(new_path, reason, new_path)
        else:
            self.result.files[path] = None
            self._merge(new_path, self.base[path], blob, self.onto[there or path])

    def _merge(self, path: str, base: Blob, fixed: Blob, onto: Blob) -> None:
        mode = onto.mode if fixed.git_mode in (base.git_mode, onto.git_mode) else fixed.mode
        if fixed.is_symlink != onto.is_symlink and base != onto:
            reason = "it is a symlink on one side and a file on the other"
            self._add_conflict(MergeConflict(path, reason), Stages(base, onto, fixed))
        elif fixed.data in (base.data, onto.data):
            self.result.files[path] = Blob(onto.data, mode)
            if fixed.data != base.data:
                self.result.already_there.append(path)
        elif all(map(is_text, (base, fixed, onto))):
            self._merge_text(path, base.data, fixed.data, Blob(onto.data, mode))
        elif base.data == onto.data:
            self.result.files[path] = Blob(fixed.data, mode)
        else:
            reason = f"both changed this {'symlink' if onto.is_symlink else 'binary file'}"
            self._add_conflict(MergeConflict(path, reason), Stages(base, onto, fixed))

    def _merge_text(
        self, path: str, base: bytes, fixed: bytes, onto: Blob, origin: MovedFrom | None = None
    ) -> None:
        merged = TextMerge(path, base, fixed, onto.data, self.options, self.releases, origin).run()
        self.result.files[path] = Blob(merged.data, onto.mode)
        self.result.rules += merged.guesses
        self.result.notes += [f"{note} of {path}" for note in merged.notes]
        if holds_python(path, fixed) and not (outline(onto.data) and outline(fixed)):
            self.result.notes.append(f"{path} was not checked, since this Python cannot parse it")
        for conflict in merged.conflicts:
            existing = onto if path in self.onto or onto.data else None
            stages = Stages(
                Blob(base, onto.mode) if base else None, existing, Blob(fixed, onto.mode)
            )
            self._add_conflict(conflict, stages)
        if merged.partly_upstream:
            self.result.already_there.append(path)

    def _conflict(self, path: str, reason: str, old_path: str) -> None:
        """Record a conflict about a whole file, which the fix knows as `old_path`."""
        stages = Stages(self.base.get(old_path), self.onto.get(path), self.changed.get(old_path))
        self._add_conflict(MergeConflict(path, reason), stages)

    def _add_conflict(self, conflict: MergeConflict, stages: Stages) -> None:
        self.result.conflicts.append(conflict)
        self.result.stages.setdefault(conflict.path, stages)


def _data(tree: Files, path: str) -> bytes:
    blob = tree.get(path)
    return blob.data if blob else b""
