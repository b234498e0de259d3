"""A release's patch files, loaded in the forms that the engine and the targets take."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from gpatch.engine.diff.model import Patch
from gpatch.engine.diff.parser import read_patch
from gpatch.engine.graph import with_required
from gpatch.engine.selection import Catalog, CatalogEntry
from gpatch.engine.stack import Stack
from gpatch.errors import InputError, shell_line
from gpatch.series.model import Fix, Series
from gpatch.series.toml import has_conflict
from gpatch.target.files import read_limited
from gpatch.target.patch_set import UpstreamPackages
from gpatch.target.paths import unsafe_because


def load_patch(series: Series, release: str, fix: str) -> Patch | None:
    """A fix's patch for a release. None if the file is missing."""
    file = series.patch_path(release, fix)
    try:
        patch = read_patch(fix, read_limited(file), str(file))
    except FileNotFoundError:
        return None
    except InputError as error:
        if not has_conflict(read_limited(file)):
            raise
        raise InputError(
            error.cause,
            f"Run 'gpatch refresh -r {release}', which merges the two sides. If git no longer "
            f"lists the file as unmerged, first run 'git checkout --merge {shell_line(file)}', or "
            "keep one side of each conflict by hand.",
        ) from None
    check_paths(patch)
    return patch


def read_revision(series: Series, release: str, fix: str) -> str:
    file = series.patch_path(release, fix)
    return _revision(read_limited(file), str(file))


@lru_cache(maxsize=1024)  # proofs and gaps both ask about each patch
def _revision(text: bytes, origin: str) -> str:
    patch = read_patch("", text, origin)
    check_paths(patch)
    return patch.revision


def revision_of(series: Series, release: str, fix: str) -> str | None:
    """The revision of a fix's patch. None if the file is missing or broken."""
    try:
        return read_revision(series, release, fix)
    except (InputError, OSError):
        return None


def check_paths(patch: Patch) -> None:
    for change in patch.changes:
        for path in change.paths:
            if reason := unsafe_because(path):
                raise InputError(
                    f"{patch.origin}:{change.line}: the path '{path}' is refused: {reason}",
                    "Make the patch's paths start at the top of the upstream tree.",
                )


def load_stack(series: Series, release: str) -> Stack:
    """The patches that a release has. Which ones it lacks is for `gaps_of` to say."""
    names = (name for name, fix in series.fixes.items() if fix.has_patch_for(release))
    patches = (load_patch(series, release, name) for name in names)
    return stack_of(series, [patch for patch in patches if patch])


def stack_of(series: Series, patches: list[Patch]) -> Stack:
    """These patches as a stack. A fix with no patch passes its `requires` on to its dependents."""
    present = {patch.name for patch in patches}
    requires: dict[str, list[str]] = {}
    for name, fix in series.fixes.items():
        each = ([other] if other in present else requires[other] for other in fix.requires)
        requires[name] = list(dict.fromkeys(other for some in each for other in some))
    return Stack(patches, requires)


def releases_with(series: Series, fix: str, among: Iterable[str]) -> list[str]:
    """The releases, among these, that have the fix's patch file."""
    return [release for release in among if series.has_patch_file(release, fix)]


def missing_patch(series: Series, release: str, fix: str) -> InputError:
    hint = f"Make its edits in the work tree, then run 'gpatch refresh {fix} -r {release}'."
    if source := series.source_for(fix, release):
        hint = (
            f"Rebase it with 'gpatch rebase --from {source} --to {release}', write it "
            f"with 'gpatch refresh {fix} -r {release}', or say why it is `not_needed`."
        )
    file = series.patch_path(release, fix)
    return InputError(f"{file} is missing: {fix} has no patch for {release}", hint)


def catalog_of(series: Series, release: str) -> Catalog:
    entries = {}
    for name, fix in series.fixes.items():
        has_patch = series.has_patch_file(release, name)
        entries[name] = CatalogEntry(
            requires=list(fix.requires),
            recommends=list(fix.recommends),
            has_patch=has_patch,
            is_optional=fix.is_optional(release),
            not_needed=fix.not_needed.get(release),
            not_needed_if=list(fix.not_needed_if) if fix.not_needed_if else None,
            patched_in=release if has_patch else series.source_for(name, release),
        )
    profiles = {profile: list(names) for profile, names in series.profiles.items()}
    default = [name for name, fix in series.fixes.items() if not fix.is_optional(release)]
    return Catalog(release, entries, profiles, default)


def upstream_packages(series: Series) -> list[UpstreamPackages]:
    found = []
    for upstream in series.upstreams.values():
        project = upstream.location if upstream.kind == "pypi" else ""
        packages = upstream.packages or ((project or upstream.name).lower().replace("-", "_"),)
        found.append(UpstreamPackages(upstream.name, project, packages, upstream.subdir))
    return found


def with_requires(series: Series, fixes: Iterable[Fix]) -> list[Fix]:
    requires = {name: fix.requires for name, fix in series.fixes.items()}
    return [series.fixes[name] for name in with_required(requires, (fix.name for fix in fixes))]
