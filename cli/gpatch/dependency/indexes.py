"""The indexes that a project's installer uses, as environment variables for pip.

pip reads its own configuration. This adds what uv, Poetry and requirements files are told.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from gpatch.dependency.pip import install_settings
from gpatch.series.find import project_of
from gpatch.series.toml import loads_or_none

_DEFAULT, _EXTRA, _FLAT, _NONE = (
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "PIP_FIND_LINKS",
    "PIP_NO_INDEX",
)
_UV_VARIABLES = {
    "UV_DEFAULT_INDEX": _DEFAULT,
    "UV_INDEX_URL": _DEFAULT,
    "UV_INDEX": _EXTRA,
    "UV_EXTRA_INDEX_URL": _EXTRA,
    "UV_FIND_LINKS": _FLAT,
}
_OPTIONS = {
    "index-url": _DEFAULT,
    "extra-index-url": _EXTRA,
    "find-links": _FLAT,
    "no-index": _NONE,
}
_SHORT_OPTIONS = {"-i": "index-url", "-f": "find-links"}


class _Setting(NamedTuple):
    variable: str
    value: str


def pip_environment(series_root: Path) -> dict[str, str]:
    """The variables with which any command of pip takes packages from where an install would."""
    configured = install_settings()
    return configured | _merged(_project_settings(series_root), configured)


def project_environment(series_root: Path) -> dict[str, str]:
    """The same for `pip install`, which needs none unless the series' project names an index."""
    settings = _project_settings(series_root)
    return _merged(settings, install_settings()) if settings else {}


def _project_settings(series_root: Path) -> list[_Setting]:
    project = project_of(series_root)
    if not project:
        return []
    tools = read_toml(project / "pyproject.toml").get("tool", {})
    return [
        *_from_uv_variables(project),
        *_from_uv_files(project, tools.get("uv", {})),
        *_from_poetry(project, tools.get("poetry", {})),
        *_from_requirements(project),
    ]


def _merged(own: list[_Setting], configured: dict[str, str]) -> dict[str, str]:
    """A variable replaces pip's own setting, so it must repeat that."""
    settings = [*own, _Setting(_DEFAULT, os.environ.get(_DEFAULT, ""))]
    for name in (_EXTRA, _FLAT):
        settings += [_Setting(name, each) for each in configured.get(name, "").split()]
    values = {
        name: list(dict.fromkeys(value for key, value in settings if key == name and value))
        for name in _OPTIONS.values()
    }
    # pip has one default index. A hash decides which file is used, so the order does not matter.
    values[_EXTRA] += values[_DEFAULT][1:]
    del values[_DEFAULT][1:]
    # uv and Poetry accept an http:// index as it is, and pip must be told to.
    values["PIP_TRUSTED_HOST"] = [
        urlsplit(value).netloc.rpartition("@")[2] for _, value in own if value.startswith("http://")
    ] + configured.get("PIP_TRUSTED_HOST", "").split()
    return {name: " ".join(each) for name, each in values.items() if each}


def _from_uv_variables(project: Path) -> Iterator[_Setting]:
    for name, variable in _UV_VARIABLES.items():
        for entry in re.split(r"," if variable == _FLAT else r"\s", os.environ.get(name, "")):
            if found := re.fullmatch(r"(?:([\w.-]+)=)?(.+)", entry):
                url = _with_login(_url(found[2], project), "UV_INDEX", found[1])
                yield _Setting(variable, url)


def _from_uv_files(project: Path, in_pyproject: dict[str, Any]) -> Iterator[_Setting]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        files = [project / chosen]
    elif os.environ.get("UV_NO_CONFIG"):
        files = []
    else:
        user = os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or "~/.config"
        directories = (project, Path(os.path.expanduser(user), "uv"), Path("/etc/uv"))
        files = [directory / "uv.toml" for directory in directories]
    for start, table in [(project, in_pyproject), *((f.parent, read_toml(f)) for f in files)]:
        for index in table.get("index", ()):
            variable = _DEFAULT if index.get("default") else _EXTRA
            url = _with_login(_url(index.get("url", ""), start), "UV_INDEX", index.get("name"))
            yield _Setting(_FLAT if index.get("format") == "flat" else variable, url)
            if index.get("format") == "flat" and index.get("default"):
                yield _Setting(_DEFAULT, url)
        for options in (table, table.get("pip", {})):
            for option, variable in _OPTIONS.items():
                given = options.get(option) or []
                for value in given if isinstance(given, list) else [given]:
                    yield _Setting(variable, "1" if value is True else _url(value, start))


def _from_poetry(project: Path, table: dict[str, Any]) -> Iterator[_Setting]:
    sources = table.get("source", ())
    # A primary source replaces PyPI, unless PyPI is listed too, which is done with no URL.
    keeps_pypi = any("url" not in source for source in sources)
    for source in sources:
        if "url" in source:
            is_default = source.get("priority", "primary") in ("primary", "default")
            url = _with_login(_url(source["url"], project), "POETRY_HTTP_BASIC", source.get("name"))
            yield _Setting(_DEFAULT if is_default and not keeps_pypi else _EXTRA, url)


def _from_requirements(project: Path) -> Iterator[_Setting]:
    for file in requirements_files(project):
        for line in file.read_text("utf-8-sig", "replace").splitlines():
            if found := re.match(r"\s*(?:--([a-z-]+)|(-[if]))[\s=]*([^\s#]\S*)?", line):
                variable = _OPTIONS.get(found[1] or _SHORT_OPTIONS[found[2]])
                if variable == _NONE:
                    yield _Setting(variable, "1")
                elif variable and found[3]:
                    location = os.path.expandvars(found[3].strip("'\""))
                    yield _Setting(variable, _url(location, file.parent))


def requirements_files(project: Path) -> list[Path]:
    patterns = (
        "*requirements*.txt",
        "*requirements*.in",
        "requirements/*.txt",
        "requirements/*.in",
    )
    files = (file for pattern in patterns for file in sorted(project.glob(pattern)))
    return [file for file in files if file.is_file()]


def _url(location: str, start: Path) -> str:
    """A path becomes a URL, which has no spaces to split a variable at."""
    return location if "://" in location else (start / location).resolve().as_uri()


def _with_login(url: str, prefix: str, name: str | None) -> str:
    """uv and Poetry take an index's login from variables that are named after the index."""
    stem = f"{prefix}_{re.sub(r'[^A-Z0-9]', '_', (name or '').upper())}"
    parts = [os.environ.get(f"{stem}_{each}", "") for each in ("USERNAME", "PASSWORD")]
    if not any(parts) or not url.startswith("http") or "@" in urlsplit(url).netloc:
        return url
    return url.replace("://", f"://{':'.join(quote(part, safe='') for part in parts)}@", 1)


def read_toml(file: Path) -> dict[str, Any]:
    """A file that is missing or broken is left for its own tool to report."""
    if not os.path.isfile(file):
        return {}
    return loads_or_none(file.read_text("utf-8-sig", "replace")) or {}
