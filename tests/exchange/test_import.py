import gzip
from email.message import EmailMessage

import pytest

from support.hints import shell, suggested
from support.importing import BOTH, PI, PLUS, diff, imported
from support.project import CALC, Project, contents, git, gpatch, write


@pytest.fixture
def empty(tmp_path):
    return Project(tmp_path)


def patched(project, path="pkg/calc.py"):
    target = project.stock()
    project.run("apply", "--target", target)
    return (target / path).read_bytes().decode()


def test_a_quilt_series(empty):
    header = "Description: Add\nAuthor: Tests\nForwarded: https://a.invalid/1\n"
    files = {
        "series": "# first\nz/plus.patch # why\n\n#off\npi.diff.gz -p0 -R\nblank\nnew -p 2\n",
        "z/plus.patch": header + diff(CALC, PLUS),
        "pi.diff.gz": gzip.compress(diff(BOTH, PLUS, prefixes=("", "")).encode()),
        "blank": "",
        "new": diff("", "x\n", "NEWS", ("a/b/", "c/d/")),
    }
    result = imported(empty, files, "", "--json")
    assert result.by_fix("method") == {"plus": "exact", "pi": "exact", "new": "exact"}
    assert "blank changes nothing" in result.err
    assert empty.config["fix"][0] == {
        "name": "plus",
        "summary": "Add",
        "links": ["https://a.invalid/1"],
        "upstream_status": "submitted",
        "file_name": "z/plus.patch",
    }
    assert empty.patch("plus").read_text().startswith(header)
    assert patched(empty) == BOTH
    assert (empty.directory / "target/NEWS").read_text() == "x\n"
    empty.run("refresh", "--check")


def test_offsets_and_fuzz_are_reported_and_rewritten(empty):
    files = {
        "10.patch": diff(*(text.replace("circle", "disc") for text in (PLUS, BOTH))),
        "9.patch": diff("\n\n" + CALC, "\n\n" + PLUS),
    }
    result = imported(empty, files)
    assert result.out == (
        "v1\n"
        "  offset  9\n"
        "            pkg/calc.py, hunk 1: offset -2\n"
        "  fuzz    10\n"
        "            pkg/calc.py, hunk 1: fuzz 1\n"
    )
    assert "disc" not in empty.patch("10").read_text()
    assert patched(empty) == BOTH


def test_it_appends_and_leaves_the_patches_that_were_there(project):
    before = contents(project.root / "patches")
    old = BOTH.replace('"sum"', '"total"')
    imported(project, {"Plus.diff": diff(old, old.replace("a + b", "b + a"))}, "Plus.diff")
    assert project.config["fix"][-1] == {"name": "Plus-2", "requires": ["plus"]}
    assert before.items() < contents(project.root / "patches").items()
    assert "[pin" not in (project.root / "series.lock").read_text()
    assert "b + a" in patched(project)


def test_a_pinned_release_gets_the_lock_that_lock_writes(empty):
    empty.run("lock")
    imported(empty, {"plus.patch": diff(CALC, PLUS)})
    lock = (empty.root / "series.lock").read_text()
    empty.run("lock")
    assert "[base.v1.lib]" in lock
    assert lock == (empty.root / "series.lock").read_text()


@pytest.mark.parametrize(
    ("second", "code", "cause"),
    [
        (diff(CALC.replace("a - b", "a / b"), PI), 2, "hunk 1 does not apply to pkg/calc.py"),
        (
            diff(PLUS, BOTH).replace("squared\n", "squared \n"),
            2,
            "its whitespace or line endings differ",
        ),
        (diff(CALC, PLUS), 2, "there already"),
        (diff('"""Sums."""\n\nimport os\n', '"""Sums."""\n\n'), 2, "hunk 1 does not apply"),
        (diff(CALC, PI, "pkg/other.py"), 2, "there is no file pkg/other.py"),
        (diff("", "x\n", "README/x"), 2, "README is not a directory"),
        (diff("", "x\n", "pkg"), 2, "pkg is a directory"),
        (diff("", "x\n", "README").replace("a/README", "/dev/null"), 2, "README is there already"),
        (diff("", "x\n", "../x"), 65, "leads out of the tree"),
        (diff(PLUS, BOTH)[:-25].rpartition("\n")[0] + "\n", 65, "truncated"),
        ("<!DOCTYPE html>\n", 65, "HTML"),
    ],
)
@pytest.mark.slow
def test_one_bad_patch_imports_nothing(empty, second, code, cause):
    before = contents(empty.root)
    result = imported(empty, {"1.patch": diff(CALC, PLUS), "2.patch": second}, code=code)
    assert cause in result.err
    assert "2.patch" in result.err
    assert contents(empty.root) == before


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"series": "gone.patch\n"}, "series:1: there is no patch gone.patch"),
        ({"series": "\nx --dry-run\n", "x": ""}, "series:2: '--dry-run' is not an option"),
        ({"x.patch.gz": "plain"}, "cannot be unpacked"),
        ({"notes.txt": "x"}, "holds no diff"),
    ],
)
def test_bad_directories(empty, files, cause):
    assert cause in imported(empty, files, code=65).err


@pytest.mark.parametrize("path", ["", ".patches"])
def test_an_order_file_called_dot_patches(empty, path):
    swapped = PLUS.replace("a + b", "b + a")
    files = {".patches": "z.patch\na.patch\n", "z.patch": diff(CALC, PLUS)}
    imported(empty, files | {"a.patch": diff(PLUS, swapped)}, path)
    assert patched(empty) == swapped


def test_whitespace_is_ignored_on_request_and_named(empty):
    narrow = CALC.replace("    ", "  ")
    files = {"x.patch": diff(narrow, narrow.replace('  label = "sum"', '    label = "total"'))}
    said = shell(suggested(imported(empty, files, code=2), "--ignore-whitespace"), empty.root)
    assert list(map(str.strip, said.splitlines())) == [
        "v1",
        "whitespace  x",
        "pkg/calc.py, hunk 1: whitespace ignored",
    ]
    assert patched(empty) == CALC.replace('"sum"', '"total"')


def test_notes_after_the_diff_join_the_description(empty):
    imported(empty, {"plus.patch": "Add.\n\n" + diff(CALC, PLUS) + "\nUntil 2.0.\n"})
    header = empty.patch("plus").read_text().partition("diff --git")[0]
    assert header.split() == ["Add.", "Until", "2.0."]


def test_other_files_in_a_directory_are_named(empty):
    result = imported(empty, {"1.PATCH": diff(CALC, PLUS), "2.txt": diff(PLUS, BOTH)})
    assert "not named like patches: 2.txt" in result.err


def test_an_oversized_file_is_refused_unread(empty):
    with (empty.directory / "big.patch").open("wb") as file:
        file.truncate(1 << 40)
    assert "larger than the limit" in empty.run("import", "../big.patch", code=65).err


def test_an_error_in_a_mail_has_the_line_in_the_mailbox(empty):
    second = diff(PLUS, BOTH) + "Only in b: new\n"
    text = mailbox(mail("First", diff(CALC, PLUS)), mail("Second", second))
    line = text.split(b"\n").index(b"Only in b: new") + 1
    assert f"box (mail 2):{line}: " in imported(empty, {"box": text}, "box", code=65).err


def test_a_mail_with_a_diff_and_an_attached_mail_gives_both(empty):
    outer = mail("Plus", diff(CALC, PLUS))
    outer.add_attachment(mailbox(mail("Pi", diff(PLUS, BOTH))), "application", "mbox")
    imported(empty, {"box": mailbox(outer)}, "box")
    assert patched(empty) == BOTH


def test_fuzz_does_not_add_the_same_lines_twice(empty):
    files = {"x.patch": diff("a\n\n\n\n\n\n\nb\n", "a\n\n\n\nnew\n\n\n\nb\n", "f")}
    empty.add_fix("first", {"f": "a\n\n\n\nnew\n\n\n\nb\n"})
    assert "there already" in imported(empty, files, code=2).err


def test_a_plain_diff_may_name_its_file_on_the_old_side_only(empty):
    imported(empty, {"x.patch": diff(CALC, PLUS).replace("b/pkg/calc.py", "b/pkg/mine.py")})
    assert patched(empty) == PLUS


def test_a_patch_converted_to_crlf(empty):
    imported(empty, {"x.patch": ("Subject: Add\n\n" + diff(CALC, PLUS)).replace("\n", "\r\n")})
    assert patched(empty) == PLUS


def mail(subject, body, **settings):
    message = EmailMessage()
    message["From"] = "Tésts <tests@example.invalid>"
    message["Subject"] = subject
    message.set_content(body, **settings)
    return message


def mailbox(*mails):
    return b"".join(b"From x Thu Jan  1 00:00:00 2026\n" + m.as_bytes() + b"\n" for m in mails)


def test_a_mailbox_as_mail_programs_write_it(empty):
    long = "Añade " + "word " * 20 + "end"
    attached = mail("[PATCH 3/3] Pi", "From: Other <other@example.invalid>\n\nAttached.\n")
    attached.add_attachment(diff(PLUS, BOTH), filename="pi.diff")
    text = mailbox(
        mail("[PATCH 0/3] Cover", "Three patches.\n"),
        mail(
            f"[PATCH 1/3] {long}",
            "From here, café.\n---\nKept.\n---\nFor reviewers.\n" + diff(CALC, PLUS),
            cte="quoted-printable",
            charset="latin-1",
        ),
        mail("[PATCH 2/3] ☃", diff("", "x\n", "NEWS"), cte="base64"),
        attached,
    )
    assert "(mail 1), a cover letter, changes nothing" in imported(empty, {"box": text}, "box").err
    first, second, third = (fix["name"] for fix in empty.config["fix"])
    assert (first, second, third) == ("anade" + "-word" * 11, "patch", "pi")
    assert empty.patch(first).read_text(encoding="utf-8").partition("diff --git")[0] == (
        f"From: Tésts <tests@example.invalid>\nSubject: {long}\n\nFrom here, café.\n---\nKept.\n\n"
    )
    header = "From: Other <other@example.invalid>\nSubject: Pi\n\nAttached.\n"
    assert empty.patch(third).read_text().startswith(header)
    assert patched(empty) == BOTH


def test_a_directory_from_git_format_patch_with_a_swap_and_a_copy(empty):
    up = empty.upstream
    write(up, {"pkg/copy.py": PI, "pkg/calc.py": PLUS})
    git(up, "add", "-A")
    git(up, "commit", "-qm", "Copy")
    write(up, {"README": PLUS, "pkg/copy.py": None, "NEWS": "A package.\n", "pkg/calc.py": PI})
    git(up, "add", "-A")
    git(up, "commit", "-qm", "Swap")
    git(up, "format-patch", "-2", "-C", "-B", "--cover-letter", "-o", empty.directory / "in")
    assert list(imported(empty, {}, "", "--json").by_fix("method")) == ["copy", "swap"]
    patched(empty)
    assert contents(empty.directory / "target") == contents(up)


def test_it_starts_a_series_or_leaves_nothing(empty, tmp_path):
    write(tmp_path, {"good.diff": diff(CALC, PLUS), "bad.diff": diff("x\n", "y\n")})
    (fresh := tmp_path / "fresh").mkdir()
    assert "add --pypi" in gpatch("import", "../good.diff", cwd=fresh, code=64).err
    flags = ("--git", empty.upstream, "-r", "v1")
    gpatch("import", "../bad.diff", *flags, cwd=fresh, code=2)
    assert not list(fresh.iterdir())
    gpatch("import", "../good.diff", *flags, cwd=fresh)
    gpatch("apply", cwd=fresh)
    assert (fresh / "work/v1/pkg/calc.py").read_text() == PLUS


def test_paths_start_at_the_top_of_an_upstream_with_a_subdir(tmp_path):
    project = Project(tmp_path, {"src/pkg/calc.py": CALC, "README": "x\n"})
    write(project.root, {"series.toml": ("packages =", 'subdir = "src"\npackages =')})
    inside = diff(CALC, PLUS, "src/pkg/calc.py")
    both = {"both.diff": inside + diff("x\n", "y\n", "README")}
    assert "outside the series' subdir" in imported(project, both, "both.diff", code=65).err
    imported(project, {"plus.diff": inside}, "plus.diff")
    assert "+++ b/pkg/calc.py" in project.patch("plus").read_text()
    project.run("export", "--mbox", tmp_path / "box")
    git(project.upstream, "am", tmp_path / "box")
    assert (project.upstream / "src/pkg/calc.py").read_text() == PLUS


@pytest.mark.parametrize("directory", ["src", "python"])
def test_a_patch_from_a_source_layout_applies_to_a_tree_with_the_package_at_its_top(
    tmp_path, directory
):
    project = Project(tmp_path)
    both = diff(CALC, PLUS, f"{directory}/pkg/calc.py") + diff("x\n", "y\n", "tests/test_calc.py")
    assert "tests/test_calc.py" in imported(project, {"plus.diff": both}, "plus.diff").err
    project.run("apply")
    assert (project.work() / "pkg/calc.py").read_text() == PLUS
