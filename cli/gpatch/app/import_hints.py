"""Saying why patches do not go in whole, and with which command they would."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gpatch.app.session import Session
from gpatch.engine.diff.model import Patch
from gpatch.errors import Conflict, GpatchError, shell_line
from gpatch.exchange.alternatives import Alternatives, find_alternatives
from gpatch.exchange.importer import ImportPlan
from gpatch.exchange.incoming import Incoming, order_file
from gpatch.series.names import fix_name
from gpatch.target.paths import SOURCE_DIRECTORIES
from gpatch.ui.errors import report
from gpatch.ui.terminal import short_path
from gpatch.upstream.locations import absolute
from gpatch.upstream.release_tree import ReleaseTree


class ImportRequest(NamedTuple):
    """What `import` was asked to do."""

    paths: Sequence[Path]
    incoming: list[Incoming]
    as_fix: str | None
    base: str | None
    reject: bool
    ignore_whitespace: bool
    starts_series: bool
    reading_flags: list[str]  # the words of the command line that say how to read the patches
    other_flags: list[str]

    def again(self, *more: str, paths: Sequence[Path] = ()) -> str:
        flags = (*self.other_flags, *self.reading_flags, *more)
        return shell_line("gpatch", "import", *map(short_path, paths or self.paths), *flags)

    def in_new_series(
        self, paths: Sequence[Path], name: str, upstream: ReleaseTree, *, sdist: bool = False
    ) -> str:
        """The command that imports these files into another series on the same upstream."""
        root, first = upstream.series.root, upstream.series.first_upstream
        location = first.location if first.kind == "pypi" else absolute(first.location, root)
        flags = [f"--{first.kind}", short_path(location)]
        flags += ["--sdist"] if sdist or first.sdist else []
        flags += ["--subdir", first.subdir] if first.subdir else []
        flags += ["-r", upstream.revision(first.name), *self.reading_flags]
        series = "--series", short_path(root / name)
        return shell_line("gpatch", *series, "import", *map(short_path, paths), *flags)


def failure(
    session: Session,
    request: ImportRequest,
    plan: ImportPlan,
    upstream: ReleaseTree,
    present: dict[Path, list[Patch]],
) -> Conflict:
    """Report what did not apply on top of the patches that are `present`, and say what to do."""
    onto = request.base or upstream.release.name
    for each in plan.rejects:
        report(Conflict(each.cause))
    changes = [change for each in plan.rejects for change in each.changes]
    missing = [each.old_path for each in changes if each.old_path and each.old_path not in upstream]
    hints = list(for_sdist(session, request, missing + plan.left_out, upstream, failed=True))
    if not plan.rejects:
        cause = f"nothing was imported, as {onto} lacks {', '.join(dict.fromkeys(plan.left_out))}"
        return Conflict(cause, *hints or ["Start a series on upstream's repository, with --git."])
    cause = f"nothing was imported, as the patches do not apply to {onto}"
    if not changes:
        return Conflict(cause, "Leave out the patches that are there already.")
    files = present | plan.files
    if found := list(find_alternatives(files, plan.failed, upstream, request.ignore_whitespace)):
        hints += _for_alternatives(request, plan, found, upstream)
    return Conflict(cause, *hints or _for_rejects(request, plan))


def _for_rejects(request: ImportRequest, plan: ImportPlan) -> Iterator[str]:
    if not request.ignore_whitespace and any(each.is_whitespace for each in plan.rejects):
        yield f"To match whatever the whitespace, run '{request.again('--ignore-whitespace')}'."
    if request.base is not None:
        yield "Give --base the revision that the patches were made for."
        return
    yield "If the patches were made for another revision, name that with --base."
    yield f"To import what applies and finish the rest by hand, run '{request.again('--reject')}'."


def _for_alternatives(
    request: ImportRequest, plan: ImportPlan, found: list[Alternatives], upstream: ReleaseTree
) -> Iterator[str]:
    if any(map(order_file, request.paths)):
        yield "Take the patches that fail out of their series file, and import the rest."
    elif rest := [file for file in plan.files if file not in plan.failed]:
        yield f"To import the patches that apply, run '{request.again(paths=rest)}'."
    for first, second, needed in found:
        pair = f"{short_path(second)} and {short_path(first)}"
        report(Conflict(f"{pair} exclude each other: either applies, but not both"))
        command = request.in_new_series([*needed, second], fix_name(second.stem, set()), upstream)
        yield f"To keep {second.name} in a series of its own, run '{command}'."


def for_sdist(
    session: Session, request: ImportRequest, paths: list[str], upstream: ReleaseTree, failed: bool
) -> Iterator[str]:
    """A hint, if the source distribution has any of these files, which the wheel lacks."""
    series, first = upstream.series, upstream.series.first_upstream
    if not paths or not (upstream.snapshot(first.name).pin.file or "").endswith(".whl"):
        return
    upstreams = series.upstreams | {first.name: first._replace(sdist=True)}
    on_sdist = session.for_series(str(series.path))
    on_sdist.series = series._replace(upstreams=upstreams)
    try:
        files = on_sdist.store.get(first.name, upstream.revision(first.name)).files()
    except GpatchError:
        return  # it is only advice, and many projects have none
    there = [
        path
        for path in dict.fromkeys(paths)
        if any(f"{top}/{path}".lstrip("/") in files for top in SOURCE_DIRECTORIES)
    ]
    if there:
        command = request.in_new_series(request.paths, "sdist", upstream, sdist=True)
        command = request.again("--sdist") if failed and request.starts_series else command
        more = f" and {len(there) - 1} more of those files" if there[1:] else ""
        yield f"The source distribution has {there[0]}{more}. To patch that, run '{command}'."
