"""The interpreter whose installed packages are the target."""

from __future__ import annotations

import os
import sys
from typing import Any

from gpatch.errors import UnavailableError
from gpatch.target import probe
from gpatch.target.files import TargetFiles, import_root
from gpatch.target.paths import OVERLAY_STAMP


class Interpreter:
    """A Python interpreter. `overlay` is left off its path, to find the installed packages."""

    def __init__(self, command: str | None = None, overlay: str | None = None) -> None:
        self.executable = _which(command or "python3")
        self.path: list[str] = []
        self.version = sys.version_info[:2]
        self._skipped = os.path.realpath(overlay) if overlay and _is_overlay(overlay) else ""

    def target(self, packages: tuple[str, ...], own: tuple[str, ...]) -> TargetFiles:
        """The installed copies of these packages. One of `own` must be there, for the receipt."""
        places = self._find(list(packages))
        start = next((start for start in places if _name_of(start) in own), None)
        if start is None:
            raise self.lacks(own[0])
        target = TargetFiles(import_root(start, places[start][0]), places)
        target.packages = packages
        target.interpreter = self.executable
        target.label = f"the packages of {self.executable}"
        target.python = None if self.version == sys.version_info[:2] else self.executable
        return target

    def look_into_namespaces(self, target: TargetFiles, paths: list[str]) -> None:
        """Add to `target` the parts of namespace packages, each of which may be somewhere else."""
        asked: set[str] = set()
        while parts := {part for path in paths if (part := _next_part(target, path))} - asked:
            asked |= parts
            target.places.update(self._find(sorted(parts)))

    def lacks(self, package: str) -> UnavailableError:
        return UnavailableError(
            f"{self.executable} has no package '{package}' installed",
            "Name the interpreter that has it with --python, or check `packages` in series.toml.",
        )

    def _find(self, names: list[str]) -> dict[str, list[str]]:
        if self._is_this_process():
            self.path = probe.search_path(self._skipped)
            found = probe.find(names, self.path)
        else:
            answer = run_module(self.executable, probe.__name__, self._skipped, *names)
            found, self.path, self.version = answer
        return {
            name.replace(".", "/") + ("" if os.path.isdir(places[0]) else ".py"): places
            for name, places in found.items()
        }

    def _is_this_process(self) -> bool:
        # The directory matters too: every virtual environment links to the same program.
        same_directory = os.path.dirname(self.executable) == os.path.dirname(sys.executable)
        has_flags = sys.flags.ignore_environment or sys.flags.no_site or sys.flags.no_user_site
        return (
            same_directory and not has_flags and os.path.samefile(self.executable, sys.executable)
        )


def run_module(executable: str, module: str, *arguments: str, stdin: bytes = b"") -> Any:
    """Run a module's source in another interpreter, and give the tuple that it prints last."""
    import subprocess  # most checks start no process, and must be quick
    from ast import literal_eval

    loader: Any = sys.modules[module].__loader__  # a bundle's modules are in no file
    source = loader.get_source(module)
    try:
        command = [executable, "-B", "-c", source, *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True, check=False)
        lines = (done.stderr if done.returncode else done.stdout).splitlines()
        answer = lines[-1].decode(errors="replace") if lines else "it printed nothing"
        if not done.returncode and answer.startswith("("):
            return literal_eval(answer)
    except OSError as error:
        answer = error.strerror or str(error)
    raise UnavailableError(
        f"{executable} does not run as a Python interpreter: {answer}",
        "Name a working Python with --python.",
    )


def _is_overlay(directory: str) -> bool:
    names = os.listdir(directory) if os.path.isdir(directory) else []
    return any(name.startswith(OVERLAY_STAMP) for name in names)


def _which(command: str) -> str:
    """The interpreter that --python means: a program, or a virtual environment's directory."""
    directories = [""] if os.sep in command else os.get_exec_path()
    programs = [os.path.join(directory, command) for directory in directories]
    for file in (*programs, os.path.join(command, "bin", "python")):
        if os.path.isfile(file) and os.access(file, os.X_OK):
            return os.path.abspath(file)

    raise UnavailableError(f"there is no interpreter '{command}'", "Name one with --python.")


def _name_of(start: str) -> str:
    return start.removesuffix(".py").replace("/", ".")


def _next_part(target: TargetFiles, path: str) -> str | None:
    """The package one level down this path, if the level above is a namespace."""
    start = target.start_of(path)
    part, is_directory, _ = path[len(start) + 1 :].partition("/")
    if not start or not is_directory or not part.isidentifier():
        return None
    is_regular = os.path.exists(os.path.join(target.places[start][0], "__init__.py"))
    return None if is_regular else _name_of(f"{start}/{part}")
