"""Whatever git is told elsewhere, gpatch gives the same work tree and the same patch files."""

import shutil

import pytest

from support.project import CALC, PACKAGE, Project, contents, write

CONFIG = """
[core]
autocrlf = true
eol = crlf
safecrlf = true
abbrev = 5
fileMode = false
quotePath = false
hooksPath = {home}/hooks
excludesFile = {home}/ignore
attributesFile = {home}/attributes
fsmonitor = {home}/hooks/post-commit
[diff]
noprefix = true
external = {home}/hooks/post-commit
context = 9
algorithm = patience
suppressBlankEmpty = true
[color]
ui = always
[apply]
whitespace = fix
[commit]
gpgSign = true
[tag]
gpgSign = true
[gpg]
program = {home}/hooks/post-commit
[user]
useConfigOnly = true
[init]
templateDir = {home}
[status]
showUntrackedFiles = no
[filter "shout"]
clean = tr a-z A-Z
smudge = tr a-z A-Z
"""
HOOKS = "pre-commit", "post-commit", "post-checkout", "reference-transaction", "post-index-change"


def hostile_config(home, monkeypatch):
    write(home, {"gitconfig": CONFIG.format(home=home), "ignore": "*\n"})
    write(home, {"attributes": "* filter=shout -diff\n"})
    for hook in HOOKS:
        write(home, {f"hooks/{hook}": f"#!/bin/sh\ntouch {home}/ran\nexit 1\n"})
        (home / "hooks" / hook).chmod(0o755)


def hostile_variables(home, monkeypatch):
    for name in ("DIR", "WORK_TREE", "INDEX_FILE", "OBJECT_DIRECTORY", "EXTERNAL_DIFF"):
        monkeypatch.setenv(f"GIT_{name}", str(home / "ran"))
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u9")
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    monkeypatch.setenv("GIT_AUTHOR_DATE", "no date")
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "'diff.noprefix=true' 'core.autocrlf=true'")


def edit_and_refresh(project, root):
    project.run("apply", cwd=root)
    edits = {"pkg/calc.py": ("a + b", "a + b  \r"), "pkg/made.py": "made = '$Id$'\n"}
    write(root / "work/v1", edits)
    project.run("refresh", "plus", cwd=root)
    project.run("reset", cwd=root)
    project.run("check", cwd=root)
    return contents(root)


@pytest.mark.parametrize("make_hostile", [hostile_config, hostile_variables])
@pytest.mark.slow
def test_the_users_settings_change_nothing(project, isolated, monkeypatch, make_hostile):
    twin = shutil.copytree(project.root, project.directory / "twin")
    expected = edit_and_refresh(project, twin)
    assert b"+made" in expected["patches/v1/plus.patch"][0]
    shutil.rmtree(isolated / "cache")
    make_hostile(isolated, monkeypatch)
    assert edit_and_refresh(project, project.root) == expected
    assert not (isolated / "ran").exists()


def test_upstreams_ignores_and_attributes_change_nothing(tmp_path):
    project = Project(tmp_path, PACKAGE)
    project.add_fix("plus", {"pkg/calc.py": ("a - b", "a + b"), "pkg/new.py": "new = '$Id$'\n"})
    attributes = "* text eol=crlf ident export-ignore export-subst -diff\n"
    project.add_release("v2", {".gitignore": "pkg/\n*.py\n", ".gitattributes": attributes})
    shutil.copytree(project.patch("plus").parent, project.patch("plus", "v2").parent)
    for release in ("v1", "v2"):
        project.run("apply", "-r", release)
        assert (project.work(release) / "pkg/calc.py").read_bytes() == CALC.replace(
            "a - b", "a + b"
        ).encode()
        write(project.work(release), {"pkg/new.py": ("new", "newer")})
        project.run("refresh", "plus", "-r", release)
    assert project.patch("plus", "v2").read_bytes() == project.patch("plus").read_bytes()
    assert b"+newer = '$Id$'\n" in project.patch("plus", "v2").read_bytes()
