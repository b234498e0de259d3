"""What a work tree remembers, in .git/gpatch/state.json. docs/formats.md gives the format."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gpatch.errors import InputError
from gpatch.series.files import write_atomically
from gpatch.series.toml import FORMAT

STATE_FILE = ".git/gpatch/state.json"

Texts = list[tuple[str, bytes]]  # each fix and its patch file; unlike a dict's, the order counts


class Base(NamedTuple):
    """A work tree's first commit, which holds the unpatched upstreams."""

    commit: str
    revisions: dict[str, str]  # of the upstreams that it holds
    identities: dict[str, str]  # what those revisions stood for
    large: Mapping[str, list[Any]] = {}  # the files that it leaves out; see large.py


class State(NamedTuple):
    """What gpatch last checked out in a work tree. The fields' names are stored."""

    base: Base
    head: str  # the commit that gpatch last left it at
    applied: list[str]
    at: dict[str, str]
    patches: Texts  # when it was built
    rebase: dict[str, Any] | None = None  # one that is in progress
    is_switching: bool = False  # the files may be halfway to `head`
    bases: dict[str, str] | None = None  # those in series.lock when it was built, by upstream

    def to_json(self) -> dict[str, object]:
        stored = {"base": self.base._asdict(), "patches": texts_to_json(self.patches)}
        return self._asdict() | stored

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> State:
        state = cls(**{name: data[name] for name in cls._fields if name in data})
        return state._replace(base=Base(**data["base"]), patches=texts_from_json(data["patches"]))


def texts_to_json(patches: Iterable[tuple[str, bytes]]) -> list[tuple[str, str]]:
    """JSON has no bytes, and Latin-1 has a character for each."""
    return [(name, text.decode("latin-1")) for name, text in patches]


def texts_from_json(patches: Iterable[tuple[str, str]]) -> Texts:
    return [(name, text.encode("latin-1")) for name, text in patches]


def read_state(directory: Path) -> State | None:
    file = directory / STATE_FILE
    try:
        content = json.loads(file.read_bytes())
        if content.pop("format") > FORMAT:
            raise InputError(f"a newer gpatch made the work tree {directory}", "Upgrade gpatch.")
        return State.from_json(content)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(
            f"{file} is damaged",
            f"Move {directory} away to keep its work, then run 'gpatch apply'.",
        ) from None


def write_state(directory: Path, state: State) -> None:
    write_atomically(
        directory / STATE_FILE, json.dumps({"format": FORMAT, **state.to_json()}).encode()
    )
