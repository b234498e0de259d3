"""The interface that every kind of target has."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import NamedTuple

from gpatch.engine.plan import APPLIED, OUTDATED, Plan
from gpatch.engine.selection import Catalog, Selection
from gpatch.target.files import TargetFiles


class Result(NamedTuple):
    """What a target was like before a command, and what the command did or would do to it."""

    plan: Plan
    notes: list[str]
    needs_write: bool = False  # `apply` would write, whatever the fixes' states


class Target(ABC):
    """A tree to check and patch: a directory, installed packages, an overlay or a work tree."""

    catalog: Catalog

    @property
    def release(self) -> str:
        return self.catalog.release

    @property
    def label(self) -> str:
        return self.files().label

    @property
    def drift_hint(self) -> str:
        """What to do when drift stops `apply`."""
        return f"Restore those files, or check that the target is {self.release}."

    @property
    def applied_note(self) -> str | None:
        """What the user should know after `apply`."""
        return None

    @property
    def overrides(self) -> dict[str, str]:
        """The revisions that it was built with in place of the release's own, by upstream."""
        return {}

    @abstractmethod
    def files(self) -> TargetFiles:
        """Where its files are on disk."""

    @abstractmethod
    def check(self, selection: Selection) -> Result:
        """Read the state of every fix. Nothing is written."""

    @abstractmethod
    def apply(self, selection: Selection, *, dry_run: bool = False) -> Result:
        """Apply the selection. Nothing is written if the plan is blocked."""

    @abstractmethod
    def revert(self, fixes: Collection[str] | None, *, dry_run: bool = False) -> Result:
        """Revert these fixes, or every applied one."""

    def read(self) -> Result:
        """Like `check`, with no fix selected."""
        return self.check(self.catalog.select_none())

    def fixes_to_test(self) -> dict[str, str]:
        """The fixes that are there in some revision, with their states."""
        states = self.read().plan.states
        return {name: state for name, state in states.items() if state in (APPLIED, OUTDATED)}
