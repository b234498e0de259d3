"""The facts of a fix, as `show` prints them and `docs` writes them."""

from __future__ import annotations

import shlex
from typing import NamedTuple

from gpatch.series.model import Fix, Series
from gpatch.series.patches import load_patch
from gpatch.weave.patch import Patch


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
    """It names no position, so that adding a fix changes no other fix's page."""
    fixes = series.fixes.values()
    relations = {
        "requires": fix.requires,
        "after": fix.after,
        "recommends": fix.recommends,
        "required by": [other.name for other in fixes if fix.name in other.requires],
        "before": [other.name for other in fixes if fix.name in other.after],
    }
    lines = [[f"{how} ", Code(name)] for how, names in relations.items() for name in names]
    optional = [["optional: applied only when named"]] if fix.optional else []
    return (lines or [["independent"]]) + optional
