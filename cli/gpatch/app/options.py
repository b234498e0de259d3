"""The options that several commands share. Each stores its value in the Session."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any, TypeVar

import click

from gpatch.app.project_check import warn_of_project
from gpatch.app.session import Session
from gpatch.errors import GpatchError
from gpatch.series.files import work_lock
from gpatch.series.model import project_of
from gpatch.series.operations import Operation, recording, running_operations
from gpatch.ui.terminal import hint, note, short_path, warn

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[F], F]
_REWIRING = ("patch", "unpatch", "refresh")


class _RecordedCommand(click.Command):
    """A command whose changes to the series and its work trees are one step for `gpatch undo`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # A URL may hold a password, which must not be stored.
        words = ["URL" if "://" in word and "@" in word else word for word in args]
        ctx.meta["gpatch.command"] = shlex.join([*ctx.command_path.split(), *words])
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with recording(ctx.meta["gpatch.command"]):
            try:
                return super().invoke(ctx)
            finally:
                for operation in running_operations():
                    _update_backend(operation)
                    if self.name not in _REWIRING:
                        _warn_of_installs(ctx.obj, operation)
                    for warning, advice in operation.warnings:
                        warn(short_path(warning))
                        hint(advice)
                    operation.warnings.clear()  # another command may have called this one


def _update_backend(operation: Operation) -> None:
    """An older backend refuses the keys that this gpatch may have written to series.toml."""
    series = operation.series
    if not series or series.path.name not in operation.files or operation.undoes is not None:
        return
    if (series.root / "backend").is_dir():
        from gpatch.dependency.install import update_backend  # only a dependency has a backend

        if update_backend(series):
            note(f"updated {short_path(series.root / 'backend')}, to read the new series.toml")


def _warn_of_installs(session: Session, operation: Operation) -> None:
    """Committed wheels do not follow the patches by themselves, nor the wiring the releases."""
    series, files = operation.series, operation.files
    if series and project_of(series.root) and any(each.endswith(".patch") for each in files):
        with suppress(GpatchError):  # `lint` reports it, and the command has done its work
            warn_of_project(session.for_series(os.path.relpath(series.root)))


def command(name: str, *examples: str) -> Callable[[Callable[..., int | None]], click.Command]:
    """A command whose function takes the Session first, and returns its exit code."""
    decorate = click.command(name, cls=_RecordedCommand, epilog=epilog(*examples))
    return lambda function: decorate(click.pass_obj(function))


@contextmanager
def locked_series(session: Session) -> Iterator[None]:
    """Wait for other commands that edit the series, and then read it again."""
    with work_lock(session.series.work_root):
        session.reload()
        yield


def exclusive(function: Callable[..., int | None]) -> Callable[..., int | None]:
    """Run a command that edits the series inside `locked_series`."""

    @wraps(function)
    def run(session: Session, /, **arguments: Any) -> int | None:
        session.series.require_writable()
        with locked_series(session):
            return function(session, **arguments)

    return run


def epilog(*examples: str) -> str:
    return "\b\nExample:\n" + "\n".join(f"  {example}" for example in examples)


def _store(context: click.Context, option: click.Parameter, value: Any) -> None:
    session, field = context.ensure_object(Session), str(option.name)
    # An option may be given both before the command and after it.
    if value not in (None, False, ()):
        setattr(session, field, getattr(session, field) + value if option.multiple else value)


def _stored(*names: str, **settings: Any) -> Decorator[F]:
    return click.option(*names, callback=_store, expose_value=False, **settings)


def _together(*decorators: Decorator[F]) -> Decorator[F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def completing(table: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Shell completion from the names in the series' `fixes`, `releases` or `profiles`."""

    def complete(context: click.Context, _: click.Parameter, start: str) -> list[str]:
        try:
            names = getattr(context.ensure_object(Session).series, table)
        except (GpatchError, OSError):
            return []
        return [name for name in names if name.startswith(start)]

    return complete


series: Decorator[Any] = _stored(
    "--series",
    "series_flag",
    metavar="PATH",
    help="A series.toml, its directory, builtin:vllm-gaudi or builtin:sglang. "
    "Default: GPATCH_SERIES, else the nearest series.toml upward.",
)
release: Decorator[Any] = _stored(
    "-r",
    "--release",
    "release_flag",
    metavar="RELEASE",
    shell_complete=completing("releases"),
    help="Default: that of the current work tree, or of the target's version.",
)
json: Decorator[Any] = _stored("--json", "as_json", is_flag=True, help="Report as JSON.")
fetching: Decorator[Any] = _together(
    _stored(
        "--source",
        "source_flags",
        metavar="NAME=LOCATION",
        multiple=True,
        help="Fetch an upstream from a mirror.",
    ),
    _stored("--offline", "offline", is_flag=True, help="Use only what the cache has."),
)
upstream: Decorator[Any] = _together(
    _stored(
        "--at",
        "at_flags",
        metavar="NAME=REV",
        multiple=True,
        help="Use another revision of an upstream in place of the release's own.",
    ),
    fetching,
)
python: Decorator[Any] = _stored(
    "--python",
    "python",
    metavar="EXE",
    help="An interpreter or a virtual environment. With --installed, the default is python3.",
)
target: Decorator[Any] = _together(
    _stored(
        "--target",
        "target_flags",
        metavar="[UPSTREAM=]DIR",
        multiple=True,
        type=click.Path(readable=False),
        help="A directory to use in place of the work tree.",
    ),
    _stored("--installed", "installed", is_flag=True, help="Use the installed packages."),
    python,
    _stored(
        "--overlay",
        "overlay",
        metavar="DIR",
        help="With --installed: use patched copies in DIR, for PYTHONPATH.",
    ),
)
fixes: Decorator[Any] = _together(
    click.argument(
        "fix_names",
        metavar="[FIX]...",
        nargs=-1,
        callback=_store,
        expose_value=False,
        shell_complete=completing("fixes"),
    ),
    _stored(
        "--profile",
        "profile_flags",
        metavar="NAME",
        multiple=True,
        shell_complete=completing("profiles"),
        help="Select the fixes of a profile in series.toml.",
    ),
)
selection: Decorator[Any] = _together(
    fixes,
    _stored(
        "--with",
        "with_flags",
        metavar="FIX",
        multiple=True,
        shell_complete=completing("fixes"),
        help="Add a fix to the selection.",
    ),
    _stored(
        "--without",
        "without_flags",
        metavar="FIX",
        multiple=True,
        shell_complete=completing("fixes"),
        help="Leave a fix out of the selection.",
    ),
)
