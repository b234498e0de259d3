"""Making a fix from the edits that someone made in a directory or in installed packages."""

from __future__ import annotations

import csv
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from gpatch.engine.diff.blob import Blob, Tree, split_lines
from gpatch.engine.diff.lines import diff
from gpatch.engine.plan import APPLIED, DRIFTED, ORPHANED, OUTDATED, Plan
from gpatch.engine.stack import Stack
from gpatch.engine.state import Edits
from gpatch.errors import Conflict, UsageError, shell_line
from gpatch.merge.disjoint import Overlap, merge
from gpatch.series.model import Series, Upstream
from gpatch.series.patches import load_stack
from gpatch.series.scaffold import Scaffold, start_fix
from gpatch.series.transaction import transaction
from gpatch.target.dist_info import metadata_directories
from gpatch.target.files import TargetFiles
from gpatch.target.paths import STATE_DIRECTORY, in_packages, package_of
from gpatch.target.record import record_digest
from gpatch.upstream import git
from gpatch.upstream.files import walk
from gpatch.worktree.export import Exported, export
from gpatch.worktree.layers import Layer, files_of, layers_of, patched_with, with_layers
from gpatch.worktree.tree import WorkTree

_SKIPPED_DIRECTORIES = (".git", STATE_DIRECTORY, "__pycache__", ".venv", ".tox", "node_modules")
_BUILT = re.compile(r"(.*/)?[^/]*\.(dist|egg)-info/.*|.*\.(py[cod]|so(\.\d+)*|dylib|dll|[oa])")
# These count only as new files: upstream may well have its own by such names.
_LEFTOVERS = re.compile(
    r"(build|dist|venv)/.*|(.*/)?(\.(\w+_cache|hypothesis|idea|vscode|ipynb_checkpoints)/.*|"
    r"_version\.py|\.coverage|\.DS_Store|nohup\.out|.*(~|\.(orig|rej|bak|log|sw[a-p])))"
)


class Captured(NamedTuple):
    """The series with its new fix, and that fix's patch."""

    series: Series
    exported: Exported


def capture(
    tree: WorkTree,
    target: TargetFiles,
    plan: Plan,
    name: str,
    summary: str,
    upstreams: Iterable[str],
    scaffold: Scaffold,
) -> Captured:
    """Add a fix from the target's edits. `plan` tells which fixes the target has already."""
    series, release = tree.series, tree.release
    stack = load_stack(series, release)
    tree.include(upstreams, stack.paths)
    onto = tree.base_tree(stack)
    base = onto.files
    tree.upstream.require_own_revisions()
    expected = patched_with(stack, base, _fixes_in_target(stack, base, target, plan))

    edits: Edits = {}
    for each in tree.upstream.included:
        edits |= edits_in(target, expected, series, series.upstreams[each], set(stack.paths))
    if not edits:
        others = [each for each in series.upstreams if each not in tree.upstream.included]
        raise UsageError(
            f"there are no edits in {target.label}, beyond {release} and its fixes",
            *(f"To look in {each} too, add --upstream {each}." for each in others),
            "Make the edits there first, or leave out the target to use a work tree.",
        )

    layers = layers_of(stack, base)
    full = with_layers(base, layers)
    layers.append(Layer(name, _on_top(name, edits, expected, full, stack)))
    with transaction(series) as change:
        start_fix(change, name, release, summary, scaffold)
        exported = export(change, onto, layers)
    return Captured(change.result(), exported[-1])


def _fixes_in_target(stack: Stack, base: Tree, target: TargetFiles, plan: Plan) -> list[str]:
    """The fixes that the target has.

    An edit in or beside a fix makes it read as drifted. Such a fix counts if the target's files
    are closer to upstream with it than without it.
    """
    if stale := [name for name, state in plan.states.items() if state in (OUTDATED, ORPHANED)]:
        python = target.interpreter
        where = ["--installed", "--python", python] if python else ["--target", target.root]
        raise Conflict(
            f"there is an older revision of {', '.join(stale)} in {target.label}",
            f"First run 'gpatch apply {shell_line(*where)}', which keeps your edits.",
        )

    def differing_lines(fixes: list[str], paths: list[str]) -> int:
        files = patched_with(stack, base, fixes)
        return sum(_distance(files.get(path), target.read(path, as_link=True)) for path in paths)

    sure = [name for name, state in plan.states.items() if state == APPLIED]
    present = stack.closure([*sure, *plan.applied_by_gpatch], declared=False)
    for patch in plan.stack.patches:
        if plan.states[patch.name] == DRIFTED:
            more = stack.closure([*present, patch.name], declared=False)
            if differing_lines(more, patch.paths) < differing_lines(present, patch.paths):
                present = more
    return present


def _distance(one: Blob | None, other: Blob | None) -> int:
    old, new = (split_lines(blob.data) if blob else [] for blob in (one, other))
    return sum(edit.end - edit.start + len(edit.lines) for edit in diff(old, new))


def _on_top(name: str, edits: Edits, expected: Tree, full: Tree, stack: Stack) -> Edits:
    """A patch is written over all the fixes before it, also those that the target lacks."""
    before, after = files_of(expected, edits), files_of(full, edits)
    merged: Edits = {}
    for path, blob in edits.items():
        try:
            merged[path] = merge(before[path], blob, after[path], keep_both=True)
        except Overlap as overlap:
            touching = ", ".join(patch.name for patch in stack.patches if path in patch.paths)
            raise Conflict(
                f"{path}:{overlap.line or 1}: the edit conflicts with a fix that the target lacks "
                f"(this file is patched by {touching}); nothing was written",
                f"Run 'gpatch new {name}' with no target, and redo the edit in the work tree.",
            ) from None
    return {path: blob for path, blob in merged.items() if blob != after[path]}


def edits_in(
    target: TargetFiles,
    expected: Tree,
    series: Series,
    upstream: Upstream,
    patched: Collection[str],
) -> Edits:
    """The target's edits to one upstream's files. `patched` are the paths that fixes touch.

    A checkout is compared as a whole, and anything else by the upstream's packages alone.
    """

    def is_source(path: str) -> bool:
        return series.upstream_of(path) == upstream and not _BUILT.fullmatch(path)

    packages = upstream.packages or target.packages or ()
    paths = set(filter(is_source, expected))
    beside = {path for path in paths if not in_packages(path, packages)}
    is_checkout = _is_checkout(target, beside)
    if is_checkout:
        installed, edits = {}, _edits_in_checkout(target, files_of(expected, sorted(paths)))
    else:
        installed = _record_digests(target)
        upstreams = {path: expected[path] for path in sorted(paths - beside)}
        edits = _edits_in_install(target, upstreams, packages, installed, patched)
    for path in sorted(set(_files_in(target, packages, whole=is_checkout))):
        is_added = path not in expected and is_source(path) and not _LEFTOVERS.fullmatch(path)
        if is_added and target.locate(path) not in installed and (new := _read(target, path)):
            edits[path] = new
    return edits


def _read(target: TargetFiles, path: str) -> Blob | None:
    blob = target.read(path, as_link=True)
    return blob and Blob(blob.data, blob.git_mode)


def _edits_in_checkout(target: TargetFiles, expected: Edits) -> Edits:
    return {path: new for path, old in expected.items() if (new := _read(target, path)) != old}


def _edits_in_install(
    target: TargetFiles,
    expected: Tree,
    packages: tuple[str, ...],
    installed: Mapping[str, str],
    patched: Collection[str],
) -> Edits:
    """An installer changes modes and symlinks, and leaves files out. Those are no edits."""
    listed = {package_of(path, packages) for path in expected if target.locate(path) in installed}
    edits: Edits = {}
    for path, old in expected.items():
        file, new = target.locate(path), _read(target, path)
        if not new:
            has_record = package_of(path, packages) in listed
            if file in installed if has_record else _is_installed_module(file):
                edits[path] = None
        elif new.data != old.data and not old.is_symlink:
            # A build may stamp a file. gpatch keeps RECORD true, so it says nothing of its own.
            is_stamped = path not in patched and installed.get(file) == record_digest([new.data])
            if not is_stamped:
                edits[path] = Blob(new.data, old.git_mode)
    return edits


def _is_checkout(target: TargetFiles, beside: Collection[str]) -> bool:
    """Whether it has most of the files that upstream keeps beside its packages."""
    is_install = any(
        directory.endswith(".dist-info") for directory in metadata_directories(target.root)
    )
    if is_install or target.packages is not None:
        return False
    return 2 * sum(os.path.lexists(Path(target.root, path)) for path in beside) > len(beside)


def _is_installed_module(file: str) -> bool:
    """Without a RECORD, only a module is sure to have been installed, if its package was."""
    is_module = file.endswith(".py") and not file.endswith("/_version.py")
    return is_module and os.path.isdir(os.path.dirname(file))


def _record_digests(target: TargetFiles) -> dict[str, str]:
    """The digests that installers wrote down, by file."""
    digests: dict[str, str] = {}
    for root in target.roots:
        for record in (Path(directory, "RECORD") for directory in metadata_directories(root)):
            if record.is_file():
                rows = csv.reader(record.read_text("utf-8", "surrogateescape").splitlines())
                digests |= {os.path.join(root, row[0]): row[1] for row in rows if row[1:]}
    return digests


def _files_in(target: TargetFiles, packages: tuple[str, ...], *, whole: bool) -> Iterator[str]:
    if whole:
        yield from _below(target.root, "")
    for package in packages:
        start = package.replace(".", "/")
        default = [] if whole else [os.path.join(target.root, start)]
        for directory in target.places.get(start, default):
            yield from _below(directory, start)


def _below(directory: str, start: str) -> Iterator[str]:
    """The files below a directory, except those that its git repository ignores."""
    if not os.path.isdir(directory):
        return
    paths = [path for path, _ in walk(Path(directory), skip=_SKIPPED_DIRECTORIES)]
    ignored: set[str] = set()
    # The top is at most the package's own depth, and a directory such as src/, above it.
    for top in (Path(directory), *Path(directory).parents)[: len(Path(start).parts) + 2]:
        if (top / ".git").exists():
            inner = os.path.relpath(directory, top)
            listed = git.run(top, "ls-files", "-z", "-oi", "--exclude-standard", "--", inner)
            names = os.fsdecode(listed).split("\0")[:-1]
            ignored = {os.path.relpath(name, inner) for name in names}
            break
    yield from (posixpath.join(start, path) for path in paths if path not in ignored)
