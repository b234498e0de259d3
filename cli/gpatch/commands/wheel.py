from __future__ import annotations

import hashlib
from fnmatch import fnmatch
from pathlib import Path

import click

from gpatch.app import options
from gpatch.app.actions import warn_of_recommendations
from gpatch.app.session import Session, progress
from gpatch.dependency.backend_files import installed_release
from gpatch.dependency.build import CompiledFile, WheelBuilder
from gpatch.dependency.indexes import pip_environment
from gpatch.dependency.wheel import LABEL
from gpatch.engine.stack import Stack
from gpatch.errors import UsageError, did_you_mean
from gpatch.series.lock import Pin
from gpatch.series.model import Release, Series
from gpatch.series.patches import catalog_of, load_stack
from gpatch.ui.terminal import note, out, out_json, short_path

_DIRECTORY = click.Path(file_okay=False, readable=False, path_type=Path)


@options.command(
    "wheel",
    "gpatch wheel -r 3.7 -o dist",
    "gpatch --series builtin:sglang wheel -r 0.5.6.post2 -o dist --only '*-py3-*'",
)
@options.selection
@options.release
@click.option(
    "-o", "--output", metavar="DIR", type=_DIRECTORY, required=True, help="Where to write them."
)
@click.option("--only", metavar="PATTERN", help="Take only upstream's files with such names.")
@options.fetching
@options.json
def command(session: Session, output: Path, only: str | None) -> None:
    """Write patched wheels for a private index.

    There is one for each of the release's wheels, and its version ends in +gpatch and a digest of
    the fixes. Where the source has to be built, there is one wheel, for this machine.
    """
    series = session.series
    session.release_flag = session.release_flag or installed_release(series.root)
    release = session.release()
    stack, catalog = load_stack(series, release.name), catalog_of(series, release.name)
    selection = catalog.select(session.request)
    names = stack.closure(selection.names)
    warn_of_recommendations(catalog, names)
    _require_one_package(series, release, stack, names)
    builder = WheelBuilder(series.first_upstream, stack, selection, _label(stack, names))
    output.mkdir(parents=True, exist_ok=True)
    written = _write_wheels(session, release, builder, output, only)
    if session.as_json:
        rows = ({"name": name, "release": release.name} for name in names)
        out_json(rows, wheels=[str(file.absolute()) for file in written])
    else:
        for file in written:
            out(f"Wrote {short_path(file)}")


def _require_one_package(series: Series, release: Release, stack: Stack, names: list[str]) -> None:
    first = series.first_upstream
    if first.kind != "pypi":
        raise UsageError(
            f"{first.name} has no wheels to patch, since it is not a `pypi` upstream",
            f"Patch it where it is installed, with 'gpatch bundle -r {release.name} -o fixes.pyz'.",
        )
    if not names:
        raise UsageError(
            f"no selected fix has a patch for {release.name}", "Use upstream's own wheels."
        )
    for name in names:
        for path in stack[name].paths:
            if (owner := series.upstream_of(path)) != first:
                raise UsageError(
                    f"{name} changes {owner.name}, and only the wheels of {first.name} are written",
                    f"Add --without {name}.",
                )


def _label(stack: Stack, names: list[str]) -> str:
    """The local version label. PEP 440 would drop the leading zeros of a digest with no letter."""
    text = "".join(f"{name} {stack[name].revision}\n" for name in names)
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    return f"{LABEL}.{'f' + digest[1:] if digest.isdigit() else digest}"


def _write_wheels(
    session: Session, release: Release, builder: WheelBuilder, output: Path, only: str | None
) -> list[Path]:
    upstream = session.series.first_upstream.name
    revision, pin = release.revisions[upstream], session.lock.pin(release, upstream)
    hashes = session.lock.hashes.get(release.name, {}).get(upstream)
    if not hashes:
        hashes = {} if session.offline and pin else session.store.hashes(upstream, revision)
    if pin and pin.file and pin.sha256:
        hashes = hashes | {pin.file: pin.sha256}
    chosen = sorted(name for name in hashes if fnmatch(name, only or "*"))
    if not chosen:
        raise UsageError(f"no file of {revision} matches '{only}'", did_you_mean("", list(hashes)))

    def fetch(name: str) -> Path:
        return session.store.file(upstream, Pin(revision, file=name, sha256=hashes[name]))

    # Patches that were written on a source distribution may change files that no wheel has.
    is_on_sdist = pin and not (pin.file or "").endswith(".whl")
    wheels = [] if is_on_sdist else [name for name in chosen if name.endswith(".whl")]
    sdist = min((name for name in hashes if not name.endswith(".whl")), default=None)
    written = []
    for name in wheels:
        try:
            written.append(builder.from_wheel(fetch(name), name, output))
        except CompiledFile as error:
            if not sdist:
                raise
            note(f"{error.cause}, so it is skipped")
    if sdist and (not wheels or len(written) < len(wheels)):
        file, env = fetch(sdist), pip_environment(session.series.root)
        with progress(f"Building {sdist}"):
            written.append(builder.from_sdist(file, sdist, output, env))
    return list(dict.fromkeys(written))
