"""The start of `refresh` after a `git merge`: resolving the conflicts that git has left."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from gpatch.app import rebasing
from gpatch.app.session import Session
from gpatch.errors import Conflict, shell_line
from gpatch.rebase.branches import BranchMerge, BranchSource, Unmerged
from gpatch.rebase.history import unmerged_files
from gpatch.rebase.state import FromBranch, RebaseState
from gpatch.series import unmerged
from gpatch.series.files import work_lock
from gpatch.series.load import UnmergedSeries, parse_series
from gpatch.series.toml import has_conflict, loads_or_none
from gpatch.series.transaction import transaction
from gpatch.ui.terminal import hint, note, short_path, warn
from gpatch.worktree.export import Exported
from gpatch.worktree.refresh import rebuild
from gpatch.worktree.repository import Commit
from gpatch.worktree.tree import WorkTree


class Merged(NamedTuple):
    """The patches that were written, by release, and the conflicts that wait in work trees."""

    exported: dict[str, list[Exported]]
    waiting: list[rebasing.Report]


def merge_series_file(session: Session) -> None:
    try:
        session.series.require_writable()
    except UnmergedSeries as error:
        path = error.path
        with work_lock(path.with_name("work")):
            stages = unmerged_files(path.parent).get(path, [])
            merged = unmerged.resolve(path, path.read_bytes(), stages)
            with transaction(parse_series(path, merged)) as change:
                change.write(path, merged)
        _tell_of([path])


def merge_patches(session: Session) -> Merged:
    stages, merged = unmerged_files(session.series.root), Merged({}, [])
    texts = stages.get(session.series.lock_path, [])
    locks = [loads_or_none(text.decode(errors="replace")) or {} for text in texts]
    _forget_completed(session, locks)
    for release in session.releases():
        tree, report = session.work_tree(release), None
        if tree.is_rebasing:
            if isinstance(rebasing.state_in(tree).source, FromBranch):
                report = rebasing.resume(session, tree, skip=False, verify=False)
        elif patches := _unmerged_patches(tree, stages):
            merge = BranchMerge(tree, patches, locks)
            with tree.locked():
                merged.exported[release.name] = _write(merge, tree, patches)
                report = _wait(session, merge, tree, patches) if merge.waiting else None
        if report and report.code:
            merged.waiting.append(report)
        session.reload()
    return merged


def _forget_completed(session: Session, locks: list[dict[str, Any]]) -> None:
    """The sum of the lock's two sides would call a patch incomplete that one side has finished."""
    marked = [{(r, fix) for r, row in x.get("partial", {}).items() for fix in row} for x in locks]
    if marked and session.lock.had_conflict and (finished := marked[0] - (marked[1] & marked[2])):
        with transaction(session.series) as change:
            for release, fix in finished:
                change.lock.partial.get(release, {}).pop(fix, None)
        session.reload()


def _unmerged_patches(tree: WorkTree, stages: dict[Path, list[bytes]]) -> dict[str, Unmerged]:
    found = {}
    for file, (base, ours, theirs) in stages.items():
        name, place = file.stem, shell_line(short_path(file))
        if file != tree.series.patch_path(tree.release, name) or not file.exists():
            continue
        is_listed = name in tree.series.fixes and tree.series.has_patch_file(tree.release, name)
        if base and not is_listed:
            warn(f"one branch edited {short_path(file)}, and the other removed that fix")
            hint(
                "If its lines are now in another fix, as after a squash, make the edit there. "
                f"Then run 'git rm {place}'."
            )
        if not (ours and theirs and is_listed):
            continue
        if has_conflict(text := file.read_bytes()):
            found[name] = Unmerged(base, ours, theirs, text)
        elif text in (ours, theirs):
            warn(f"{short_path(file)} is unmerged, and has the edits of only one side")
            hint(f"To merge both, run 'git checkout --merge {place}' and refresh again.")
    return found


def _write(merge: BranchMerge, tree: WorkTree, patches: dict[str, Unmerged]) -> list[Exported]:
    with transaction(tree.series) as change:
        exported = merge.export(change)
        if merge.waiting and tree.has_unexported():
            stash = shell_line("git", "-C", short_path(tree.directory), "stash", "-u")
            raise Conflict(
                f"both branches changed the same lines of {', '.join(merge.waiting)}, and "
                f"{tree.directory} has unexported changes; nothing was written",
                f"Set them aside, as with '{stash}', and refresh again to resolve the conflict.",
            )
    _tell_of([tree.series.patch_path(tree.release, n) for n in patches if n not in merge.waiting])
    return exported


def _wait(
    session: Session, merge: BranchMerge, tree: WorkTree, patches: dict[str, Unmerged]
) -> rebasing.Report:
    """Rebase the other branch's overlapping edits onto ours."""
    session.reload()
    rebuild(tree, session.series, [*session.series.default_fixes(tree.release), *merge.waiting])
    commits = {
        name: tree.repository.commit(tree.built.head, [Commit("", None, each) for each in files])
        for name, files in merge.waiting.items()
    }
    saved = FromBranch(commits, {name: patches[name].marked for name in commits})
    source = BranchSource(tree, saved)
    result = rebasing.start(RebaseState(saved, list(commits), strict=True), source, tree)
    return rebasing.finish(session, result, source, tree)


def _tell_of(files: list[Path]) -> None:
    if places := [short_path(file) for file in files]:
        note(f"merged the two sides of {', '.join(places)}")
        hint(f"To mark that resolved, run '{shell_line('git', 'add', *places)}'.")
