"""What a work tree remembers of a rebase in progress. docs/formats.md gives the format."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gpatch.merge.result import Guess, MergeConflict, Method
from gpatch.worktree.state import State, texts_from_json, texts_to_json

PatchTexts = dict[str, bytes]  # patch files, by fix, in the series' order


class FromRelease(NamedTuple):
    """The patches of another release."""

    release: str

    def to_json(self) -> dict[str, object]:
        return {"release": self.release}


class FromItself(NamedTuple):
    """The release's own patches, after its branch or its pin has moved."""

    former: State | None  # the work tree before the rebase

    def to_json(self) -> dict[str, object]:
        return {"former": self.former and self.former.to_json()}


class FromPick(NamedTuple):
    """Upstream commits."""

    upstream: str
    repo: str  # without credentials; empty for the upstream's own
    revision: str  # as it was asked for
    commits: dict[str, str]  # by fix, oldest first
    since: str = ""  # if set, the one fix is the net change from this commit to its own

    def to_json(self) -> dict[str, object]:
        return {"pick": self._asdict()}


class FromImport(NamedTuple):
    """Patches for another revision. They are kept here, since their files may not last."""

    label: str
    at: dict[str, str]
    patches: PatchTexts
    file_names: Mapping[str, str] = {}  # by fix

    def to_json(self) -> dict[str, object]:
        return {"import": self._asdict() | {"patches": texts_to_json(self.patches.items())}}


class FromEdits(NamedTuple):
    """The edits that were made to fixes in another release."""

    release: str
    earlier: dict[str, PatchTexts]  # by edited fix: that release's patches before the edit

    def to_json(self) -> dict[str, object]:
        earlier = {fix: dict(texts_to_json(texts.items())) for fix, texts in self.earlier.items()}
        return {"propagate": {"release": self.release, "earlier": earlier}}


class FromBranch(NamedTuple):
    """The edits that a merged git branch made to lines which this one has edited too."""

    commits: dict[str, list[str]]  # by fix: in the work tree, before the edit and after it
    marked: PatchTexts  # as git left them

    def to_json(self) -> dict[str, object]:
        return {"branch": {"commits": self.commits, "marked": texts_to_json(self.marked.items())}}


SavedSource = FromRelease | FromItself | FromPick | FromImport | FromEdits | FromBranch


def _source_from_json(data: dict[str, Any]) -> SavedSource:
    match data:
        case {"pick": fields}:
            return FromPick(**fields)
        case {"import": {"label": label, "at": at, "patches": patches} as fields}:
            patch_texts = dict(texts_from_json(patches))
            return FromImport(label, at, patch_texts, fields.get("file_names", {}))
        case {"propagate": {"release": release, "earlier": earlier}}:
            texts = {fix: dict(texts_from_json(each.items())) for fix, each in earlier.items()}
            return FromEdits(release, texts)
        case {"branch": {"commits": commits, "marked": marked}}:
            return FromBranch(commits, dict(texts_from_json(marked)))
        case {"former": former}:
            return FromItself(former and State.from_json(former))
    return FromRelease(data["release"])


class KnownMerge(NamedTuple):
    """The merge of a fix that is not written yet. It stands while its inputs are the same."""

    inputs: str  # a digest
    files: dict[str, str]  # the method for each path
    rules: list[Guess]
    notes: list[str]
    conflicts: list[MergeConflict]
    method: Method = "conflict"
    blobs: Mapping[str, tuple[int, str]] = {}  # unless it conflicts: each file's mode and git id

    @classmethod
    def from_json(cls, data: Sequence[Any]) -> KnownMerge:
        inputs, files, rules, notes, rows, *rest = data
        conflicts = [MergeConflict(*row) for row in rows]
        return cls(inputs, files, [Guess(*row) for row in rules], notes, conflicts, *rest)


class RebaseState(NamedTuple):
    """A rebase in progress. The fields' names are stored, and commits are in the work tree."""

    source: SavedSource  # what it takes to open the FixSource again
    moving: list[str]  # the fixes still to be written
    verify: bool = False
    strict: bool = False
    done: Sequence[str] = ()  # those written so far, to be verified at the end
    by_hand: Mapping[str, Sequence[str]] = {}  # by fix: the commits before and after resolving it
    guesses: Mapping[str, list[Guess]] = {}  # by key of `by_hand`
    revisions: Mapping[str, str] = {}  # by fix: of the source's patch, when it conflicted
    known: Mapping[str, KnownMerge] = {}  # by fix
    waiting: str = ""  # the fix whose conflict is in the tree
    conflicted: str = ""  # the commit of that conflict, as gpatch left it
    whole_files: list[str] | None = None  # in conflict without markers; format 1 did not say
    is_restacking: bool = False  # the conflict is in the patch that the release has
    is_checked_out: bool = True  # False if gpatch was interrupted while it wrote the conflict

    @property
    def commits(self) -> list[str]:
        """Those that hold its resolutions and its source."""
        found = [commit for pair in self.by_hand.values() for commit in pair]
        match self.source:
            case FromBranch(commits):
                found += [commit for pair in commits.values() for commit in pair]
            case FromItself(State(head=head)):
                found.append(head)
        return found

    def to_json(self) -> dict[str, object]:
        return self._asdict() | {"source": self.source.to_json()}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> RebaseState:
        state = cls(**{name: data[name] for name in cls._fields if name in data})
        return state._replace(
            source=_source_from_json(data["source"]),
            guesses={key: [Guess(*row) for row in rows] for key, rows in state.guesses.items()},
            known={fix: KnownMerge.from_json(row) for fix, row in state.known.items()},
        )
