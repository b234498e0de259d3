"""What the store asks of each kind of upstream, and the order of their revisions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path

from packaging.version import Version

from gpatch.errors import InputError, UnavailableError
from gpatch.series.lock import Pin
from gpatch.series.model import Upstream
from gpatch.target.versions import version_in
from gpatch.upstream.locations import config_path, source_variable, without_credentials


class SourceUnavailable(UnavailableError):
    """A source is unreachable, so a cached result may be used."""


class Source(ABC):
    """One place to fetch an upstream from. `location` is a URL or an absolute path."""

    def __init__(self, upstream: Upstream, location: str) -> None:
        self.upstream = upstream
        self.location = location

    @abstractmethod
    def check_revision(self, revision: str) -> None:
        """Refuse a revision that could be taken for a path or an option."""

    @abstractmethod
    def can_move(self, pin: Pin) -> bool:
        """Whether a revision that once resolved to this pin may now resolve to another."""

    @abstractmethod
    def fetch(self, wanted: Pin, scratch: Path) -> Pin:
        """Put a revision in the cache. If `wanted` has a hash, it must match."""

    @abstractmethod
    def versions(self, scratch: Path) -> list[str]:
        """The revisions that name a version, oldest first."""

    def unavailable(self, reason: str, *hints: str) -> SourceUnavailable:
        name = self.upstream.name
        copy = "a local clone" if self.upstream.kind == "git" else "a local copy"
        return SourceUnavailable(
            without_credentials(f"cannot fetch {name}: {reason}"),
            *hints,
            f"To use {copy} or a mirror, add --source {name}=PATH, set "
            f"{source_variable(name)}, or name it under [sources] in {config_path()}.",
            "To patch a copy that you already have, give --target DIR or --installed.",
        )

    def missing_revision(self, wanted: Pin, revisions: Sequence[str] = ()) -> UnavailableError:
        name = self.upstream.name
        hints = _suggestions(wanted.revision, revisions)
        what = f"revision '{wanted.revision}'"
        if wanted.identity and wanted.identity != wanted.revision:
            what = f"{wanted.file or wanted.identity}, the pin of '{wanted.revision}'"
            hints = ["If upstream has replaced it, run 'gpatch lock --update'."]
        where = f" at {self.location}" if self.location else ""
        return UnavailableError(
            without_credentials(f"{name}{where} has no {what}"),
            *hints,
            f"Give --source {name}=LOCATION for a copy that has it, "
            f"or --at {name}=REV to use another revision.",
        )

    def bad_revision(self, revision: str, expected: str) -> InputError:
        return InputError(
            f"{revision!r} cannot be a revision of {self.upstream.name}", f"Give {expected}."
        )


def version_of(revision: str) -> Version | None:
    version = version_in(revision)
    return Version(version) if version else None


def in_version_order(revisions: Iterable[str]) -> list[str]:
    """The revisions that name a version, oldest first. Equal versions keep their order."""
    versions = {each: version for each in revisions if (version := version_of(each))}
    return sorted(versions, key=versions.__getitem__)


def _suggestions(revision: str, revisions: Sequence[str]) -> list[str]:
    """Hints for a missing revision. Another version is never offered as a spelling of this one."""
    version = version_of(revision)
    same = [each for each in revisions if not version or version_of(each) in (None, version)]
    if close := get_close_matches(revision, same, n=1):
        return [f"Did you mean '{close[0]}'?"]
    versions = in_version_order(revisions)
    return [f"Its newest version is '{versions[-1]}'."] if versions else []
