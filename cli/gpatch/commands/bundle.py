from __future__ import annotations

from pathlib import Path

import click

from gpatch.app import options
from gpatch.app.actions import select_to_ship, warn_of_recommendations
from gpatch.app.bundle_main import Bundle
from gpatch.app.session import Session
from gpatch.engine.selection import Selection
from gpatch.errors import InputError, UsageError, plural
from gpatch.exchange.bundle import build_bundle, members_of
from gpatch.series.files import write_atomically
from gpatch.series.gaps import patch_set_of
from gpatch.series.patches import upstream_packages
from gpatch.target.paths import in_packages
from gpatch.ui.terminal import hint, out, out_json, short_path, warn

_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


@options.command(
    "bundle",
    "gpatch bundle -r v0.30.0 -o fixes.pyz",
    "gpatch bundle -r v0.30.0 --check fixes.pyz",
    "python3 fixes.pyz --check",
)
@options.selection
@options.release
@click.option("-o", "--output", metavar="FILE", type=_FILE, help="The file to write.")
@click.option("--check", metavar="FILE", type=_FILE, help="Exit 1 if this bundle is out of date.")
@options.json
def command(session: Session, output: Path | None, check: Path | None) -> int:
    """Write one file that applies the fixes, and needs only Python.

    It holds every patch of the release. FIX, --profile, --with and --without say which of them
    it applies by default.
    """
    file = output or check
    if not file or (output and check):
        raise UsageError("bundle needs one file", "Give either -o FILE or --check FILE.")
    bundle, selection = _bundle(session)
    data, release = build_bundle(bundle.to_json()), bundle.patch_set.release
    is_stale = False
    if check:
        # Another zlib gives other bytes for the same files.
        is_stale = not check.is_file() or members_of(check) != members_of(data)
        summary = f"{short_path(file)} is {'out of date' if is_stale else 'up to date'}"
    else:
        _write(file, data)
        count = plural(len(selection.names), "fix")
        summary = f"Wrote {short_path(file)}, which applies {count} to {release}"
    if session.as_json:
        out_json([{"name": name, "release": release} for name in selection.names], file=str(file))
    else:
        out(summary)
    if is_stale:
        hint("To write it again, rerun the command with -o in place of --check.")
    return int(is_stale)


def _bundle(session: Session) -> tuple[Bundle, Selection]:
    series, request = session.series, session.request
    patch_set = patch_set_of(series, session.lock_if_readable, session.release().name)
    selection = select_to_ship(patch_set.catalog, request)
    warn_of_recommendations(patch_set.catalog, selection.names)
    patch_set = patch_set._replace(catalog=patch_set.catalog._replace(default=selection.asked))
    is_narrowed = bool(request.names or request.profiles or request.excluded)
    bundle = Bundle(upstream_packages(series), patch_set, is_narrowed)
    _require_installable(session, bundle, selection)
    return bundle, selection


def _require_installable(session: Session, bundle: Bundle, selection: Selection) -> None:
    """A bundle patches installed packages, where a fix to other files can never be applied."""
    packages = tuple(package for each in bundle.upstreams for package in each.packages)
    for name in selection.names:
        paths = bundle.patch_set.stack[name].paths
        if any(in_packages(path, packages) for path in paths):
            continue
        cause = f"{name} changes no installed file, only {', '.join(paths)}"
        if session.series.first_upstream.packages:
            raise InputError(cause, f"Add --without {name}, or mark it `optional` in series.toml.")
        warn(f"{cause}, so the bundle will need --target")


def _write(file: Path, data: bytes) -> None:
    """Replace an earlier bundle or an empty file, and nothing else."""
    if str(file) == "-" or (file.exists() and not file.is_file()):
        raise UsageError(f"{file} is not a regular file", "Give -o the name of a file.")
    if file.exists() and file.stat().st_size and not members_of(file):
        raise UsageError(f"{file} exists, and is not a bundle", "Give -o another file.")
    write_atomically(file, data)
    mode = file.stat().st_mode
    file.chmod(mode | (mode & 0o444) >> 2)
