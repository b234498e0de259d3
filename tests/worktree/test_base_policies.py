"""Which commit of upstream each kind of command reads: a table of cases."""

import shutil

import pytest

from gpatch.app.session import Session
from gpatch.series.patches import load_stack
from gpatch.worktree import base
from support.history import commit
from support.project import Project, git, write


@pytest.fixture
def moving(tmp_path):
    """Patches that were written on `recorded`, and a tree on `copy`, of a branch now at `head`."""
    project = Project(tmp_path)
    git(project.upstream, "checkout", "-qb", "line")
    write(project.root, {"series.toml": ('lib = "v1"', 'lib = "line"')})
    project.commits = {"recorded": commit(project.upstream, "One", {"README": "recorded"})}
    project.run("new", "plus", "--no-test")
    write(project.work(), {"pkg/calc.py": ("a - b", "a + b")})
    project.run("refresh")
    project.commits["copy"] = commit(project.upstream, "Two", {"README": "copy"})
    project.run("reset")
    for name in ("pulled", "head"):
        project.commits[name] = commit(project.upstream, name, {"README": name})
    project.at = ()
    return project


def no_tree(project):
    shutil.rmtree(project.work())


def edited(project):
    write(project.work(), {"pkg/new.py": "NEW = 1\n"})


def no_base(project):
    (project.root / "series.lock").unlink()


def lost_base(project):
    write(project.root, {"series.lock": (project.commits["recorded"], "1" * 40)})


def pulled_base(project):
    write(project.root, {"series.lock": (project.commits["recorded"], project.commits["pulled"])})


def pinned(project):
    project.run("lock")


def overridden(project):
    project.at = (f"lib={project.commits['pulled']}",)


# The columns are: to build a work tree, to refresh, to rearrange fixes, to rebase from, and to
# rebase the release onto itself.
CASES = [
    ([], "copy recorded recorded recorded recorded"),
    ([no_tree], "head recorded recorded recorded recorded"),
    ([edited], "copy copy recorded recorded recorded"),
    ([no_base], "copy copy copy copy copy"),
    ([no_base, no_tree], "head head head head none"),
    ([lost_base, no_tree], "head head head head none"),
    ([pulled_base], "pulled pulled pulled pulled pulled"),
    ([pinned], "head head recorded recorded recorded"),
    ([overridden], "pulled pulled recorded recorded recorded"),
    ([overridden, no_base], "pulled pulled pulled copy copy"),
]


@pytest.mark.parametrize(("changes", "expected"), CASES)
def test_each_command_reads_the_commit_of_its_policy(moving, changes, expected):
    for change in changes:
        change(moving)
    session = Session()
    session.series_flag, session.at_flags = str(moving.root), moving.at
    tree = session.work_tree(session.release())
    upstream, paths = tree.upstream, load_stack(tree.series, "v1").paths
    chosen = [
        base.to_build_on(upstream, tree, paths),
        base.to_refresh_on(upstream, tree, paths) or base.to_build_on(upstream, tree, paths),
        base.to_rearrange_on(upstream, tree, paths),
        base.to_rebase_from(upstream.derive(), paths),
        base.before_move(upstream, tree.state, paths),
    ]
    names = [each.files["README"].data.decode() if each else "none" for each in chosen]
    assert " ".join(names) == expected


def test_reading_a_release_changes_nothing_that_it_lists(project):
    write(project.directory, {"extra-1/ext/__init__.py": "E = 1\n"})
    write(project.root, {"series.toml": ('lib = "v1"', 'lib = "v1"\nextra = "1"')})
    location = f"{project.directory}/extra-{{version}}"
    project.append({"upstream": {"extra": {"archive": location, "packages": ["ext"]}}})
    session = Session()
    session.series_flag = str(project.root)
    tree = session.upstream(session.release())
    listed = set(tree)
    assert tree["ext/__init__.py"].data == b"E = 1\n"
    assert set(tree.including(["extra"])) == listed | {"ext/__init__.py"}
    assert set(tree) == listed
