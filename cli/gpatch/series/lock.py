"""series.lock: pins and proofs. It is sorted, and holds no times and no URLs."""

from __future__ import annotations

from collections.abc import Iterator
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

    def to_json(self) -> dict[str, object]:
        return {"verdict": self.verdict, "inputs": self.inputs, "at": self.at}


class Lock:
    """Pins and proofs are keyed by release, and then by upstream or fix."""

    def __init__(self) -> None:
        self.pins: dict[str, dict[str, Pin]] = {}
        self.bases: dict[str, dict[str, Pin]] = {}  # what the patches were written on
        self.proofs: dict[str, dict[str, Proof]] = {}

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

    def prune(self, series: Series) -> None:
        """Forget the releases, upstreams and fixes that the series no longer has."""
        for records in (self.pins, self.bases, self.proofs):
            for release in records.keys() - series.releases.keys():
                del records[release]
        for cells, names in (
            (self.pins, series.upstreams),
            (self.bases, series.upstreams),
            (self.proofs, series.fixes),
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
            "proof": _plain(self.proofs),
        }
        text = tomlkit.dumps({key: value for key, value in content.items() if value})
        return f"# Written by gpatch lock and gpatch verify.\n{text}".encode()


def _plain(value: Any) -> Any:
    """The value in TOML's own types, sorted, and with nothing that is empty."""
    if isinstance(value, Pin | Proof):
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
        inputs, at = (_strings(table.table(field)) for field in ("inputs", "at"))
        lock.proofs.setdefault(release, {})[fix] = Proof(table.text("verdict") or "", inputs, at)
    return lock


def _cells(table: Table) -> Iterator[tuple[str, str, Table]]:
    for release in table.values:
        row = table.table(release)
        yield from ((release, name, row.table(name)) for name in row.values)


def _strings(table: Table) -> dict[str, str]:
    return {key: table.text(key) or "" for key in table.values}
