"""What series.toml says, once it has been checked."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Literal, NamedTuple

from gpatch.errors import UsageError, did_you_mean
from gpatch.target.paths import in_packages
from gpatch.target.versions import order_key, version_in

UpstreamKind = Literal["git", "pypi", "archive"]
PATCHED = "patched"  # the directory of a Python project that has a series for each dependency


class Upstream(NamedTuple):
    """An [upstream.NAME] table: code that the series patches."""

    name: str
    kind: UpstreamKind
    location: str  # as written: a relative path starts at series.toml
    packages: tuple[str, ...] = ()
    subdir: str = ""
    sdist: bool = False  # a PyPI project's source distribution, even if it has a wheel


class TestSettings(NamedTuple):
    """A [test] table."""

    requirements: str | None  # relative to series.toml
    env: dict[str, str]
    timeout: float | None  # seconds
    retries: int


class Release(NamedTuple):
    """A [release.NAME] table: one revision of each upstream."""

    name: str
    revisions: dict[str, str]  # by upstream
    test: TestSettings  # the release's own settings over the series'


class Condition(NamedTuple):
    """A file, and text that shows that upstream has its own fix there."""

    path: str
    contains: str

    def to_json(self) -> dict[str, str]:
        return {"path": self.path, "contains": self.contains}


class Fix(NamedTuple):
    """A [[fix]] table."""

    name: str
    summary: str
    affects: str
    notes: str | None
    links: tuple[str, ...]
    upstream_status: str | None
    test: tuple[str, ...]
    test_command: tuple[str, ...]
    requires: tuple[str, ...]
    after: tuple[str, ...]
    recommends: tuple[str, ...]
    optional: bool  # in every release
    optional_in: tuple[str, ...]
    releases: tuple[str, ...] | None  # from `releases` and `not_for`; None stands for all
    not_needed: dict[str, str]
    not_needed_if: Condition | None
    context: int
    file_name: str  # of its patch in a quilt export; empty for the default

    @property
    def has_test(self) -> bool:
        return bool(self.test or self.test_command)

    def to_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "summary": self.summary,
            "affects": self.affects,
            "notes": self.notes,
            "links": self.links,
            "upstream_status": self.upstream_status,
            "test": self.test,
            "test_command": self.test_command,
            "requires": self.requires,
            "after": self.after,
            "recommends": self.recommends,
            "optional": self.optional,
            "optional_in": self.optional_in,
            "releases": self.releases,
            "not_needed": self.not_needed,
            "not_needed_if": self.not_needed_if.to_json() if self.not_needed_if else None,
            "context": self.context,
        }

    def has_patch_for(self, release: str) -> bool:
        listed = self.releases is None or release in self.releases
        return listed and release not in self.not_needed

    def is_optional(self, release: str) -> bool:
        return self.optional or release in self.optional_in

    def covers(self, release: str) -> bool:
        """Whether the release has a patch, or a reason to have none."""
        return release in self.not_needed or self.has_patch_for(release)


class Series(NamedTuple):
    """A whole series.toml."""

    path: Path  # series.toml
    name: str | None
    upstreams: dict[str, Upstream]
    releases: dict[str, Release]
    profiles: dict[str, tuple[str, ...]]
    fixes: dict[str, Fix]  # in the order of the series
    builtin: bool = False

    @property
    def root(self) -> Path:
        return self.path.parent

    @property
    def lock_path(self) -> Path:
        return self.root / "series.lock"

    @property
    def first_upstream(self) -> Upstream:
        return next(iter(self.upstreams.values()))

    @property
    def work_root(self) -> Path:
        return (Path.cwd() if self.builtin else self.root) / "work"

    def patch_directory(self, release: str) -> Path:
        return self.root.joinpath("patches", release)

    def patch_path(self, release: str, fix: str) -> Path:
        return self.root.joinpath("patches", release, f"{fix}.patch")

    def resolution_path(self, key: str) -> Path:
        return self.root.joinpath("resolutions", f"{key}.txt")

    def default_fixes(self, release: str) -> list[str]:
        """The fixes that are applied to a release unless others are named."""
        fixes = self.fixes.values()
        return [f.name for f in fixes if f.has_patch_for(release) and not f.is_optional(release)]

    def oldest_first(self) -> list[Release]:
        """The releases by version. One with none, such as `main`, is newer than all that do."""

        def rank(release: Release) -> tuple[object, ...]:
            revision = release.revisions[self.first_upstream.name]
            version = version_in(revision) or version_in(release.name)
            return (0, *order_key(version)) if version else (1,)

        return sorted(self.releases.values(), key=rank)

    def is_older(self, release: str, than: str) -> bool:
        names = [each.name for each in self.oldest_first()]
        return names.index(release) < names.index(than)

    def nearest_first(self, release: str) -> list[str]:
        """The other releases, as places to rebase fixes from: back from this one, then onward."""
        names = [each.name for each in self.oldest_first()]
        at = names.index(release)
        return [*reversed(names[:at]), *names[at + 1 :]]

    def has_patch_file(self, release: str, fix: str) -> bool:
        return self.fixes[fix].has_patch_for(release) and self.patch_path(release, fix).exists()

    def source_for(self, fix: str, release: str) -> str | None:
        """The nearest other release that has the fix's patch."""
        having = (each for each in self.nearest_first(release) if self.has_patch_file(each, fix))
        return next(having, None)

    def releases_but(self, release: str) -> list[str]:
        return [each for each in self.releases if each != release]

    def fix(self, name: str) -> Fix:
        if name not in self.fixes:
            raise UsageError(
                f"the series has no fix '{name}'", did_you_mean(name, list(self.fixes))
            )
        return self.fixes[name]

    def release(self, name: str) -> Release:
        """The release of this name, with or without its leading `v`, or of this revision."""
        for spelling in (name, f"v{name}", name.removeprefix("v")):
            if spelling in self.releases:
                return self.releases[spelling]
        first = self.first_upstream.name
        on_revision = [each for each in self.releases.values() if each.revisions[first] == name]
        if len(on_revision) == 1:
            return on_revision[0]
        raise UsageError(
            f"the series has no release '{name}'", did_you_mean(name, list(self.releases))
        )

    def upstream(self, name: str) -> Upstream:
        if name not in self.upstreams:
            raise UsageError(
                f"the series has no upstream '{name}'", did_you_mean(name, list(self.upstreams))
            )
        return self.upstreams[name]

    def upstream_of(self, path: str) -> Upstream:
        """The upstream that supplies this path of a release's tree."""
        first, *additional = self.upstreams.values()
        return next((each for each in additional if in_packages(path, each.packages)), first)

    def require_writable(self) -> None:
        if self.builtin:
            raise UsageError(
                "a builtin series is read-only",
                f"Copy {self.root} to a directory of your own, and run gpatch there.",
            )


def canonical_name(package: str) -> str:
    """As `packaging` has it, for the build backend, which cannot import that."""
    return re.sub(r"[-_.]+", "-", package).lower()


def project_of(series_root: Path) -> Path | None:
    """The Python project whose dependency a series patches, if it lies under patched/."""
    return series_root.parent.parent if series_root.parent.name == PATCHED else None
