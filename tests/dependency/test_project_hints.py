"""The commands that gpatch suggests in a project run as printed."""

from support.hints import shell, suggested
from support.index import BUGGY
from support.project import gpatch, write


def test_from_outside_the_project_a_hint_changes_to_it(app, tmp_path):
    app.fix("lib", "lib/__init__.py")
    archive = app.root / "patched/lib/backend/gpatch.zip"
    archive.unlink()
    result = gpatch("--series", "app/patched/lib", "status", cwd=tmp_path)
    shell(suggested(result, "--rewire"), tmp_path)
    assert archive.exists()


def test_among_several_series_a_hint_names_its_own(app, index):
    index.wheel("other", "2.0", {"other.py": BUGGY})
    app.fix("lib", "lib/__init__.py")
    started = app.run("patch", "other==2.0", "--name", "mine")
    write(app.root / "patched/other/work/2.0", {"other.py": ("buggy", "fixed")})
    shell(suggested(started, "refresh"), app.root)
    assert (app.root / "patched/other/patches/2.0/mine.patch").exists()


def test_from_a_work_tree_the_install_command_changes_to_the_project(app):
    work_tree = app.run("patch", "lib", "--json").json["work_tree"]
    write(work_tree, {"lib/__init__.py": ("buggy", "fixed")})
    command = suggested(gpatch("refresh", cwd=work_tree), "pip install")
    assert command == "cd ../../../.. && pip install -r requirements.txt"
