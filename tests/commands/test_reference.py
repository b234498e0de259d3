"""docs/cli.md is a snapshot of --help. Run this with UPDATE_SNAPSHOTS=1 to write it again."""

import re
from pathlib import Path

import click
import pytest

from gpatch.app.main import COMMANDS, group
from support.project import gpatch
from support.snapshots import assert_snapshot

PAGE = Path(__file__).parents[2] / "docs" / "cli.md"
INTRODUCTION = "# Command line\n\nThe `--help` of every command, generated from the code.\n"


def command_lines():
    yield ()
    for name in COMMANDS:
        yield (name,)
        command = group.get_command(click.Context(group), name)
        yield from ((name, inner) for inner in getattr(command, "commands", ()))


def test_the_reference_is_current(tmp_path):
    page = INTRODUCTION
    for words in command_lines():
        text = gpatch(*words, "--help", cwd=tmp_path).out
        page += f"\n## {' '.join(('gpatch', *words))}\n\n```\n{text}```\n"
    assert_snapshot(PAGE, page)


def test_the_help_describes_twelve_commands_and_names_the_rest(tmp_path):
    text = gpatch("--help", cwd=tmp_path).out.partition("Patch a dependency:")[2]
    assert len(re.findall(r"^  [a-z]+  +[A-Z]", text, re.MULTILINE)) == 12
    assert set(COMMANDS) <= set(re.findall(r"[a-z]+", text))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_and_fits_80_columns(tmp_path, name):
    text = gpatch(name, "--help", cwd=tmp_path).out
    assert f"gpatch {name}" in text.partition("Example:")[2]
    assert max(map(len, text.splitlines())) <= 80
