"""The command group. A command's module is loaded only when it is run."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from gpatch import __version__
from gpatch.app import options
from gpatch.app.session import Session
from gpatch.errors import GpatchError, UsageError, did_you_mean
from gpatch.series.find import find_series, load_series, patched_series
from gpatch.ui.errors import exit_code_of, report, undo_on_sigterm
from gpatch.ui.hints import keep_in_hints
from gpatch.ui.terminal import collected_json, out, out_json, styled

# For each section of --help, the commands that it describes and those that it only names.
_SECTIONS = {
    "Patch a dependency": (("patch",), ("unpatch", "wheel")),
    "Use a series": (("apply", "check", "revert", "status", "bundle"), ("show", "fetch")),
    "Write fixes": (
        ("init", "new", "refresh", "undo"),
        ("reset", "rename", "drop", "split", "squash", "move"),
    ),
    "Prove them": (("verify",), ("test", "lint")),
    "Follow upstream": (("rebase",), ("pick", "forecast", "bisect", "retire", "release", "lock")),
    "Exchange and maintain": ((), ("import", "export", "docs", "cache", "completion")),
}
COMMANDS = [name for described, named in _SECTIONS.values() for name in (*described, *named)]
# In a project's directory, these cover every series under patched/.
_FOR_EVERY_SERIES = ("refresh", "status", "verify", "check", "lint")
_FOR_ONE_SERIES = ("junit", "matrix")  # their options that give one series' file or line


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            raise UsageError(f"there is no command '{cmd_name}'", did_you_mean(cmd_name, COMMANDS))
        module = "import_" if cmd_name == "import" else cmd_name
        command: click.Command = import_module(f"gpatch.commands.{module}").command
        if cmd_name in _FOR_EVERY_SERIES and (callback := command.callback):
            command = copy(command)
            command.callback = partial(_for_every_series, callback)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, (described, named) in _SECTIONS.items():
            commands = ((name, self.get_command(ctx, name)) for name in described)
            rows = [(f"{n:7}", each.get_short_help_str(80)) for n, each in commands if each]
            with formatter.section(title):
                if rows:
                    formatter.write_dl(rows)
                formatter.write_text(("Also: " if rows else "") + ", ".join(named))


@click.group(
    "gpatch",
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Run 'gpatch COMMAND --help' for a command's options and an example.",
)
@options.series
@options.fetching
@click.version_option(__version__, message="gpatch %(version)s")
def group() -> None:
    """Keep your fixes to someone else's code as patch files: apply, rebase and prove them."""


def _for_every_series(callback: Callable[..., int | None], /, **flags: Any) -> int:
    """Run a command on each series under patched/, or else as usual. The worst exit code wins."""
    context = click.get_current_context()
    session: Session = context.obj
    files = patched_series(session.series_flag)
    if not files:
        return callback(**flags) or 0
    fixes = (*session.fix_names, *filter(None, [flags.get("fix")]))
    files = [file for file in files if _has(file, fixes, session.release_flag)] or files
    if len(files) > 1 and (session.target_flags or any(map(flags.get, _FOR_ONE_SERIES))):
        find_series(session.series_flag)  # raises the error that says how to choose one
    codes: list[int] = []
    reports: list[dict[str, Any]] = []
    for file in files:
        context.obj = _session_for(session, file, files)
        if not session.as_json and not flags.get("matrix"):
            out("\n" if codes else "", styled(f"{context.obj.series_flag}:", "bold"))
        try:
            with collected_json() as printed:
                code = callback(**flags) or 0
        except GpatchError as error:  # the other series are still worth their answers
            code, printed = report(error), {"error": error.cause}
        codes.append(code)
        reports.append({"name": file.parent.name, "exit_code": code, **printed})
    if session.as_json:
        _out_merged(reports)
    return max(codes)


def _has(file: Path, fixes: Sequence[str], release: str | None) -> bool:
    """Whether a series has the fixes and the release that the command names, if it names any."""
    if not fixes and not release:
        return True
    series = load_series(file)
    has_release = not release or release.removeprefix("v") in series.releases
    return has_release and all(name in series.fixes for name in fixes)


def _session_for(session: Session, file: Path, files: list[Path]) -> Session:
    """The same flags for one series, less any --without that names another series' fix."""
    session = session.for_series(os.path.relpath(file.parent), session.release_flag)
    session.without_flags = tuple(
        name
        for name in session.without_flags
        if _has(file, [name], None) or not any(_has(each, [name], None) for each in files)
    )
    return session


def _out_merged(reports: list[dict[str, Any]]) -> None:
    """One object: the rows of each list, marked with their package, and the rest by package."""
    lists: dict[str, list[object]] = {"fixes": []}
    for each in reports:
        for key in [key for key, value in each.items() if isinstance(value, list)]:
            rows = lists.setdefault(key, [])
            for row in each.pop(key):
                rows.append({**row, "package": each["name"]} if isinstance(row, dict) else row)
    out_json(lists.pop("fixes"), **lists, packages=reports)


def run(arguments: Sequence[str]) -> int:
    undo_on_sigterm()
    keep_in_hints()
    return exit_code_of(lambda: _dispatch(arguments))


def _dispatch(arguments: Sequence[str]) -> int:
    """click's own main would exit 1 or 2, which are gpatch's answers about a tree."""
    session = Session()
    if instruction := os.environ.get("_GPATCH_COMPLETE"):
        from click.shell_completion import shell_complete  # only a shell's Tab key needs it

        return shell_complete(group, {"obj": session}, "gpatch", "_GPATCH_COMPLETE", instruction)
    try:
        with group.make_context("gpatch", list(arguments), obj=session) as context:
            return group.invoke(context) or 0
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return UsageError.exit_code
    except click.ClickException as error:
        failed = error.ctx if isinstance(error, click.UsageError) else None
        hints = [f"Run '{failed.command_path if failed else 'gpatch'} --help' for its options."]
        if isinstance(error, click.NoSuchOption) and error.option_name == "--series":
            hints = ["Put --series before the command."]
        raise UsageError(error.format_message(), *hints) from None
