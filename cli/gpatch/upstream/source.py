"""What the store asks of each kind of upstream."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from gpatch.errors import BadInput, Unreachable
from gpatch.series.lock import Pin
from gpatch.series.model import Upstream
from gpatch.upstream.locations import source_variable, without_credentials


class OutOfReach(Unreachable):
    """A source gave no answer, so an earlier answer may serve."""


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
        """Whether a revision that once stood for this pin may now stand for another."""

    @abstractmethod
    def fetch(self, wanted: Pin, scratch: Path) -> Pin:
        """Put a revision in the cache. Whatever `wanted` says of its hash must hold."""

    @abstractmethod
    def versions(self, scratch: Path) -> list[str]:
        """The revisions that name a version, oldest first."""

    def out_of_reach(self, reason: str) -> OutOfReach:
        name = self.upstream.name
        return OutOfReach(
            without_credentials(f"cannot fetch {name}: {reason}"),
            f"To fetch it from a mirror or a local copy, give --source {name}=LOCATION "
            f"or set {source_variable(name)}.",
            "To patch a copy that you already have, give --target DIR or --installed.",
        )

    def lacks(self, wanted: Pin, revisions: Sequence[str] = ()) -> Unreachable:
        from difflib import get_close_matches

        name = self.upstream.name
        close = get_close_matches(wanted.revision, revisions, n=1)
        hints = [f"Did you mean '{revision}'?" for revision in close]
        what = f"revision '{wanted.revision}'"
        if wanted.identity and wanted.identity != wanted.revision:
            what = f"{wanted.file or wanted.identity}, the pin of '{wanted.revision}'"
            hints = ["If upstream has replaced it, run `gpatch lock --update`."]
        where = f" at {self.location}" if self.location else ""
        return Unreachable(
            without_credentials(f"{name}{where} has no {what}"),
            *hints,
            f"Give --source {name}=LOCATION for a copy that has it, "
            f"or --at {name}=REV to use another revision.",
        )

    def bad_revision(self, revision: str, expected: str) -> BadInput:
        return BadInput(
            f"{revision!r} cannot be a revision of {self.upstream.name}", f"Give {expected}."
        )
