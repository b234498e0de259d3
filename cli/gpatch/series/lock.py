"""series.lock: pins, bases and proofs. It is sorted, and holds no times and no URLs."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple

from gpatch.series.model import Release, Series
from gpatch.series.patches import revision_of
from gpatch.series.size import read_limited
from gpatch.series.toml import FORMAT, Table

_HINT = "Restore it from version control, or delete it and run 'gpatch lock' and 'gpatch verify'."
_TITLE = (
    "# Written by gpatch. If git reports a conflict here, run 'gpatch refresh' to resolve it.\n"
)
_HEADING = re.compile(rb"^# Fix ([\w.+-]+) in ([\w.+-]+)\r?$", re.MULTILINE)
_CONFLICT = re.compile(
    rb"^<{7}[^\n]*\n(.*?)(?:^\|{7}[^\n]*\n.*?)?^={7}\r?\n(.*?)^>{7}[^\n]*\n?",
    re.MULTILINE | re.DOTALL,
)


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


class Lock:
    """The contents of series.lock. Each table is keyed by release, and then by upstream or fix."""

    def __init__(self) -> None:
        self.pins: dict[str, dict[str, Pin]] = {}
        self.bases: dict[str, dict[str, Pin]] = {}  # what the patches were written on
        self.hashes: dict[str, dict[str, dict[str, str]]] = {}  # each file's sha256, by its name
        self.proofs: dict[str, dict[str, Proof]] = {}
        self.reviews: dict[str, dict[str, Review]] = {}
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
        return {"synced": self.synced, "review": self.reviews, "proof": self.proofs}

    def add_headings(self, series: Series) -> None:
        self.headings = {
            (release, name)
            for release in series.releases
            for name, fix in series.fixes.items()
            if fix.covers(release)
        }

    def rename_fix(self, old: str, new: str) -> None:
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
    if not _CONFLICT.search(data):
        return _parse(series, data)
    ours, theirs = (_parse(series, _CONFLICT.sub(side, data)) for side in (rb"\1", rb"\2"))
    _merge(series, ours, theirs)
    return ours


def _parse(series: Series, data: bytes) -> Lock:
    """A [compiled] table, which format 1 allows, is ignored and goes at the next write."""
    lock, top = Lock(), Table.parse(series.lock_path, data, _HINT)
    readers: dict[str, Callable[[Table], object]] = {
        "pin": _pin,
        "base": _pin,
        "hashes": _strings,
        "synced": _strings,
        "review": lambda table: Review(table.text("revision") or "", table.texts("guesses")),
        "proof": _proof,
    }
    for key, entries in (lock.by_upstream() | lock.by_fix()).items():
        for release in top.table(key).values:
            row = top.table(key).table(release)
            entries[release] = {name: readers[key](row.table(name)) for name in row.values}
    lock.headings = {(release.decode(), fix.decode()) for fix, release in _HEADING.findall(data)}
    return lock


def _merge(series: Series, ours: Lock, theirs: Lock) -> None:
    """Add to `ours` what only `theirs` has, or has in a form that suits the merged series."""
    ours.had_conflict = True
    ours.headings |= theirs.headings
    tables = ours.by_upstream() | ours.by_fix()
    for key, table in (theirs.by_upstream() | theirs.by_fix()).items():
        for release in table.keys() & series.releases.keys():
            for name, entry in table[release].items():
                own = tables[key].setdefault(release, {}).setdefault(name, entry)
                if own == entry:
                    continue
                if key == "synced":  # of two revisions of another release's patch, keep today's
                    for other in entry.keys() & series.releases.keys():
                        if other not in own or entry[other] == revision_of(series, other, name):
                            own[other] = entry[other]
                elif not _is_current(series, release, name, own):
                    tables[key][release][name] = entry
                elif key == "pin" and _is_current(series, release, name, entry):
                    ours.warnings.append(
                        f"the two sides of series.lock pin {name} differently in {release}, so "
                        f"the first is used; to repin, run 'gpatch lock --update -r {release}'"
                    )


def _is_current(series: Series, release: str, name: str, entry: object) -> bool:
    """Whether an entry is about the revision or the patch that the series has now."""
    if isinstance(entry, Pin):
        return entry.revision == series.releases[release].revisions.get(name)
    if isinstance(entry, Proof | Review):
        recorded = entry.inputs.get("patch") if isinstance(entry, Proof) else entry.revision
        return recorded == revision_of(series, release, name)
    return True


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
    if isinstance(value, Pin | Proof | Review):
        value = value.to_json()
    if isinstance(value, dict):
        items = ((key, _plain(value[key])) for key in sorted(value))
        return {key: item for key, item in items if item}
    return value


def _keep_only(entries: dict[str, Any], known: Container[str]) -> None:
    for name in [name for name in entries if name not in known]:
        del entries[name]
