"""The command group. A command's module is loaded only when it is run."""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib import import_module

import click

from gpatch import __version__
from gpatch.app import options
from gpatch.app.session import Session
from gpatch.errors import UsageError, did_you_mean
from gpatch.ui.errors import exit_code_of, undo_on_sigterm

SECTIONS = {
    "Patch a dependency": ("patch", "unpatch", "wheel"),
    "Use a series": ("apply", "revert", "check", "status", "show", "bundle"),
    "Write fixes": ("init", "new", "refresh", "reset", "undo", "pick"),
    "Rearrange them": ("rename", "drop", "split", "squash", "move"),
    "Prove them": ("test", "verify", "lint"),
    "Follow upstream": ("rebase", "forecast", "bisect", "retire", "release", "lock"),
    "Exchange and maintain": ("import", "export", "docs", "fetch", "cache", "completion"),
}
_MODULES = os.listdir(os.path.join(os.path.dirname(__file__), "..", "commands"))
COMMANDS = [
    name
    for names in SECTIONS.values()
    for name in names
    if f"{name}.py" in _MODULES or name == "import"
]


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
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = ((name, self.get_command(ctx, name)) for name in names if name in COMMANDS)
            rows = [(f"{n:10}", each.get_short_help_str(66)) for n, each in commands if each]
            with formatter.section(title):
                formatter.write_dl(rows or [("", "")])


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


def run(arguments: Sequence[str]) -> int:
    undo_on_sigterm()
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
