"""Starts with each Python process of a test, and reports to gpatch what that process reads."""

from __future__ import annotations

import atexit
import inspect
import json
import os
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from traceback import walk_stack, walk_tb
from typing import Any

from .finder import TargetFinder, is_below, share_bytecode

_RUN_DIRECTORY = os.path.dirname(os.path.dirname(__file__))
# These list every directory of modules, whatever the test does.
_MODULE_FINDERS = ("importlib", "_frozen_importlib", "_pytest", "pkgutil", "pkg_resources")

with open(os.path.join(_RUN_DIRECTORY, "settings.json"), "rb") as _file:
    _settings = json.load(_file)
finder = TargetFinder(_settings["places"])
_reported: set[str] = set()
_NOT_THE_SERIES = [*_settings["target"], *_settings["caches"], _RUN_DIRECTORY, sys.prefix]


def start() -> None:
    # Last, so that they supply metadata and hide nothing of the environment's.
    sys.path += [root for root in _settings["roots"] if root not in sys.path]
    finder.move_to_front()
    share_bytecode(_settings["sources"], _settings["bytecode"])
    sys.addaudithook(_audit)
    atexit.register(_at_exit)
    _run_shadowed_sitecustomize()


def report(**event: object) -> None:
    """Append an event in one write, since several processes may share the file."""
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
    descriptor = os.open(os.path.join(_RUN_DIRECTORY, "events"), flags, 0o666)
    os.write(descriptor, json.dumps(event).encode() + b"\n")
    os.close(descriptor)


def report_imports() -> None:
    report(foreign_modules=finder.foreign_modules())


def is_the_tests_own_import(error: BaseException | None) -> bool:
    """Whether an import failed outside the target. One that fails inside it may be the bug."""
    if not isinstance(error, ImportError):
        return False
    files = [frame.f_code.co_filename for frame, _ in walk_tb(error.__traceback__)]
    return not any(is_below(file, _settings["target"]) for file in files[1:])


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        path, mode, flags = arguments
        # os.open has no mode, and may start from a directory that the event does not name.
        if mode or (isinstance(path, str) and os.path.isabs(path)):
            _accessed(path, is_write=bool(flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)))
    elif event in ("os.listdir", "os.scandir"):
        if not _is_finding_modules():
            _accessed(arguments[0])
    elif event == "subprocess.Popen":
        # The program may not be Python, so take it to read the files that it is given.
        _, words, directory, _ = arguments
        for word in words:
            with suppress(TypeError):
                path = os.path.join(os.fsdecode(directory or ""), os.fsdecode(word))
                if os.path.isfile(path):
                    _accessed(path)


def _accessed(name: object, *, is_write: bool = False) -> None:
    """Report a path at once, since a forked or killed process runs no exit handlers."""
    if not isinstance(name, (str, bytes, os.PathLike)):
        return
    with suppress(OSError):  # the current directory, or that of the run, is gone
        path = os.path.abspath(os.fsdecode(name))
        if path in _reported:
            return
        _reported.add(path)
        if is_below(path, _settings["target"]):
            # Python and pytest read the metadata on sys.path, whatever the test does.
            if not is_write and "-info/" not in path and os.path.isfile(path):
                report(target_file=path)
        elif _is_in_series(path):
            report(series_file=[path, is_write])


def _is_in_series(path: str) -> bool:
    series = _settings["series"]
    others = [each for each in _NOT_THE_SERIES if not is_below(series, [each])]
    return is_below(path, [series]) and not is_below(path, others)


def _is_finding_modules() -> bool:
    """Whether the caller is Python or pytest on its own behalf, and not the test."""
    for frame, _ in walk_stack(inspect.currentframe()):
        if _is_in_series(frame.f_code.co_filename):
            return False
        if str(frame.f_globals.get("__name__")).startswith(_MODULE_FINDERS):
            return True
    return False


def _at_exit() -> None:
    if not os.path.isdir(_RUN_DIRECTORY):
        return
    report_imports()
    if is_the_tests_own_import(error := getattr(sys, "last_value", None)):
        report(unimportable=str(error))


def _run_shadowed_sitecustomize() -> None:
    spec = PathFinder.find_spec("sitecustomize", [p for p in sys.path if p != _RUN_DIRECTORY])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))
