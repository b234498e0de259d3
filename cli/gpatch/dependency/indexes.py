"""Where a project's installer gets one package from, and whether it builds it from source.

pip reads its own settings and the requirements files. Other installers' settings are read here.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from gpatch.dependency import pip
from gpatch.dependency.pip import Place
from gpatch.series.model import canonical_name, project_of
from gpatch.series.toml import loads_or_none

Table = dict[str, Any]
_MAIN_FILES = ("requirements.txt", "requirements.in")
_COMMITTED = re.compile(r"/patched/[^/]+/wheels/?$")  # the project's wheels are not upstream's


class InstallerSettings:
    """The settings for the package of a series. Outside a project there are only pip's."""

    def __init__(self, series_root: Path, *, offline: bool = False) -> None:
        project = project_of(series_root)
        self.directory = project or Path.cwd()  # relative paths start here
        self._root = series_root
        self._tools = read_toml(project / "pyproject.toml").get("tool", {}) if project else {}
        self._files = requirements_files(project) if project else []
        self._pipfile = read_toml(project / "Pipfile") if project else {}
        self._uv = _uv_tables(project, self._tools.get("uv", {})) if project else []
        self.is_offline = offline or any("true" in _words(t.get("offline")) for _, t in self._uv)

    def places(self) -> list[Place]:
        """Where to look for the package, in order. A later place is asked only if it is needed."""
        indexes = self._indexes()
        names = set(self._named_indexes())
        pinned = [self._place(each) for each in indexes if each.get("name") in names]
        return pinned or self._general_places()

    def last_resort(self) -> Place:
        """What the user has given pip, as for a login. Only a file with a known hash may use it."""
        own = self._reachable(Place(*self._pip["own"]["place"]))
        is_named = os.environ.get("PIP_INDEX_URL") or os.environ.get("PIP_EXTRA_INDEX_URL")
        return own if is_named else own._replace(indexes=[])

    def tags(self) -> list[str]:
        """The wheel tags that suit this Python, the best first."""
        return list(self._pip["tags"])

    def wants_source(self) -> bool:
        poetry = read_toml(self.directory / "poetry.toml").get("installer", {}).get("no-binary")
        names = _words(os.environ.get("POETRY_INSTALLER_NO_BINARY") or poetry)
        for _, table in self._uv:
            names += _words(table.get("no-binary")) + _words(table.get("no-binary-package"))
        # Starting pip is slow. Another installer shares with it only the options in these files.
        is_pip_installing = "PIP_BUILD_TRACKER" in os.environ
        if is_pip_installing or any(re.search(rb"(?m)^\W*-", f.read_bytes()) for f in self._files):
            for each in self._pip_readings():
                if not any(map(self._is_package, each["only_binary"])):
                    names += each["no_binary"]
        return any(name in (":all:", "true") or self._is_package(name) for name in names)

    def config_settings(self) -> Table:
        """Those on the package's own line of a requirements file, which pip gives to no build."""
        lines = (line for each in self._pip_readings() for line in each["requirements"])
        return {k: v for text, given in lines if self._is_package(text) for k, v in given.items()}

    def build_environment(self) -> dict[str, str]:
        """The variables with which pip finds what a source distribution's build requires."""
        places = self._general_places()
        indexes = list(dict.fromkeys(url for each in places for url in each.indexes))
        variables = {
            "PIP_INDEX_URL": indexes[:1],
            "PIP_EXTRA_INDEX_URL": indexes[1:],
            "PIP_FIND_LINKS": [url for each in places for url in each.links],
            "PIP_TRUSTED_HOST": [host for each in places for host in each.trusted_hosts],
            "PIP_NO_INDEX": [] if indexes else ["1"],
        }
        # pip ignores an empty variable, and would then take the setting from its files.
        values = {name: " ".join(each) or " " for name, each in variables.items()}
        del values["PIP_NO_INDEX" if indexes else "PIP_INDEX_URL"]
        return values

    @cached_property
    def _pip(self) -> Table:
        return pip.settings(self.directory, self._files, offline=self.is_offline)

    def _pip_readings(self) -> list[Table]:
        """pip's settings with each requirements file that may install the package, or with none."""
        return [
            reading
            for file, reading in zip(self._files, self._pip["files"], strict=True)
            if file in (self.directory / name for name in _MAIN_FILES)
            or any(self._is_package(text) for text, _ in reading["requirements"])
        ] or [self._pip["own"]]

    def _general_places(self) -> list[Place]:
        """For a package that the project ties to no index. pip's own settings stand for PyPI."""
        own = Place(*self._pip["own"]["place"])
        read = [
            Place(indexes, [url for url in links if not _COMMITTED.search(url)], hosts)
            for indexes, links, hosts in (each["place"] for each in self._pip_readings())
        ]
        indexes = self._indexes()
        places = [self._trusting(each) for each in read if each != own]
        used = [each for each in indexes if not each.get("explicit")]
        places += [self._place(each) for each in used if not each.get("supplemental")]
        has_file = self._pip_readings() != [self._pip["own"]]
        if own in read and (has_file or not any(each.get("default") for each in indexes)):
            places.append(self._reachable(own))
        return places + [self._place(each) for each in used if each.get("supplemental")]

    def _indexes(self) -> list[Table]:
        """Those of every installer but pip, each in the form of a [[tool.uv.index]] table."""
        found = [*self._poetry_sources(), *self._pdm_and_pipenv_sources(), *self._uv_indexes()]
        return [each for each in found if not _COMMITTED.search(each["url"])]

    def _uv_indexes(self) -> list[Table]:
        """The default index comes last."""
        found = [
            {**index, "url": _url(index.get("url", ""), start)}
            for start, table in self._uv
            for index in _indexes_in(table)
        ]
        if any(table.get("no-index") for _, table in self._uv):
            found = [each for each in found if each.get("format") == "flat"]
            found.append({"url": "", "default": True, "explicit": True})
        default = next((each for each in found if each.get("default")), None)
        for each in found:
            each["url"] = _with_login(each, "UV_INDEX")
            if each.get("default") and each is not default:
                each["explicit"] = True  # a stronger setting has replaced it
        return sorted(found, key=lambda each: each is default)

    def _poetry_sources(self) -> Iterator[Table]:
        """A primary source replaces PyPI, unless that is listed, with no URL."""
        sources = self._tools.get("poetry", {}).get("source", ())
        keeps_pypi = any("url" not in source for source in sources)
        for source in filter(lambda source: "url" in source, sources):
            priority = source.get("priority", "primary")
            yield {
                "name": source.get("name"),
                "url": _with_login(source, "POETRY_HTTP_BASIC"),
                "explicit": priority == "explicit",
                "supplemental": priority == "supplemental",
                "default": priority in ("primary", "default") and not keeps_pypi,
            }

    def _pdm_and_pipenv_sources(self) -> Iterator[Table]:
        for source in self._tools.get("pdm", {}).get("source", ()):
            url = source.get("url", "").removeprefix("file:///${PROJECT_ROOT}/")
            url = _url(os.path.expandvars(url), self.directory)
            is_flat, is_default = source.get("type") == "find_links", source.get("name") == "pypi"
            yield {**source, "url": url, "format": is_flat and "flat", "default": is_default}
        # Pipenv asks any index but its first only for the packages that name it.
        for number, source in enumerate(self._pipfile.get("source", ())):
            url = _url(os.path.expandvars(source.get("url", "")), self.directory)
            yield {**source, "url": url, "default": not number, "explicit": bool(number)}

    def _named_indexes(self) -> Iterator[str]:
        """Those that the project ties the package to, or did before it was wired."""
        poetry = self._tools.get("poetry", {})
        tables = [self._tools.get("uv", {}).get("sources", {}), poetry.get("dev-dependencies", {})]
        tables += [each for each in self._pipfile.values() if isinstance(each, dict)]
        for group in (poetry, *poetry.get("group", {}).values()):
            tables.append(group.get("dependencies", {}))
        entries = [entry for t in tables for name, entry in t.items() if self._is_package(name)]
        for source in self._tools.get("pdm", {}).get("source", ()):
            if any(fnmatch(self._root.name, each) for each in source.get("include_packages", ())):
                yield source.get("name")
        own = read_toml(self._root / "pyproject.toml").get("tool", {}).get("gpatch", {})
        for text in own.get("replaced", {}).values():
            entries += (loads_or_none(f"entry = {text}") or {}).values()
        for entry in entries:
            for each in entry if isinstance(entry, list) else [entry]:
                if isinstance(each, dict) and (name := each.get("index") or each.get("source")):
                    yield name

    def _place(self, index: Table) -> Place:
        urls = [index["url"]]
        is_flat = index.get("format") == "flat"
        return self._trusting(Place([], urls, []) if is_flat else Place(urls, [], []))

    def _trusting(self, place: Place) -> Place:
        """uv and Poetry accept an http:// index as it is, and pip must be told to."""
        urls = [url for url in (*place.indexes, *place.links) if url.startswith("http://")]
        urls += [url for _, table in self._uv for url in _words(table.get("allow-insecure-host"))]
        hosts = [(urlsplit(url).netloc or url).rpartition("@")[2] for url in urls]
        return self._reachable(place._replace(trusted_hosts=[*place.trusted_hosts, *hosts]))

    def _reachable(self, place: Place) -> Place:
        def kept(urls: Iterable[str]) -> list[str]:
            return [url for url in urls if url.startswith("file:") or not self.is_offline]

        return place._replace(indexes=kept(place.indexes), links=kept(place.links))

    def _is_package(self, requirement: str) -> bool:
        """Whether a name, a requirement or the path of a series is for this package."""
        name = re.sub(r"^.*\bpatched[/\\]|[^\w.-].*", "", requirement)
        return canonical_name(name) == self._root.name


def _uv_tables(project: Path, in_pyproject: Table) -> list[tuple[Path, Table]]:
    """uv's settings, the strongest first, each with the directory that its paths start from."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        files = [project / chosen]
    elif os.environ.get("UV_NO_CONFIG"):
        files = []
    else:
        user = os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or "~/.config"
        directories = (project, Path(os.path.expanduser(user), "uv"), Path("/etc/uv"))
        files = [directory / "uv.toml" for directory in directories]
    tables = [(project, in_pyproject), *((file.parent, read_toml(file)) for file in files)]
    tables += [(start, table.get("pip", {})) for start, table in tables]
    return [(project, _uv_variables()), *tables]


def _uv_variables() -> Table:
    """UV_INDEX_URL as `index-url`, and so on."""
    table: Table = {
        name.removeprefix("UV_").lower().replace("_", "-"): value
        for name, value in os.environ.items()
        if name.startswith("UV_") and value.lower() not in ("", "0", "false")
    }
    entries = [(each, False) for each in table.get("index", "").split()]
    entries += [(table["default-index"], True)] if "default-index" in table else []
    indexes = [
        {"name": found[1], "url": found[2], "default": is_default}
        for entry, is_default in entries
        if (found := re.fullmatch(r"(?:([\w.-]+)=)?(.+)", entry))
    ]
    return table | {
        "index": indexes,
        "extra-index-url": table.get("extra-index-url", "").split(),
        "find-links": list(filter(None, table.get("find-links", "").split(","))),
        "allow-insecure-host": table.get("insecure-host"),
    }


def _indexes_in(table: Table) -> Iterator[Table]:
    yield from ({"url": url, "format": "flat"} for url in table.get("find-links", ()))
    yield from table.get("index", ())
    yield from ({"url": url} for url in table.get("extra-index-url", ()))
    if url := table.get("index-url"):
        yield {"url": url, "default": True}


def _words(setting: Any) -> list[str]:
    """A setting that may be a list, text with separators, or a switch, which gives "true"."""
    if setting in (True, "1", "True", "yes", "on"):
        return ["true"]
    return list(setting) if isinstance(setting, list) else re.findall(r"[^,\s]+", setting or "")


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


def _with_login(index: Table, prefix: str) -> str:
    """uv and Poetry take an index's login from variables that are named after the index."""
    url: str = index["url"]
    stem = f"{prefix}_{re.sub(r'[^A-Z0-9]', '_', (index.get('name') or '').upper())}"
    parts = [os.environ.get(f"{stem}_{each}", "") for each in ("USERNAME", "PASSWORD")]
    if not any(parts) or not url.startswith("http") or "@" in urlsplit(url).netloc:
        return url
    return url.replace("://", f"://{':'.join(quote(part, safe='') for part in parts)}@", 1)


def read_toml(file: Path) -> Table:
    """A file that is missing or broken is left for its own tool to report."""
    if not os.path.isfile(file):
        return {}
    return loads_or_none(file.read_text("utf-8-sig", "replace")) or {}
