from __future__ import annotations

from pathlib import Path

import click

from gpatch.app import options
from gpatch.app.actions import select_to_ship, warn_of_recommendations
from gpatch.app.session import Session
from gpatch.dependency.backend_files import installed_release
from gpatch.dependency.upstream_pins import write_upstream_pins
from gpatch.errors import UsageError, plural
from gpatch.exchange.exporter import ExportedPatch, as_mailbox, export_patches
from gpatch.exchange.mbox import DEFAULT_AUTHOR, write_mailbox
from gpatch.exchange.quilt_export import write_quilt
from gpatch.series.find import load_series, patched_series
from gpatch.series.gaps import patch_set_of
from gpatch.ui.series import tell_of_unexported
from gpatch.ui.terminal import hint, note, out, out_json, short_path, table
from gpatch.worktree.tree import WorkTree

_PATH = click.Path(path_type=Path, readable=False)


@options.command(
    "export",
    "gpatch export -r v0.26.0 --quilt debian/patches",
    "gpatch export -r v0.26.0 --mbox fix.mbox bad-words-index",
    "gpatch export --requirements upstream.txt",
)
@options.selection
@options.release
@click.option("--quilt", metavar="DIR", type=_PATH, help="Write a series for 'quilt push -a'.")
@click.option("--mbox", metavar="FILE", type=_PATH, help="Write a mailbox for 'git am'.")
@click.option(
    "--requirements", metavar="FILE", type=_PATH, help="Write upstream's pins, for pip-audit."
)
@options.upstream
@options.json
def command(
    session: Session,
    quilt: Path | None,
    mbox: Path | None,
    requirements: Path | None,
) -> None:
    """Write fixes as a quilt series or a mailbox, or upstream's pins.

    By default, it exports every fix of the release. Each patch is regenerated on top of those
    exported before it, so any selection applies exactly. In the directory that the patches were
    imported from, --quilt rewrites only those that changed.

    In a project, --requirements covers every patched package.
    """
    if sum(map(bool, (quilt, mbox, requirements))) != 1:
        raise UsageError(
            "export writes one format", "Give --quilt DIR, --mbox FILE or --requirements FILE."
        )
    if requirements:
        _export_pins(session, requirements)
    else:
        _export_patches(session, quilt, mbox)


def _export_pins(session: Session, file: Path) -> None:
    wired = [load_series(each) for each in patched_series(session.series_flag)]
    releases = [(s, s.release(name)) for s in wired if (name := installed_release(s.root))]
    if not wired or session.release_flag:
        name = session.release_flag or installed_release(session.series.root)
        releases = [(session.series, session.series.release(name) if name else session.release())]
    pins = write_upstream_pins(file, releases)
    if session.as_json:
        out_json([], requirements=pins)
    else:
        out(f"Wrote {plural(len(pins), 'pin')} to {short_path(file)}")


def _export_patches(session: Session, quilt: Path | None, mbox: Path | None) -> None:
    if quilt and quilt.is_file():
        raise UsageError(f"{quilt} is a file", "Give --quilt a directory.")
    if mbox and (str(mbox) == "-" or (mbox.exists() and not mbox.is_file())):
        raise UsageError(f"{mbox} is not a regular file", "Give --mbox the name of a file.")
    release = session.release().name
    tree = session.work_tree(session.release())
    patches = _selected(session, tree, for_quilt=bool(quilt))
    changes = backup = None
    if quilt:
        changes, backup = write_quilt(quilt, patches, tree.upstream)
    if mbox:
        write_mailbox(mbox, as_mailbox(patches))
        if not all(each.message.author for each in patches):
            note(f"fixes that name no author are from {DEFAULT_AUTHOR}")
            hint("To name one, put a 'From:' line at the top of the fix's patch file.")
    if session.as_json:
        out_json({"name": name, "release": release} for name in _names(patches))
    elif changes is None:
        out(f"Wrote {plural(len(patches), 'patch')} for {release} to {short_path(quilt or mbox)}")
    else:
        out(f"{short_path(quilt)} has {plural(len(patches), 'patch')} for {release}")
        table([(verb, name) for name, verb in changes.items()] or [("no change",)], indent="  ")
    if backup:
        note(f"the former files are kept in {short_path(backup)}")


def _selected(session: Session, tree: WorkTree, *, for_quilt: bool) -> list[ExportedPatch]:
    series, release = session.series, session.release()
    catalog = patch_set_of(series, session.lock, release.name).catalog
    selection = select_to_ship(catalog._replace(default=list(series.fixes)), session.request)
    warn_of_recommendations(catalog, selection.names)
    tell_of_unexported(tree)
    patches = export_patches(tree.upstream, selection.names, for_quilt=for_quilt)
    names = _names(patches)
    for name in names:
        if name not in selection.asked:
            note(f"{name} is pulled in: a selected fix needs it")
    for name in selection.asked:
        if name in names:
            continue
        if release.name in series.fixes[name].not_needed or name in selection.names:
            note(f"{name} is left out: {release.name} does not need it")
        else:
            note(f"{name} is left out: {release.name} has no patch of it")
    if not patches:
        raise UsageError(
            f"there is no patch to export for {release.name}",
            "Run 'gpatch status' to see which fixes it has.",
        )
    return patches


def _names(patches: list[ExportedPatch]) -> list[str]:
    return list(dict.fromkeys(each.name for each in patches))
