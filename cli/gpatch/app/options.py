"""The options that several commands share. Each stores its value in the Session."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

from gpatch.app.session import Session
from gpatch.errors import GpatchError

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[F], F]


def command(name: str, *examples: str) -> Callable[[Callable[..., int | None]], click.Command]:
    """A command whose function takes the Session first, and returns its exit code."""
    return lambda function: click.command(name, epilog=epilog(*examples))(click.pass_obj(function))


def epilog(*examples: str) -> str:
    return "\b\nExample:\n" + "\n".join(f"  {example}" for example in examples)


def _stored(*names: str, **settings: Any) -> Decorator[F]:
    def store(context: click.Context, option: click.Parameter, value: Any) -> None:
        session, field = context.ensure_object(Session), str(option.name)
        # An option may be given both before the command and after it.
        if value not in (None, False, ()):
            setattr(session, field, getattr(session, field) + value if option.multiple else value)

    return click.option(*names, callback=store, expose_value=False, **settings)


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
    help="Default: that of the work tree you stand in, or of the target's version.",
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
    help="The interpreter to use. With --installed, the default is python3.",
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
    click.argument("fixes", metavar="[FIX]...", nargs=-1, shell_complete=completing("fixes")),
    click.option(
        "--profile",
        metavar="NAME",
        shell_complete=completing("profiles"),
        help="The fixes of a profile in series.toml.",
    ),
)
