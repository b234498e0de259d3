"""A series with several releases, and what the commands say of its gaps."""

from support.project import Project, git, write

PLUS = {"pkg/calc.py": ("a - b", "a + b")}
PI = {"pkg/calc.py": ("math.e", "math.pi")}
HALF = """\
--- a/pkg/calc.py
+++ b/pkg/calc.py
@@ -6,3 +6,3 @@
 def add(a, b):
-    total = a - b
+    total = a + b
     label = "sum"
@@ -15,2 +15,2 @@
-    squared = radius ** 2
+    squared = radius ** 2.0
     return math.e * squared
"""


def in_git(tmp_path):
    """A series in git, with the fix `plus` in v1. Upstream also has the tags v2 and v3."""
    team = Project(tmp_path)
    for tag in ("v2", "v3"):
        git(team.upstream, "tag", tag)
    write(team.root, {".gitignore": "/work/\n"})
    git(team.root, "init", "-q")
    new(team, "plus", PLUS)
    commit(team)
    return team


def new(team, name, edits, release="v1"):
    team.run("new", name, "--no-test", "-r", release)
    write(team.work(release), edits)
    team.run("refresh", name, "-r", release)


def commit(team):
    git(team.root, "add", "-A")
    git(team.root, "commit", "-qm", "Work")


def port(team, *fixes, to="v2"):
    team.run("rebase", *fixes, "--from", "v1", "--to", to, "--no-verify")


def upgrade(team):
    team.run("release", "add", "v2")
    port(team)


def gaps(team):
    rows = team.run("status", "--json").json["gaps"]
    return {(row["name"], row["release"], row["rule"]) for row in rows}


def shipping(team, release):
    target = team.directory / f"stock-{release}"
    if not target.exists():
        team.stock(release, target.name)
    return [
        ("apply", "-r", release, "--target", target),
        ("check", "-r", release, "--target", target),
        ("bundle", "-r", release, "-o", team.directory / "fixes.pyz"),
        ("export", "-r", release, "--mbox", team.directory / "fixes.mbox"),
    ]


def assert_refused(team, release, fix):
    for command in shipping(team, release):
        error = team.run(*command, code=65).err
        assert f"error: {fix} " in error
        assert f"--without {fix}" in error
    assert fix in team.run("lint", code=1).out
    assert fix in team.run("status").out.partition("To do")[2]


def assert_warned(team, release, fix):
    for command in shipping(team, release):
        warnings = [line for line in team.run(*command).err.split("\n") if "warning:" in line]
        assert any(fix in line for line in warnings), command
    team.run("lint")
    assert fix in team.run("lint", "--strict", code=1).out
