"""series.lock: pins, bases and proofs. It is sorted, and holds no times and no URLs."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple

from gpatch.series.model import Release, Series
from gpatch.series.patches import revision_of
from gpatch.series.toml import FORMAT, Table, conflict_sides, has_conflict
from gpatch.target.files import read_limited

_HINT = "Restore it from version control, or delete it and run 'gpatch lock' and 'gpatch verify'."
_TITLE = (
    "# Written by gpatch. If git reports a conflict here, run 'gpatch refresh' to resolve it.\n"
)
_HEADING = re.compile(rb"^# Fix ([\w.+-]+) in ([\w.+-]+)\r?$", re.MULTILINE)
GIT_MERGE = "git merge"


class Pin(NamedTuple):
    """What a revision of an upstream stood for when it was locked."""

    revision: str  # as in series.toml; a pin for any other revision is out of date
    commit: str | None = None  # git
    file: str | None = None  # PyPI
    sha256: str | None = None  # PyPI and archives

    @property
    def identity(self) -> str:
        return self.commit or self.sha256 or ""

    def to_json(self) -> dict[str, str | None]:
        """As in series.lock and in --json."""
        return {
            "revision": self.revision,
            "commit": self.commit,
            "file": self.file,
            "sha256": self.sha256,
        }


class Proof(NamedTuple):
    """The verdict of `verify` on one fix and release, and what it was reached with."""

    verdict: str
    inputs: dict[str, str]  # digests: the proof is stale once one of them changes
    at: dict[str, str]  # the overrides, by upstream
    reads: Mapping[str, str] = {}  # digests of the series' other files that the test read, by path
    series: str = ""  # a digest of all the release's patches, which the test also passed with

    def to_json(self) -> dict[str, object]:
        return {
            "verdict": self.verdict,
            "inputs": self.inputs,
            "at": self.at,
            "reads": dict(self.reads),
            "series": self.series,
        }


class Review(NamedTuple):
    """A patch in which a rebase placed hunks by a rule, and that nobody has accepted yet."""

    revision: str  # of the patch as the rebase wrote it
    guesses: tuple[str, ...]  # each names a file, a line and a rule

    def to_json(self) -> dict[str, object]:
        return {"revision": self.revision, "guesses": list(self.guesses)}


class Partial(NamedTuple):
    """A patch that lacks hunks which `import --reject`, or a merge of two branches, left out."""

    imported_in: str  # GIT_MERGE, or the release, which is another if the patch was rebased since
    files: str  # those of the hunks

    def to_json(self) -> dict[str, object]:
        return {"imported_in": self.imported_in, "files": self.files}


class Lock:
    """The contents of series.lock. Each table is keyed by release, and then by upstream or fix."""

    def __init__(self) -> None:
        self.pins: dict[str, dict[str, Pin]] = {}
        self.bases: dict[str, dict[str, Pin]] = {}  # what the patches were written on
        self.hashes: dict[str, dict[str, dict[str, str]]] = {}  # each file's sha256, by its name
        self.proofs: dict[str, dict[str, Proof]] = {}
        self.reviews: dict[str, dict[str, Review]] = {}
        self.partial: dict[str, dict[str, Partial]] = {}
        # For a revision of a patch, the earlier revision that has the same effect.
        self.equivalent: dict[str, dict[str, dict[str, str]]] = {}
        self.renamed: dict[str, str] = {}  # each fix's name today, by its earlier names
        # The revision of each other release's patch that this one is up to date with.
        self.synced: dict[str, dict[str, dict[str, str]]] = {}
        # Each fix has a heading of its own, so that git can merge the entries of different fixes.
        self.headings: set[tuple[str, str]] = set()
        self.had_conflict = False  # the file has conflict markers, and this is both sides merged
        self.warnings: list[str] = []  # about what the merge had to choose

    def pin(self, release: Release, upstream: str) -> Pin | None:
        pin = self.pins.get(release.name, {}).get(upstream)
        return pin if pin and pin.revision == release.revisions[upstream] else None

    def set_pins(self, release: str, pins: dict[str, Pin]) -> None:
        """A pin that is replaced becomes the base if there is none: the patches were made on it."""
        for upstream, old in self.pins.get(release, {}).items():
            if upstream in pins and pins[upstream].identity != old.identity:
                self.bases.setdefault(release, {}).setdefault(upstream, old)
        self.pins[release] = pins

    def base(self, release: Release, upstream: str) -> Pin | None:
        return self.bases.get(release.name, {}).get(upstream)

    def is_pinned(self, release: Release) -> bool:
        return all(self.pin(release, upstream) for upstream in release.revisions)

    def by_upstream(self) -> dict[str, dict[str, dict[str, Any]]]:
        """The tables that have an entry for each upstream, by their keys in the file."""
        return {"pin": self.pins, "base": self.bases, "hashes": self.hashes}

    def by_fix(self) -> dict[str, dict[str, dict[str, Any]]]:
        """The tables that have an entry for each fix, by their keys in the file."""
        return {
            "equivalent": self.equivalent,
            "synced": self.synced,
            "partial": self.partial,
            "review": self.reviews,
            "proof": self.proofs,
        }

    def effect_of(self, release: str, fix: str, revision: str) -> str:
        """The earliest revision of a patch that has the same effect as this one."""
        return self.equivalent.get(release, {}).get(fix, {}).get(revision, revision)

    def short_effect_of(self, release: str, fix: str, revision: str) -> str:
        """The same with no context, as older locks have it, unless its lines have moved since."""
        effect = self.effect_of(release, fix, revision)
        short = effect.partition(".")[0]
        return short if self.effect_of(release, fix, short) in (short, effect) else effect

    def is_same_revision(self, release: str, fix: str, recorded: str, now: str | None) -> bool:
        """Whether a patch that has the revision `now` still does what it did at `recorded`."""
        return now is not None and self.effect_of(release, fix, recorded) in (
            self.effect_of(release, fix, now),
            self.short_effect_of(release, fix, now),
        )

    def clear_review(self, release: str, fix: str) -> None:
        self.reviews.get(release, {}).pop(fix, None)

    def add_headings(self, series: Series) -> None:
        self.headings = {
            (release, name)
            for release in series.releases
            for name, fix in series.fixes.items()
            if fix.covers(release)
        }

    def rename_fix(self, old: str, new: str) -> None:
        """The old name is kept, for the patches and entries that a merge may bring in under it."""
        renamed = {name: new if now == old else now for name, now in self.renamed.items()}
        self.renamed = {name: now for name, now in (renamed | {old: new}).items() if name != new}
        self.headings = {(release, new if fix == old else fix) for release, fix in self.headings}
        for table in self.by_fix().values():
            for entries in table.values():
                if old in entries:
                    entries[new] = entries.pop(old)

    def forget_fix(self, release: str, fix: str) -> None:
        self.headings.discard((release, fix))
        for table in self.by_fix().values():
            table.get(release, {}).pop(fix, None)
        for entries in self.synced.values():
            entries.get(fix, {}).pop(release, None)

    def prune(self, series: Series) -> None:
        """Forget the releases, upstreams and fixes that the series no longer has."""
        self.add_headings(series)
        for tables, known in (
            (self.by_upstream(), series.upstreams),
            (self.by_fix(), series.fixes),
        ):
            for table in tables.values():
                _keep_only(table, series.releases)
                for entries in table.values():
                    _keep_only(entries, known)
        for entries in self.synced.values():
            for revisions in entries.values():
                _keep_only(revisions, series.releases)

    def to_toml(self) -> bytes:
        import tomlkit  # slow to import, and `status` only reads

        top = {"format": FORMAT} | {key: _plain(each) for key, each in self.by_upstream().items()}
        top["renamed"] = _plain(self.renamed)
        parts = [_TITLE + tomlkit.dumps({key: value for key, value in top.items() if value})]
        tables = {key: _plain(table) for key, table in self.by_fix().items()}
        filled = {(r, fix) for table in tables.values() for r in table for fix in table[r]}
        for release, fix in sorted(self.headings | filled):
            entries = {
                key: {release: {fix: table[release][fix]}}
                for key, table in tables.items()
                if fix in table.get(release, {})
            }
            parts.append(
                f"# Fix {fix} in {release}\n" + (tomlkit.dumps(entries) if entries else "")
            )
        return "\n".join(parts).encode()


def read_lock(series: Series) -> Lock:
    """Read series.lock. If git left conflict markers in it, both sides are merged."""
    try:
        data = read_limited(series.lock_path)
    except FileNotFoundError:
        return Lock()
    if has_conflict(data):
        lock, theirs = (_parse(series, side) for side in conflict_sides(data))
        lock.had_conflict = True
        _merge(series, lock, theirs)
    else:
        lock = _parse(series, data)
    _follow_renames(series, lock)
    return lock


def _parse(series: Series, data: bytes) -> Lock:
    """A [compiled] table, which format 1 allows, is ignored and goes at the next write."""
    lock, top = Lock(), Table.parse(series.lock_path, data, _HINT)
    readers: dict[str, Callable[[Table], object]] = {
        "pin": _pin,
        "base": _pin,
        "hashes": _strings,
        "equivalent": _strings,
        "synced": _strings,
        "partial": lambda table: Partial(
            table.text("imported_in") or "", table.text("files") or ""
        ),
        "review": lambda table: Review(table.text("revision") or "", table.texts("guesses")),
        "proof": _proof,
    }
    for key, entries in (lock.by_upstream() | lock.by_fix()).items():
        for release in top.table(key).values:
            row = top.table(key).table(release)
            entries[release] = {name: readers[key](row.table(name)) for name in row.values}
    lock.renamed = _strings(top.table("renamed"))
    lock.headings = {(release.decode(), fix.decode()) for fix, release in _HEADING.findall(data)}
    return lock


def _follow_renames(series: Series, lock: Lock) -> None:
    """Give a renamed fix the entries that another branch has written under its old name."""
    for old, new in lock.renamed.items():
        if old in series.fixes or new not in series.fixes:
            continue
        moved = Lock()
        for key, table in lock.by_fix().items():
            for release in (release for release in table if old in table[release]):
                moved.by_fix()[key][release] = {new: table[release].pop(old)}
        lock.headings = {(release, new if fix == old else fix) for release, fix in lock.headings}
        _merge(series, lock, moved)


def _merge(series: Series, ours: Lock, theirs: Lock) -> None:
    """Add to `ours` what only `theirs` has, or has in a form that suits the merged series."""
    ours.headings |= theirs.headings
    ours.renamed = theirs.renamed | ours.renamed
    tables = ours.by_upstream() | ours.by_fix()
    for key, table in (theirs.by_upstream() | theirs.by_fix()).items():
        for release in table.keys() & series.releases.keys():
            for name, entry in table[release].items():
                own = tables[key].setdefault(release, {}).setdefault(name, entry)
                if own != entry:
                    tables[key][release][name] = _choose(series, ours, key, release, name, entry)


def _choose(series: Series, ours: Lock, key: str, release: str, name: str, theirs: Any) -> Any:
    """Of two entries, the one that is about the revision or the patch that the series has now."""
    own = (ours.by_upstream() | ours.by_fix())[key][release][name]

    def is_current(where: str, revision: str) -> bool:
        return ours.is_same_revision(where, name, revision, revision_of(series, where, name))

    if key == "equivalent":
        return theirs | own
    if key == "synced":
        known = theirs.keys() & series.releases.keys()
        return own | {r: theirs[r] for r in known if r not in own or is_current(r, theirs[r])}
    if isinstance(own, Proof | Review):
        recorded = own.inputs.get("patch", "") if isinstance(own, Proof) else own.revision
        return own if is_current(release, recorded) else theirs
    if isinstance(own, Pin) and own.revision != series.releases[release].revisions.get(name):
        return theirs
    if key == "pin" and theirs.revision == own.revision:
        ours.warnings.append(
            f"the two sides of series.lock pin {name} differently in {release}, so "
            f"the first is used; to repin, run 'gpatch lock --update -r {release}'"
        )
    return own


def _pin(table: Table) -> Pin:
    return Pin(
        revision=table.text("revision") or "",
        commit=table.text("commit"),
        file=table.text("file"),
        sha256=table.text("sha256"),
    )


def _proof(table: Table) -> Proof:
    return Proof(
        verdict=table.text("verdict") or "",
        inputs=_strings(table.table("inputs")),
        at=_strings(table.table("at")),
        reads=_strings(table.table("reads")),
        series=table.text("series") or "",
    )


def _strings(table: Table) -> dict[str, str]:
    return {key: table.text(key) or "" for key in table.values}


def _plain(value: Any) -> Any:
    """The value in TOML's own types, sorted, and with nothing that is empty."""
    if isinstance(value, Pin | Proof | Review | Partial):
        value = value.to_json()
    if isinstance(value, dict):
        items = ((key, _plain(value[key])) for key in sorted(value))
        return {key: item for key, item in items if item}
    return value


def _keep_only(entries: dict[str, Any], known: Container[str]) -> None:
    for name in [name for name in entries if name not in known]:
        del entries[name]
