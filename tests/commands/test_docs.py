"""docs and show."""

import pytest
from markdown_it import MarkdownIt

from support.project import contents, write

MARKS = "<!-- gpatch:facts -->\n<!-- /gpatch:facts -->\n"


@pytest.fixture
def page(project):
    keys = {"notes": "notes/hello.md", "after": ["pi"], "upstream_status": "submitted"}
    project.add_fix("hello", {"README": "Hello.\n"}, test="test_hello.py", **keys)
    write(project.root, {"notes/hello.md": f"# hello\n\n{MARKS}\nMine.\n"})
    return project.root / "notes/hello.md"


def cells(file):
    """The rows of a page's tables as a reader sees them. Markup shows as its kind."""
    rows = []
    for token in MarkdownIt().enable(["table", "strikethrough"]).parse(file.read_text()):
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline" and token.level > 1:
            plain = ("text", "code_inline")
            rows[-1].append(
                "".join(c.content if c.type in plain else c.type for c in token.children)
            )
    return rows


def test_facts_and_index_are_kept_current(project, page):
    before = contents(project.root)
    assert "notes/hello.md" in project.run("docs", "--check", code=1).out
    assert contents(project.root) == before
    project.run("docs")
    project.run("docs", "--check")
    assert dict(cells(page)) == {
        "Fix": "hello",
        "Releases": "v1",
        "Files patched": "README",
        "Upstream status": "submitted",
        "Test": "test_hello.py",
        "Order": "after pi",
    }
    assert page.read_text().endswith("<!-- /gpatch:facts -->\n\nMine.\n")
    index = page.with_name("README.md")
    assert cells(index)[1] == ["plus", "Add, do not subtract", "v1", "not recorded"]
    assert "[`hello`](hello.md)" in index.read_text()
    project.run("drop", "plus")
    assert project.run("docs", "--check", code=1).out.split() == ["stale", "notes/README.md"]


def test_users_text_stays_text(project):
    text = r"a|b *c* _d_ __init__ <img> [e](f) `g` &amp; ~~h~~ \| <!-- /gpatch:facts -->"
    keys = {"summary": text, "affects": "two\nlines", "links": "javascript:<b>"}
    project.add_fix("odd", {"a|`b": "x\n"}, notes="odd.md", **keys)
    project.run("docs")
    project.run("docs", "--check")
    facts = dict(cells(project.root / "odd.md"))
    assert (facts["Summary"], facts["Affects"]) == (text, "two lines")
    assert (facts["Files patched"], facts["Links"]) == ("a|`b", "javascript:<b>")


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("# Title\n", "Text.\n"),
        ("---\na: b\n---\nTitle\n===\n", "Text.\n"),
        ("# Title\n", f"```\n{MARKS}```\n"),
        ("# Title\r\n", "Text.\r\n"),
        ("", "No title.\n"),
    ],
)
def test_a_page_without_marks_gets_them_below_its_title(project, page, above, below):
    page.write_bytes((above + below).encode())
    project.run("docs")
    project.run("docs", "--check")
    text = page.read_bytes().decode()
    assert text.startswith(above)
    assert text.endswith(below)
    assert text.count("\r") == (text.count("\n") if "\r" in above else 0)
    assert cells(page)[0] == ["Fix", "hello"]


def test_a_lone_mark_is_refused(project, page):
    page.write_text("<!-- gpatch:facts -->\nMine.\n")
    assert "hello.md:1" in project.run("docs", code=65).err
    assert page.read_text().endswith("Mine.\n")


@pytest.mark.parametrize("notes", ["../outside.md", "series.toml"])
def test_only_pages_of_the_series_are_written(project, notes):
    project.add_fix("odd", {"README": "Odd.\n"}, notes=notes)
    before = contents(project.directory)
    project.run("docs", code=65)
    assert contents(project.directory) == before


def test_show(project, page):
    project.run("docs")
    assert project.run("show", "hello").out == (
        "hello\n"
        "  Releases         v1\n"
        "  Files patched    README\n"
        "  Upstream status  submitted\n"
        "  Test             test_hello.py\n"
        "  Order            after pi\n"
        "\nv1  unproven\n"
        "  README  +1  -1\n"
        "  hunk 1  README:1\n"
        "\nMine.\n"
    )
    assert "Did you mean 'hello'?" in project.run("show", "helo", code=64).err


def test_show_counts_the_lines_of_any_file(project):
    files = {"é b": b"1\r2\r\n\xff", "logo": b"\0", "README": None, "READ": "A package.\n"}
    project.add_fix("odd", files)
    [row] = project.run("show", "odd", "--json").json["fixes"]
    assert [tuple(file.values()) for file in row["files"]] == [
        ("READ", 0, 0, "renamed from README"),
        ("logo", 0, 0, "new, binary"),
        ("é b", 2, 0, "new"),
    ]
