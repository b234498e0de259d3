"""What a work tree remembers, in .git/gpatch/state.json. docs/formats.md gives the format."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

from gpatch.errors import BadInput
from gpatch.series.toml import FORMAT

STATE_FILE = ".git/gpatch/state.json"


class State(NamedTuple):
    base: dict[str, Any]  # the fields of a Base
    head: str  # the commit that gpatch last left it at
    applied: list[str]
    at: dict[str, str]
    patches: list[list[str]]  # each fix and the Latin-1 text of its patch, when it was built
    rebase: dict[str, Any] | None = None  # one that waits for --continue
    is_switching: bool = False  # the files may be halfway to `head`


def read_state(folder: Path) -> State | None:
    file = folder / STATE_FILE
    try:
        content = json.loads(file.read_bytes())
        if content.pop("format") > FORMAT:
            raise BadInput(f"a newer gpatch made the work tree {folder}", "Upgrade gpatch.")
        return State(**content)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise BadInput(
            f"{file} is damaged", f"Move {folder} away to keep its work, then run 'gpatch apply'."
        ) from None


def write_state(folder: Path, state: State) -> None:
    from gpatch.series.files import write_atomically

    write_atomically(
        folder / STATE_FILE, json.dumps({"format": FORMAT, **state._asdict()}).encode()
    )
