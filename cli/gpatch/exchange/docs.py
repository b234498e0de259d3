"""A fix's facts, as `show` prints them, and the tables that `docs` writes on its page."""

from __future__ import annotations

import os
import shlex
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from gpatch.engine.diff.model import Patch
from gpatch.errors import InputError
from gpatch.exchange import markdown
from gpatch.series.model import Fix, Series
from gpatch.series.patches import load_patch
from gpatch.series.scaffold import index_page
from gpatch.target.files import read_limited

_FACTS, _INDEX = "facts", "index"


class Code(str):
    """A path, a name or a command, as against prose."""


class Link(str):
    """One of a fix's `links`."""


Line = list[str]  # its parts, to be joined as they are


class Facts(NamedTuple):
    fix: Fix
    patches: dict[str, Patch | None]  # by each release that should have one
    rows: dict[str, list[Line]]  # by heading; none is empty


def facts_of(series: Series, fix: Fix) -> Facts:
    releases = [release for release in series.releases if fix.has_patch_for(release)]
    patches = {release: load_patch(series, release, fix.name) for release in releases}
    paths = sorted({path for patch in patches.values() if patch for path in patch.paths})
    tests = fix.test or ([shlex.join(fix.test_command)] if fix.test_command else [])
    rows: dict[str, list[Line]] = {
        "Summary": [[fix.summary]] if fix.summary else [],
        "Affects": [[fix.affects]] if fix.affects else [],
        "Releases": _releases(series, fix, patches),
        "Files patched": [[Code(path)] for path in paths],
        "Upstream status": [[fix.upstream_status or "not recorded"]],
        "Links": [[Link(link)] for link in fix.links],
        "Test": [[Code(test)] for test in tests] or [["none"]],
        "Order": _order(series, fix),
    }
    return Facts(fix, patches, {heading: lines for heading, lines in rows.items() if lines})


def _releases(series: Series, fix: Fix, patches: dict[str, Patch | None]) -> list[Line]:
    patched = ", ".join(release for release, patch in patches.items() if patch)
    lines = [[patched]] if patched else []
    lines += [[f"{release}: no patch yet"] for release, patch in patches.items() if not patch]
    retired = (release for release in series.releases if release in fix.not_needed)
    return lines + [[f"{each}: not needed. ", fix.not_needed[each]] for each in retired]


def _order(series: Series, fix: Fix) -> list[Line]:
    """A fix's links to others. It has no number, so that adding a fix changes no other page."""
    fixes = series.fixes.values()
    relations = {
        "requires": fix.requires,
        "after": fix.after,
        "recommends": fix.recommends,
        "required by": [other.name for other in fixes if fix.name in other.requires],
        "before": [other.name for other in fixes if fix.name in other.after],
    }
    lines = [[f"{how} ", Code(name)] for how, names in relations.items() for name in names]
    where = f" in {', '.join(fix.optional_in)}" if fix.optional_in else ""
    optional = [[f"optional{where}: applied only when named"]] if fix.optional or where else []
    return (lines or [["independent"]]) + optional


def stale_pages(series: Series) -> dict[Path, bytes]:
    """Each page that is not as it should be, with what it should be."""
    every = [facts_of(series, fix) for fix in series.fixes.values()]
    by_page: dict[Path, list[Facts]] = {}
    for facts in every:
        if facts.fix.notes:
            by_page.setdefault(page_of(series, facts.fix), []).append(facts)
    pages = {}
    for file, some in by_page.items():
        tables = [line for facts in some for line in ("", *_facts_table(facts))]
        page = _read(file) or f"# {markdown.text(some[0].fix.name)}\n"
        pages[file] = markdown.with_part(page, _FACTS, [*tables, ""], file=file, at_top=True)
    file = series.root / index_page(series)
    page = pages.get(file) or _read(file) or "# Fixes\n"
    index = ["", *_index(series, every, file.parent), ""]
    pages[file] = markdown.with_part(page, _INDEX, index, file=file, at_top=False)
    changed = (file for file, page in pages.items() if page != _read(file))
    return {file: pages[file].encode(errors="surrogateescape") for file in changed}


def notes_of(series: Series, fix: Fix) -> str:
    """What people wrote on its page."""
    if not fix.notes:
        return ""
    file = page_of(series, fix)
    page = markdown.without_part(_read(file), _FACTS, file)
    return page.replace("\r\n", "\n").lstrip("\ufeff").removeprefix(f"# {fix.name}\n").strip()


def page_of(series: Series, fix: Fix) -> Path:
    file = Path(os.path.normpath(series.root / str(fix.notes)))
    if not file.is_relative_to(series.root) or file.suffix.lower() not in (".md", ".markdown"):
        raise InputError(
            f"the notes of {fix.name}, '{fix.notes}', are not a Markdown page inside the series",
            "Set `notes` to a .md file below the directory of series.toml.",
        )
    return file


def _read(file: Path) -> str:
    return read_limited(file).decode(errors="surrogateescape") if file.exists() else ""


def _facts_table(facts: Facts) -> list[str]:
    rows = [(heading, _cell(lines)) for heading, lines in facts.rows.items()]
    return markdown.table([("Fix", markdown.code(facts.fix.name)), *rows])


def _index(series: Series, every: list[Facts], directory: Path) -> list[str]:
    rows: list[tuple[str, ...]] = [("Fix", "Summary", "Releases", "Upstream status")]
    for fix, patches, _ in every:
        name = markdown.code(fix.name)
        if fix.notes:
            name = f"[{name}]({quote(os.path.relpath(page_of(series, fix), directory))})"
        releases = ", ".join(release for release, patch in patches.items() if patch)
        texts = (fix.summary, releases, fix.upstream_status or "not recorded")
        rows.append((name, *map(markdown.text, texts)))
    return markdown.table(rows)


def _cell(lines: list[Line]) -> str:
    def written(part: str) -> str:
        if isinstance(part, Link):
            return markdown.url(part)
        return markdown.code(part) if isinstance(part, Code) else markdown.text(part)

    return "<br>".join("".join(map(written, line)) for line in lines)
