"""The JSON Schema and the manual must say what the loader does."""

import json
import re
from pathlib import Path

import pytest
import tomlkit
from jsonschema import Draft7Validator

from gpatch.errors import InputError
from gpatch.series.load import UPSTREAM_STATUSES, parse_series
from gpatch.series.toml import Table

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "docs/series.schema.json").read_text())
TABLES = {"": SCHEMA} | SCHEMA["definitions"]
LEAST = '[upstream.lib]\ngit = "lib"\n[release.v1]\nlib = "v1"\n'
FIX = '[[fix]]\nname = "a"\n'


def schema_accepts(text):
    return Draft7Validator(SCHEMA).is_valid(tomlkit.parse(text).unwrap())


def loader_accepts(text):
    try:
        return bool(parse_series(Path("series.toml"), text.encode()))
    except InputError:
        return False


def test_it_is_a_schema():
    Draft7Validator.check_schema(SCHEMA)


@pytest.mark.parametrize("path", ["series.toml", "examples/sglang/series.toml"])
def test_the_real_series_are_valid(path):
    assert schema_accepts((ROOT / path).read_text())


def test_it_and_the_manual_have_the_loader_s_keys(monkeypatch):
    allowed = []
    monkeypatch.setattr(Table, "allow", lambda _, known: allowed.append(frozenset(known) - {"lib"}))
    assert loader_accepts(LEAST + FIX)
    keys = {frozenset(table["properties"]) for table in TABLES.values() if "properties" in table}
    assert keys == set(allowed)
    assert tuple(TABLES["fix"]["properties"]["upstream_status"]["enum"]) == UPSTREAM_STATUSES
    documented = re.findall(r"^\| `\[*(\w+)", (ROOT / "docs/series.md").read_text(), re.MULTILINE)
    assert set(documented) >= set().union(*keys)


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        (LEAST, True),
        (LEAST + FIX + 'test = ["a", "b"]\nreleases = "v1"\ncontext = 0\noptional = true', True),
        (LEAST + FIX + 'test_command = ["make", "check"]\nnot_needed = { v1 = "Mended" }', True),
        (LEAST + 'test = { timeout = 0.5, retries = 1, env = { A = "b", N = 1 } }', True),
        (LEAST + FIX + '[profile]\nsome = ["a"]', True),
        ("", False),
        ("format = 2\n" + LEAST, False),
        ('name = "a..b"\n' + LEAST, False),
        (LEAST.replace('git = "lib"', 'git = "lib"\npypi = "lib"'), False),
        (LEAST.replace('"v1"', '"-v1"'), False),
        (LEAST + "[test]\ntimeout = 0", False),
        (LEAST + '[test]\nretries = "1"', False),
        (LEAST + "[[fix]]", False),
        (LEAST + FIX.replace('"a"', '"a/b"'), False),
        (LEAST + FIX + 'sumary = "x"', False),
        (LEAST + FIX + 'upstream_status = "done"', False),
        (LEAST + FIX + 'test = "a"\ntest_command = ["b"]', False),
        (LEAST + FIX + 'test_command = "make check"', False),
        (LEAST + FIX + 'optional = "yes"', False),
        (LEAST + FIX + "context = -1", False),
    ],
)
def test_it_agrees_with_the_loader(text, is_valid):
    assert (schema_accepts(text), loader_accepts(text)) == (is_valid, is_valid)
