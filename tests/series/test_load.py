import re
from pathlib import Path

import pytest

from gpatch.errors import InputError
from gpatch.series.load import parse_series

SERIES = """\
format = 1
name = "demo"

[upstream.lib]
git = "../lib"
packages = ["pkg"]

[release."v0.30.0"]
lib = "0.30"

[release."v0.31.0"]
lib = "31"

[release."v0.31.0".test]
retries = 2

[profile]
few = ["one"]

[[fix]]
name = "one"
not_needed = { "v0.31.0" = "Mended" }

[[fix]]
name = "two"
after = ["one"]
releases = ["v0.30.0"]
"""


def parse(text):
    return parse_series(Path("series.toml"), text.encode(errors="surrogateescape"))


def test_what_it_reads():
    series = parse(SERIES)
    assert series.releases["v0.30.0"].revisions == {"lib": "0.30"}
    assert series.releases["v0.31.0"].test.retries == 2
    assert [fix.has_patch_for("v0.31.0") for fix in series.fixes.values()] == [False, False]
    assert series.fix("two").after == ("one",)
    assert series.release("0.30.0") is series.release("v0.30.0")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("format", "\ufeffformat"),
        ("\n", "\r\n"),
        ('["one"]', '"one"'),
        ('["pkg"]', '"pkg"'),
        ('["v0.30.0"]', '"v0.30.0"'),
        ('release."v0.30.0"', "release.v0.30.0"),
        ('"v0.31.0"', "v0.31.0"),
        ('"0.30"', "0.30"),
        ('"31"', "31"),
    ],
)
def test_other_ways_to_write_the_same(old, new):
    assert parse(SERIES.replace(old, new)) == parse(SERIES)


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ('"0.30"', "0.30.0", 9, "need quotes"),
        ('"0.30"', "2024-01-01", 9, "quotes"),
        ("lib = ", "lib =\xa0", 9, "invisible character"),
        ("format = 1", "format = 2", 1, "Upgrade"),
        ('"demo"', '"d\udce9mo"', 2, "UTF-8"),
        ("after", "afer", 26, "Did you mean 'after'"),
        ('after = ["one"]', 'after = ["on"]', 26, "Did you mean 'one'"),
        ('["v0.30.0"]', '["0.30.0"]', 27, "Did you mean 'v0.30.0'"),
        ('name = "one"', 'name = "one"\nrequires = "two"', 22, "cycle: one -> two -> one"),
        ('name = "two"', 'name = "One"', 25, "two fixes"),
        ('name = "two"', 'name = "../two"', 25, "cannot be a name"),
        ('name = "two"', 'name = "-two"', 25, "cannot be a name"),
        ('name = "two"', 'name = "t/wo"', 25, "cannot be a name"),
        ('"demo"', '"../../demo"', 2, "cannot be a name"),
        ('release."v0.30.0"', 'release."../x"', 8, "cannot be a name"),
        ('"0.30"', '"--upload-pack=x"', 9, "cannot be a revision"),
        ('["pkg"]', '["../pkg"]', 6, "no package"),
        ('["pkg"]', '["pkg"]\nsubdir = "../up"', 7, "leads out"),
        ('["pkg"]', '["pkg"]\nsubdir = ".."', 7, "leads out"),
        ('["pkg"]', '["pkg"]\nsubdir = "/"', 7, "absolute"),
        ('lib = "0.30"', "", 8, "no revision of lib"),
        ('git = "../lib"', 'git = "../lib"\npypi = "lib"', 4, "exactly one"),
    ],
)
def test_errors_give_the_line_and_the_mend(old, new, line, cause):
    with pytest.raises(InputError) as raised:
        parse(SERIES.replace(old, new))
    text = " ".join([raised.value.cause, *raised.value.hints])
    assert re.match(f"series.toml:{line}: .*{cause}", text), text


def test_an_order_that_contradicts_after():
    text = SERIES.replace('after = ["one"]', "").replace('"one"\n', '"one"\nafter = "two"\n')
    with pytest.raises(InputError, match="one must come after two"):
        parse(text)


def test_the_limit_on_fixes():
    with pytest.raises(InputError, match="limit of 10000"):
        parse(SERIES + "[[fix]]\n" * 10_000)
