"""split, squash and move act on every release, and keep each one's fully patched tree."""

import os
import pty
import shutil
import subprocess
import sys

import pytest

from support.project import Project, contents, write

CALC = "pkg/calc.py"
WIDE = {CALC: ("a - b", "a + b"), "pkg/__init__.py": "VERSION = 1\n"}


@pytest.fixture
def team(tmp_path):
    """Two releases. `wide` has three hunks in two files, and `more` builds on one of them."""
    project = Project(tmp_path)
    project.add_release("v2", {CALC: ('"""Sums."""', '"""Sums,\n\nand areas."""')})
    project.append({"profile": {"few": ["wide"]}})
    project.append({"fix": [{"name": "wide", "test": "test_wide.py", "notes": "wide.md"}]})
    project.append({"fix": [{"name": "pi", "test": "test_pi.py", "notes": "pi.md"}]})
    project.append({"fix": [{"name": "more", "requires": ["wide"]}]})
    write(project.root, {"wide.md": "# wide\n", "pi.md": "# pi\n"})
    for release, error in (("v1", "TypeError"), ("v2", "ArithmeticError")):

        def wide(directory, error=error):
            write(directory, WIDE)
            write(directory, {CALC: ("ValueError", error)})

        project.write_patch("wide", wide, release)
        project.write_patch("pi", {CALC: ("math.e", "math.pi")}, release)
        project.write_patch("more", {CALC: ("a + b", "a + b + 0")}, release)
    assert "--propagate" not in project.run("refresh").err  # it only adds the definitions
    return project


def patched(project, release, *fixes):
    target = project.stock(release)
    project.run("apply", "-r", release, "--target", target, *fixes)
    files = {path: data.decode() for path, (data, _) in contents(target).items()}
    shutil.rmtree(target)
    return files


def rearrange(project, *arguments):
    before = [patched(project, release) for release in ("v1", "v2")]
    result = project.run(*arguments)
    assert [patched(project, release) for release in ("v1", "v2")] == before
    project.run("refresh", "--check")
    rules = {each["rule"] for each in project.run("lint", "--json").json["findings"]}
    assert not rules & {"stray-patch", "missing-patch", "undeclared-dependency"}
    assert not any(row.get("behind") for row in project.run("status", "--json").json["fixes"])
    return result


def refused(project, *arguments, code=64):
    before = contents(project.root)
    error = project.run(*arguments, code=code).err
    assert contents(project.root) == before
    return error


def fixes(project):
    return {fix["name"]: fix for fix in project.config["fix"]}


def test_split_by_path(team):
    team.run("apply", "-r", "v1")
    rearrange(team, "split", "wide", "--into", "version", "--path", "*/__init__.py")
    assert list(fixes(team)) == ["wide", "version", "pi", "more"]
    assert fixes(team)["more"]["requires"] == ["wide", "version"]
    assert team.config["profile"]["few"] == ["wide", "version"]
    assert fixes(team)["wide"]["test"] == "test_wide.py"
    assert "a - b" in patched(team, "v2", "version")[CALC]
    team.run("check", "-r", "v1")


def test_split_by_hunk_finds_the_adapted_hunk_in_the_other_release(team):
    (row, _) = team.run("show", "wide", "--json").json["fixes"]
    (number,) = (hunk["number"] for hunk in row["hunks"] if hunk["definition"] == "check")
    assert f"hunk {number}  pkg/calc.py:" in team.run("show", "wide").out
    rearrange(team, "split", "wide", "--into", "error", "--hunk", number, 1)
    alone = patched(team, "v2", "error")
    assert "ArithmeticError" in alone[CALC]
    assert "a - b" in alone[CALC]
    assert alone["pkg/__init__.py"]


def test_hunks_can_be_chosen_for_each_release(team):
    rearrange(team, "split", "wide", "--into", "part", "--hunk", "v1:1", "v2:1,2,3")
    assert list(fixes(team)["wide"]["not_needed"]) == ["v2"]
    assert not team.patch("wide", "v2").exists()


def test_a_hunk_with_no_clear_counterpart_is_not_guessed(project):
    text = "".join(f"line {number}\n" for number in range(40))
    project.add_release("v2", {"notes.txt": text})
    project.add_release("v3", {})
    project.append({"fix": [{"name": "text", "releases": ["v2", "v3"]}]})
    for release, lines in (("v2", (1, 20)), ("v3", (2, 15, 30))):
        edited = text
        for number in lines:
            edited = edited.replace(f"line {number}\n", "edited\n")
        project.write_patch("text", {"notes.txt": edited}, release)
    for name in ("plus", "label", "pi"):
        write(project.root, {"series.toml": (f'"{name}"', f'"{name}"\nreleases = ["v1"]')})
    assert "--hunk v3:1" in refused(project, "split", "text", "--into", "a", "--hunk", "v2:1")


def test_split_by_file(team):
    rearrange(team, "split", "wide", "--by-file")
    assert list(fixes(team)) == ["wide-pkg", "wide-calc", "pi", "more"]
    assert team.config["profile"]["few"] == ["wide-pkg", "wide-calc"]
    assert "wide-calc" in fixes(team)["more"]["requires"]
    assert team.patch("wide-pkg").read_text().startswith("Subject: wide: pkg/__init__.py\n")


def test_both_parts_keep_the_keys_that_choose_a_fix(team):
    keys = 'optional = true\naffects = "All"\nnot_needed_if = { path = "README", contains = "x" }'
    write(team.root, {"series.toml": ('name = "wide"', f'name = "wide"\n{keys}')})
    rearrange(team, "split", "wide", "--into", "version", "--path", "pkg/__init__.py")
    for key in ("optional", "affects", "not_needed_if", "notes"):
        assert fixes(team)["version"][key] == fixes(team)["wide"][key]


def test_split_asks_on_a_terminal(team):
    ours, theirs = pty.openpty()
    os.write(ours, b"n\nn\ny\n")
    command = [sys.executable, "-m", "gpatch", "split", "wide", "--into", "error"]
    done = subprocess.run(command, cwd=team.root, stdin=theirs, capture_output=True, text=True)
    os.close(ours)
    os.close(theirs)
    assert "Hunk 3 of 3: pkg/calc.py" in done.stderr
    assert "+        raise TypeError" in team.patch("error").read_text()


@pytest.mark.parametrize(
    "arguments",
    [
        "--into pi --hunk 1",
        "--into new --hunk 9",
        "--into new --hunk x",
        "--into new --hunk 1 2 3",
        "--into new --path nothing",
        "--into new --by-file",
        "--into new",
    ],
)
@pytest.mark.slow
def test_a_bad_split_changes_nothing(team, arguments):
    assert "hint: " in refused(team, "split", "wide", *arguments.split())


def test_squash(team):
    team.run("apply", "-r", "v2")
    error = rearrange(team, "squash", "wide", "--into", "pi").err
    assert "the earlier patches are kept in work/.gpatch/undo/" in error
    assert list(fixes(team)) == ["pi", "more"]
    assert fixes(team)["pi"]["test"] == ["test_pi.py", "test_wide.py"]
    assert fixes(team)["more"]["requires"] == ["pi"]
    assert team.config["profile"]["few"] == ["pi"]
    assert "[wide](wide.md)" in (team.root / "pi.md").read_text()
    team.run("check", "-r", "v2")


@pytest.mark.slow
def test_squash_of_several_undoes_a_split_by_file(team):
    team.run("apply", "-r", "v1")
    team.run("split", "wide", "--by-file")
    result = rearrange(team, "squash", "more", "wide-pkg", "more", "--into", "wide-calc", "--json")
    assert [row["was"] for row in result.json["fixes"]] == ["more", "wide-pkg"]
    assert list(fixes(team)) == ["wide-calc", "pi"]
    assert fixes(team)["wide-calc"]["test"] == ["test_wide.py"]
    assert "requires" not in fixes(team)["wide-calc"]
    assert team.config["profile"]["few"] == ["wide-calc"]
    assert "math.e" in patched(team, "v2", "wide-calc")[CALC]
    team.run("check", "-r", "v1")


def test_squash_of_several_keeps_what_each_table_and_page_says(team):
    keys = {
        "wide": 'affects = "Sums"\noptional = ["v1"]',
        "pi": 'affects = "Areas"\noptional = true',
        "more": "optional = true",
    }
    for name, text in keys.items():
        write(team.root, {"series.toml": (f'name = "{name}"', f'name = "{name}"\n{text}')})
    team.run("squash", "pi", "wide", "--into", "more")
    assert fixes(team)["more"] == {
        "name": "more",
        "optional": ["v1"],
        "test": ["test_wide.py", "test_pi.py"],
        "notes": "wide.md",
        "affects": "Sums; Areas",
    }
    assert "[pi](pi.md)" in (team.root / "wide.md").read_text()


def test_a_squash_of_several_with_one_wrong_name_changes_nothing(team):
    assert "no fix 'nope'" in refused(team, "squash", "more", "nope", "--into", "pi")
    assert "into itself" in refused(team, "squash", "more", "pi", "--into", "pi")


@pytest.mark.parametrize("name", ["web/[id]/[a].js", "./web/[id]/"])
def test_split_takes_an_exact_name_that_would_also_be_a_glob(project, name):
    project.add_fix("web", {"web/[id]/[a].js": "1\n", "web/i/a.js": "2\n"})
    project.run("split", "web", "--into", "route", "--path", name)
    (row,) = project.run("show", "route", "--json").json["fixes"]
    assert [each["path"] for each in row["files"]] == ["web/[id]/[a].js"]


def test_squash_across_another_fix(team):
    rearrange(team, "squash", "more", "--into", "wide")
    assert list(fixes(team)) == ["wide", "pi"]
    assert "requires" not in fixes(team)["wide"]
    assert "math.e" in patched(team, "v1", "wide")[CALC]


def test_squash_into_a_fix_that_one_release_does_not_need(team):
    team.run("retire", "pi", "-r", "v2", "--why", "Gone")
    rearrange(team, "squash", "more", "--into", "pi")
    assert "not_needed" not in fixes(team)["pi"]
    assert fixes(team)["pi"]["requires"] == ["wide"]


def test_a_fix_that_must_stay_between_the_two_stops_a_squash(team):
    write(team.root, {"series.toml": ('name = "pi"', 'name = "pi"\nafter = ["wide"]')})
    write(team.root, {"series.toml": ('name = "more"', 'name = "more"\nafter = ["pi"]')})
    assert "gpatch squash pi --into wide" in refused(team, "squash", "more", "--into", "wide")


@pytest.mark.slow
def test_move(team):
    rearrange(team, "move", "pi", "--before", "wide")
    assert list(fixes(team)) == ["pi", "wide", "more"]
    rearrange(team, "move", "pi", "--after", "more")
    assert list(fixes(team)) == ["wide", "more", "pi"]


def test_a_fix_cannot_move_ahead_of_one_that_it_needs(team):
    assert "more must stay after wide" in refused(team, "move", "more", "--before", "wide")


def test_a_release_that_cannot_be_rewritten_holds_back_the_others(team):
    write(team.root, {team.patch("pi", "v2"): ("-    return math.e", "-    return math.tau")})
    team.run("rebase", "--accept", "pi")
    refused(team, "squash", "pi", "--into", "wide", code=2)


def test_unexported_changes_survive(team):
    team.run("apply", "-r", "v1")
    write(team.work(), {CALC: ("a + b + 0", "a + b + 1")})
    assert "gpatch refresh -r v1" in team.run("split", "wide", "--by-file").err
    team.run("refresh", "-r", "v1")
    assert "a + b + 1" in patched(team, "v1")[CALC]


def test_show_prints_the_lines_of_the_hunks_that_it_numbers(project):
    project.add_fix("two", {"README": "\x1b[2JClear.\n", "logo.png": b"\0\1"})
    assert "-A package." not in project.run("show", "two").out
    shown = project.run("show", "two", "--diff").out
    assert "hunk 1  README:1\n    -A package.\n    +\\x1b[2JClear.\n" in shown
    text, binary = project.run("show", "two", "--diff", "--json").json["fixes"][0]["hunks"]
    assert text["lines"] == ["-A package.", "+\x1b[2JClear."]
    assert binary["lines"][1] == "new file mode 100644" and len(binary["lines"]) == 3
