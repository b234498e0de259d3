"""The ladder: try each way of carrying a fix, from the surest down."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType

from gpatch.engine.diff.blob import Blob
from gpatch.rebase.merge.emigrants import earlier_outline, emigrants, same_but_for_imports
from gpatch.rebase.merge.file import Origin, TextMerge
from gpatch.rebase.merge.guards import check
from gpatch.rebase.merge.markers import Labels
from gpatch.rebase.merge.modules import Releases
from gpatch.rebase.merge.moves import Changed, home_in, staged
from gpatch.rebase.merge.outline import is_python, outline
from gpatch.rebase.merge.remarks import LOST_REMARK
from gpatch.rebase.merge.renames import Renames, renamed_by_fix
from gpatch.rebase.merge.result import MergeConflict, MergeResult, Rule, Tree
from gpatch.rebase.merge.text import is_text

Changes = Mapping[str, Blob | None]


def carry(
    base: Tree,
    changed: Changes,
    onto: Tree,
    *,
    exact: Changes | None = None,
    remembered: Mapping[str, bytes] = MappingProxyType({}),
    labels: Labels,
) -> MergeResult:
    """Make on `onto` the change that `changed` makes on `base`.

    `exact` is what the patch gave if it landed on `onto` as it stands. `remembered` holds what
    `memory.resolutions` returned for earlier conflicts. `labels` name the sides of a conflict in
    the order of its markers: the new release, the old one, the fix.
    """
    climb = _Climb(base, changed, onto, remembered, labels)
    if exact is not None and climb.accepts(exact):
        return MergeResult("exact", dict(exact))
    return climb.carry()


class _Climb:
    def __init__(
        self,
        base: Tree,
        changed: Changes,
        onto: Tree,
        remembered: Mapping[str, bytes],
        labels: Labels,
    ) -> None:
        self.base = base
        self.changed = changed
        self.onto = onto
        self.remembered = remembered
        self.labels = labels
        self.renames = Renames(base, onto)
        self.releases = Releases(base, changed, onto)
        self.carried = MergeResult()
        self.upstream: list[str] = []
        self.emigrants: dict[tuple[str, str], list[Changed]] = {}

    def accepts(self, exact: Changes) -> bool:
        return not any(
            check(
                path,
                blob.data,
                onto=_data(self.onto, path),
                fixed=_data(self.changed, path),
                base=_data(self.base, path),
                releases=self.releases,
            )
            for path, blob in exact.items()
            if blob and is_text(blob)
        )

    def carry(self) -> MergeResult:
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
        for (origin, path), definitions in self.emigrants.items():
            self._merge_emigrants(definitions, origin, path)
        return self._verdict()

    def _verdict(self) -> MergeResult:
        carried = self.carried
        carried.files = {
            path: blob for path, blob in carried.files.items() if blob != self.onto.get(path)
        }
        carried.rules = list(dict.fromkeys(carried.rules))
        carried.conflicts = list(dict.fromkeys(carried.conflicts))
        for name, path in () if carried.files else carried.rules:
            if name == LOST_REMARK:
                self._clash(path, "the fix changes only remarks on code that is gone")
        if carried.conflicts:
            carried.method = "conflict"
        elif not carried.files:
            carried.method = "upstreamed"
            return carried
        elif carried.rules:
            carried.method = "resolved"
        for path in dict.fromkeys(self.upstream):
            carried.notes.append(f"part is already upstream in {path}")
        return carried

    def _follow(self, path: str) -> str | None:
        there = self.renames.of_file(path)
        if there and there != path:
            self.carried.notes.append(f"followed rename {path} -> {there}")
        return there

    def _add(self, path: str, blob: Blob) -> None:
        there = self.renames.of_addition(path)
        if there != path:
            self.carried.notes.append(f"followed its directory: {path} -> {there}")
        if there in self.onto:
            self._merge(there, Blob(b"", self.onto[there].mode), blob, self.onto[there])
        elif blob.data and is_text(blob):
            self._merge_text(there, b"", blob.data, Blob(b"", blob.mode))
        else:
            self.carried.files[there] = blob

    def _delete(self, path: str) -> None:
        there = self._follow(path)
        if there is None:
            self.upstream.append(path)
        elif self.onto[there].data == self.base[path].data:
            self.carried.files[there] = None
        else:
            self._clash(there, "the fix deletes this file, which upstream changed")

    def _edit(self, path: str, blob: Blob) -> None:
        there = self._follow(path)
        base = self.base[path]
        rest, moves = emigrants(path, there, blob, self.base, self.onto)
        if there:
            self._merge(there, base, rest, self.onto[there])
        elif not moves or not same_but_for_imports(base.data, rest.data):
            self.carried.files[path] = blob
            self._clash(path, "upstream deleted this file, which the fix changes")
            return
        for changed, home in moves:
            self.emigrants.setdefault((path, home), []).append(changed)

    def _merge_emigrants(self, definitions: list[Changed], origin: str, path: str) -> None:
        """Change definitions where they moved to, on top of the fix's other changes there."""
        names = ", ".join(changed.before.name for changed in definitions)
        blob = self.carried.files.get(path) or self.onto[path]
        file, earlier = outline(blob.data), earlier_outline(self.base, path)
        moves = [(x, home) for x in definitions if file and (home := home_in(x, file, earlier))]
        if not file or len({home.start for _, home in moves}) < len(definitions):
            self._clash(path, f"the fix's change to {names} of {origin} is still to be made here")
            return
        base, fixed = map(b"".join, staged(file, moves))
        count = len(self.carried.conflicts)
        self._merge_text(path, base, fixed, blob, Origin(origin, _data(self.changed, origin)))
        if blob != self.onto[path]:
            # Their lines count the fix's other changes, which the new release does not have.
            clashes = self.carried.conflicts
            clashes[count:] = [clash._replace(lines=None) for clash in clashes[count:]]
        self.carried.rules.append(Rule("moved", path))
        self.carried.notes.append(f"followed {names}: {origin} -> {path}")

    def _rename(self, path: str, new_path: str, blob: Blob) -> None:
        there = self.renames.of_file(path)
        if there not in (path, new_path):
            self.carried.files[new_path] = blob
            fate = f"renamed it to {there}" if there else "deleted it"
            self._clash(new_path, f"the fix renames {path}, but upstream {fate}")
        elif there == path and new_path in self.onto:
            self._clash(new_path, f"the fix renames {path} to this path, which upstream has taken")
        else:
            self.carried.files[path] = None
            self._merge(new_path, self.base[path], blob, self.onto[there or path])

    def _merge(self, path: str, base: Blob, fixed: Blob, onto: Blob) -> None:
        mode = onto.mode if fixed.git_mode in (base.git_mode, onto.git_mode) else fixed.mode
        if fixed.is_symlink != onto.is_symlink and base != onto:
            self._clash(path, "it is a symlink on one side and a file on the other")
        elif fixed.data in (base.data, onto.data):
            self.carried.files[path] = Blob(onto.data, mode)
            self.upstream += [path] * (fixed.data != base.data)
        elif all(map(is_text, (base, fixed, onto))):
            self._merge_text(path, base.data, fixed.data, Blob(onto.data, mode))
        elif base.data == onto.data:
            self.carried.files[path] = Blob(fixed.data, mode)
        else:
            self._clash(
                path, f"both changed this {'symlink' if onto.is_symlink else 'binary file'}"
            )

    def _merge_text(
        self, path: str, base: bytes, fixed: bytes, onto: Blob, origin: Origin | None = None
    ) -> None:
        merged = TextMerge(
            path, base, fixed, onto.data, self.remembered, self.labels, self.releases, origin
        ).run()
        self.carried.files[path] = Blob(merged.data, onto.mode)
        self.carried.rules += [Rule(name, path) for name in merged.rules]
        self.carried.notes += [f"{note} of {path}" for note in merged.notes]
        if is_python(path, fixed) and not (outline(onto.data) and outline(fixed)):
            self.carried.notes.append(f"{path} was not checked, since this Python cannot parse it")
        self.carried.conflicts += merged.conflicts
        self.upstream += [path] * merged.partly_upstream

    def _clash(self, path: str, reason: str) -> None:
        self.carried.conflicts.append(MergeConflict(path, reason))


def _data(tree: Changes, path: str) -> bytes:
    blob = tree.get(path)
    return blob.data if blob else b""
