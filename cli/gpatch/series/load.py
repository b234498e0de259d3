"""Reading and checking series.toml."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path, PurePosixPath

from gpatch.errors import InputError, did_you_mean
from gpatch.series.model import (
    Condition,
    Fix,
    Release,
    Series,
    TestSettings,
    Upstream,
    UpstreamKind,
)
from gpatch.series.toml import Number, Table, has_conflict
from gpatch.target.paths import unsafe_because

MAX_FIXES = 10_000
UPSTREAM_KINDS: tuple[UpstreamKind, ...] = ("git", "pypi", "archive")
UPSTREAM_STATUSES = ("not-filed", "submitted", "merged", "rejected", "inappropriate")
FIX_KEYS = (
    "name",
    "summary",
    "affects",
    "notes",
    "links",
    "upstream_status",
    "test",
    "test_command",
    "requires",
    "after",
    "recommends",
    "optional",
    "releases",
    "not_for",
    "not_needed",
    "not_needed_if",
    "context",
    "file_name",
)
_UPSTREAM_KEYS = (*UPSTREAM_KINDS, "packages", "subdir", "sdist")
NAME_RULE = "Use up to 100 letters, digits and '._+-', starting with a letter or a digit."
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-"
_NO_TEST_SETTINGS = TestSettings(requirements=None, env={}, timeout=None, retries=0)


def is_name(name: str) -> bool:
    """Whether it is safe as a file's name and as a command's argument."""
    is_plain = not name.strip(_NAME_CHARACTERS) and ".." not in name
    return is_plain and name[:1].isalnum() and len(name) <= 100


class UnmergedSeries(InputError):
    """series.toml has git's conflict markers."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} has a merge conflict", "Run 'gpatch refresh' to merge its sides.")
        self.path = path


def parse_series(path: Path, data: bytes) -> Series:
    if has_conflict(data):
        raise UnmergedSeries(path)
    top = Table.parse(path, data, 'Versions and names need quotes, as in vllm = "0.26.0".')
    top.allow(("format", "name", "upstream", "release", "test", "profile", "fix"))
    name = top.text("name")
    if name is not None:
        _check_name(top, "name", name)
    upstreams = _upstreams(top)
    releases = _releases(top, upstreams)
    fixes = _fixes(top, releases)
    table = top.table("profile")
    profiles = {profile: _known(table, profile, fixes) for profile in table.values}
    return Series(path, name, upstreams, releases, profiles, fixes)


def _check_name(table: Table, key: str, name: str) -> None:
    if not is_name(name):
        raise table.error(key, f"'{name}' cannot be a name", NAME_RULE)


def _upstreams(top: Table) -> dict[str, Upstream]:
    tables = top.table("upstream").undotted(_UPSTREAM_KEYS)
    upstreams: dict[str, Upstream] = {}
    for name in tables.values:
        _check_name(tables, name, name)
        table = tables.table(name)
        table.allow(_UPSTREAM_KEYS)
        kinds = [kind for kind in UPSTREAM_KINDS if table.text(kind)]
        if len(kinds) != 1:
            raise table.error("", "needs exactly one of git, pypi and archive", "Keep one.")
        packages = tuple(package.removesuffix(".py") for package in table.texts("packages"))
        for package in packages:
            if not all(part.replace("-", "_").isidentifier() for part in package.split(".")):
                raise table.error("packages", f"'{package}' is no package", "Name it as imported.")
        if upstreams and not packages:
            raise table.error(
                "", "an additional upstream needs `packages`", "List what it supplies."
            )
        subdir = str(PurePosixPath(table.text("subdir") or "."))
        subdir = "" if subdir == "." else subdir
        if subdir and (reason := unsafe_because(subdir)):
            raise table.error("subdir", reason, "Name a directory inside the upstream.")
        if (sdist := table.flag("sdist")) and kinds != ["pypi"]:
            raise table.error("sdist", "only a project on PyPI has one", "Remove it.")
        location = table.text(kinds[0]) or ""
        upstreams[name] = Upstream(name, kinds[0], location, packages, subdir, sdist)
    if not upstreams:
        raise top.error(
            "", "the series has no upstream", "Add [upstream.NAME], or run gpatch init."
        )
    return upstreams


def _releases(top: Table, upstreams: dict[str, Upstream]) -> dict[str, Release]:
    test = _test_settings(top.table("test"), _NO_TEST_SETTINGS)
    tables = top.table("release").undotted((*upstreams, "test"))
    releases = {}
    for name in tables.values:
        _check_name(tables, name, name)
        table = tables.table(name)
        table.allow((*upstreams, "test"))
        revisions = {upstream: table.text(upstream) or "" for upstream in upstreams}
        for upstream, revision in revisions.items():
            if not revision:
                raise table.error("", f"no revision of {upstream}", f'Add {upstream} = "...".')
            if revision.startswith("-") or not revision.isprintable():
                raise table.error(upstream, "this cannot be a revision", "Correct it.")
        releases[name] = Release(name, revisions, _test_settings(table.table("test"), test))
    if not releases:
        raise top.error("", "the series has no release", 'Add [release."NAME"] with its revisions.')
    return releases


def _test_settings(table: Table, inherited: TestSettings) -> TestSettings:
    table.allow(("requirements", "env", "timeout", "retries"))
    timeout = table.values.get("timeout")
    if timeout is not None and (type(timeout) not in (int, Number) or not float(timeout) > 0):
        raise table.error("timeout", "expected a number of seconds", "Write it with no quotes.")
    env = table.table("env")
    return TestSettings(
        requirements=table.text("requirements") or inherited.requirements,
        env=inherited.env | {name: env.text(name) or "" for name in env.values},
        timeout=inherited.timeout if timeout is None else float(timeout),
        retries=table.number("retries", inherited.retries),
    )


def _fixes(top: Table, releases: dict[str, Release]) -> dict[str, Fix]:
    tables = top.tables("fix")
    if len(tables) > MAX_FIXES:
        raise top.error("fix", f"more than the limit of {MAX_FIXES} fixes", "Split the series.")
    named: dict[str, Table] = {}
    folded = set()  # a Mac's file names ignore case
    for table in tables:
        table.allow(FIX_KEYS)
        name = table.text("name")
        if name is None:
            raise table.error("", "a fix has no name", 'Add name = "...".')
        _check_name(table, "name", name)
        if name.lower() in folded:
            raise table.error("name", f"two fixes are named '{name}'", "Rename one.")
        named[name] = table
        folded.add(name.lower())
    fixes: dict[str, Fix] = {}
    for name, table in named.items():
        fixes[name] = _fix(name, table, named, releases)
        for key in ("requires", "after"):
            for other in table.texts(key):
                if other == name or other not in fixes:
                    raise _out_of_order(key, name, other, named)
    return fixes


def _fix(name: str, table: Table, named: dict[str, Table], releases: dict[str, Release]) -> Fix:
    status = table.text("upstream_status")
    if status is not None and status not in UPSTREAM_STATUSES:
        hint = did_you_mean(status, UPSTREAM_STATUSES)
        raise table.error("upstream_status", f"unknown status '{status}'", hint)
    command = table.texts("test_command")
    if command and table.texts("test"):
        raise table.error("test_command", "a fix has `test` or this, not both", "Keep one.")
    if isinstance(table.values.get("test_command"), str) and " " in command[0]:
        raise table.error("test_command", "expected a list", 'Write it as ["make", "check"].')
    reasons = table.table("not_needed").undotted()
    is_by_release = isinstance(table.values.get("optional"), list)
    return Fix(
        name=name,
        summary=table.text("summary") or "",
        affects=", ".join(table.texts("affects")),
        notes=table.text("notes"),
        links=table.texts("links"),
        upstream_status=status,
        test=table.texts("test"),
        test_command=command,
        requires=_known(table, "requires", named),
        after=_known(table, "after", named),
        recommends=_known(table, "recommends", named),
        optional=not is_by_release and table.flag("optional"),
        optional_in=_release_list(table, "optional", releases) if is_by_release else (),
        releases=_wanted_in(table, releases),
        not_needed={
            _release(table, "not_needed", release, releases): reasons.text(release) or ""
            for release in reasons.values
        },
        not_needed_if=_condition(table),
        context=table.number("context", 3),
        file_name=table.text("file_name") or "",
    )


def _wanted_in(fix: Table, releases: dict[str, Release]) -> tuple[str, ...] | None:
    excluded = _release_list(fix, "not_for", releases)
    if "releases" not in fix.values:
        return tuple(name for name in releases if name not in excluded) if excluded else None
    return tuple(name for name in _release_list(fix, "releases", releases) if name not in excluded)


def _condition(fix: Table) -> Condition | None:
    if "not_needed_if" not in fix.values:
        return None
    table = fix.table("not_needed_if")
    table.allow(("path", "contains"))
    path, contains = table.text("path"), table.text("contains")
    if not path or not contains:
        example = 'Write it as not_needed_if = { path = "pkg/a.py", contains = "def new_name(" }.'
        raise table.error("", "needs both `path` and `contains`", example)
    if reason := unsafe_because(path):
        raise table.error("path", reason, "Give the path as the fix's patch would.")
    return Condition(path, contains)


def _release_list(table: Table, key: str, releases: dict[str, Release]) -> tuple[str, ...]:
    return tuple(_release(table, key, name, releases) for name in table.texts(key))


def _release(table: Table, key: str, name: str, releases: dict[str, Release]) -> str:
    if name not in releases:
        raise table.error(key, f"unknown release '{name}'", did_you_mean(name, list(releases)))
    return name


def _known(table: Table, key: str, fixes: Collection[str]) -> tuple[str, ...]:
    names = table.texts(key)
    for name in names:
        if name not in fixes:
            raise table.error(key, f"unknown fix '{name}'", did_you_mean(name, list(fixes)))
    return names


def _out_of_order(key: str, name: str, other: str, named: dict[str, Table]) -> Exception:
    routes, seen = [[name, other]], set()
    while routes:
        route = routes.pop()
        if route[-1] == name:
            cause = f"these fixes form a cycle: {' -> '.join(route)}"
            return named[name].error(key, cause, "Remove one of those links.")
        if route[-1] in named and route[-1] not in seen:
            seen.add(route[-1])
            table = named[route[-1]]
            routes += [
                [*route, onward] for onward in table.texts("requires") + table.texts("after")
            ]
    return named[name].error(
        key,
        f"{name} must come after {other}, but is listed before it",
        f"Move the [[fix]] table of {other} above that of {name}.",
    )
