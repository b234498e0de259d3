"""Starts with each Python process of a test, and tells gpatch what that imported and read."""

from __future__ import annotations

import atexit
import json
import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from traceback import walk_tb
from typing import Any

from .finder import TargetFinder, is_below, share_bytecode

_RUN_DIRECTORY = os.path.dirname(os.path.dirname(__file__))
_READS = frozenset(("open", "os.listdir", "os.scandir"))

with open(os.path.join(_RUN_DIRECTORY, "settings.json"), "rb") as _file:
    _settings = json.load(_file)
finder = TargetFinder(_settings["places"])
_read: set[str] = set()


def start() -> None:
    # Last, so that they supply metadata and hide nothing of the environment's.
    sys.path += [root for root in _settings["roots"] if root not in sys.path]
    finder.go_first()
    share_bytecode(_settings["sources"], _settings["bytecode"])
    sys.addaudithook(_notice)
    atexit.register(_at_exit)
    _run_the_hidden_sitecustomize()


def tell(**event: object) -> None:
    """In one write, since several processes may share the file."""
    with open(os.path.join(_RUN_DIRECTORY, "events"), "ab", buffering=0) as file:
        file.write(json.dumps(event).encode() + b"\n")


def tell_imports() -> None:
    read, target = list(_read), _settings["target"]
    others = [*target, *_settings["roots"], _settings["bytecode"], _RUN_DIRECTORY, sys.prefix]
    # Python and pytest list the directories on sys.path and read their metadata, whatever the test.
    theirs = (path for path in read if is_below(path, target) and "-info/" not in path)
    tell(
        foreign_modules=finder.foreign_modules(),
        reached=any(map(os.path.isfile, theirs)),
        read=[p for p in read if is_below(p, [_settings["series"]]) and not is_below(p, others)],
    )


def is_the_tests_own_import(error: BaseException | None) -> bool:
    """An import that fails within the target may be the bug. Any other shows nothing of it."""
    if not isinstance(error, ImportError):
        return False
    files = [frame.f_code.co_filename for frame, _ in walk_tb(error.__traceback__)]
    return not any(is_below(file, _settings["target"]) for file in files[1:])


def _notice(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _READS and isinstance(arguments[0], (str, os.PathLike)):
        if event == "open":
            path, mode, flags = arguments
            # os.open has no mode, and may start from a directory that the event does not name.
            if flags & (os.O_WRONLY | os.O_RDWR) or not (mode or os.path.isabs(path)):
                return
        try:
            _read.add(os.path.abspath(os.fsdecode(arguments[0])))
        except OSError:  # the current directory is gone
            return


def _at_exit() -> None:
    if not os.path.isdir(_RUN_DIRECTORY):
        return
    tell_imports()
    if is_the_tests_own_import(error := getattr(sys, "last_value", None)):
        tell(unimportable=str(error))


def _run_the_hidden_sitecustomize() -> None:
    spec = PathFinder.find_spec("sitecustomize", [p for p in sys.path if p != _RUN_DIRECTORY])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))
