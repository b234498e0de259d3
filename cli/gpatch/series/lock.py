"""series.lock: pins and proofs. It is sorted, and holds no times and no URLs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from gpatch.series.model import Release, Series
from gpatch.series.toml import FORMAT, Table

_MEND = "Restore it from version control, or delete it and run 'gpatch lock' and 'gpatch verify'."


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
    """Pins and proofs are keyed by release, and then by upstream or fix."""

    def __init__(self) -> None:
        self.pins: dict[str, dict[str, Pin]] = {}
        self.bases: dict[str, dict[str, Pin]] = {}  # what the patches were written on
        self.proofs: dict[str, dict[str, Proof]] = {}
        self.reviews: dict[str, dict[str, Review]] = {}
        self.hashes: dict[str, dict[str, dict[str, str]]] = {}  # each file's sha256, by its name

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

    def rename_fix(self, old: str, new: str) -> None:
        tables: list[dict[str, Any]] = [*self.proofs.values(), *self.reviews.values()]
        for by_fix in tables:
            if old in by_fix:
                by_fix[new] = by_fix.pop(old)

    def forget_fix(self, release: str, fix: str) -> None:
        self.proofs.get(release, {}).pop(fix, None)
        self.reviews.get(release, {}).pop(fix, None)

    def prune(self, series: Series) -> None:
        """Forget the releases, upstreams and fixes that the series no longer has."""
        for records in (self.pins, self.bases, self.hashes, self.proofs, self.reviews):
            for release in records.keys() - series.releases.keys():
                del records[release]
        for cells, names in (
            (self.pins, series.upstreams),
            (self.bases, series.upstreams),
            (self.hashes, series.upstreams),
            (self.proofs, series.fixes),
            (self.reviews, series.fixes),
        ):
            for row in cells.values():
                for name in row.keys() - names.keys():
                    del row[name]

    def to_toml(self) -> bytes:
        import tomlkit  # slow to import, and `status` only reads

        content = {
            "format": FORMAT,
            "pin": _plain(self.pins),
            "base": _plain(self.bases),
            "hashes": _plain(self.hashes),
            "proof": _plain(self.proofs),
            "review": _plain(self.reviews),
        }
        text = tomlkit.dumps({key: value for key, value in content.items() if value})
        return f"# Written by gpatch lock and gpatch verify.\n{text}".encode()


def _plain(value: Any) -> Any:
    """The value in TOML's own types, sorted, and with nothing that is empty."""
    if isinstance(value, Pin | Proof | Review):
        value = value.to_json()
    if isinstance(value, dict):
        items = ((key, _plain(value[key])) for key in sorted(value))
        return {key: item for key, item in items if item}
    return value


def read_lock(series: Series) -> Lock:
    """A [compiled] table, which format 1 allows, is ignored and goes at the next write."""
    lock = Lock()
    try:
        data = series.lock_path.read_bytes()
    except FileNotFoundError:
        return lock
    top = Table.parse(series.lock_path, data, _MEND)
    for key, pins in (("pin", lock.pins), ("base", lock.bases)):
        for release, upstream, table in _cells(top.table(key)):
            pins.setdefault(release, {})[upstream] = Pin(
                revision=table.text("revision") or "",
                commit=table.text("commit"),
                file=table.text("file"),
                sha256=table.text("sha256"),
            )
    for release, fix, table in _cells(top.table("proof")):
        lock.proofs.setdefault(release, {})[fix] = Proof(
            verdict=table.text("verdict") or "",
            inputs=_strings(table.table("inputs")),
            at=_strings(table.table("at")),
            reads=_strings(table.table("reads")),
            series=table.text("series") or "",
        )
    for release, fix, table in _cells(top.table("review")):
        review = Review(table.text("revision") or "", table.texts("guesses"))
        lock.reviews.setdefault(release, {})[fix] = review
    for release, upstream, table in _cells(top.table("hashes")):
        lock.hashes.setdefault(release, {})[upstream] = _strings(table)
    return lock


def _cells(table: Table) -> Iterator[tuple[str, str, Table]]:
    for release in table.values:
        row = table.table(release)
        yield from ((release, name, row.table(name)) for name in row.values)


def _strings(table: Table) -> dict[str, str]:
    return {key: table.text(key) or "" for key in table.values}
