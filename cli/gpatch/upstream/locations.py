"""Where an upstream is fetched from: its own location, or a source that the user gives."""

from __future__ import annotations

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from platformdirs import user_config_path

from gpatch.errors import FileError
from gpatch.series.toml import Table
from gpatch.target.files import read_limited

_URL = re.compile(r"[^/]+:")  # with a scheme, or git's host:path
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")


def absolute(location: str, start: Path) -> str:
    """A URL as it is, or an absolute path."""
    if _URL.match(location):
        return location
    return os.path.normpath(start.absolute() / os.path.expanduser(location))


def local_path(location: str) -> Path | None:
    """The path of an absolute location, if it is on this machine."""
    if location.startswith("file:"):
        return Path(unquote(urlsplit(location).path))
    return Path(location) if location.startswith("/") else None


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("", text)


def source_variable(upstream: str) -> str:
    return "GPATCH_SOURCE_" + re.sub(r"[^A-Z0-9]", "_", upstream.upper())


def user_source(upstream: str) -> str | None:
    """The source that the environment names, or else the user's config.toml."""
    if location := os.environ.get(source_variable(upstream)):
        return absolute(location, Path())
    config = config_path()
    location = _read_sources(config).get(upstream)
    return absolute(location, config.parent) if location else None


def config_path() -> Path:
    if chosen := os.environ.get("GPATCH_CONFIG"):
        return Path(chosen).expanduser()
    return user_config_path("gpatch") / "config.toml"


def _read_sources(config: Path) -> dict[str, str]:
    if not os.path.exists(config):  # also in a container whose HOME is another user's
        return {}
    example = 'Write each source as NAME = "URL or path", under [sources].'
    try:
        data = read_limited(config)
    except OSError as error:
        raise FileError(
            f"cannot read {config}: {error.strerror}",
            "Make it readable, or name another file in GPATCH_CONFIG.",
        ) from error
    sources = Table.parse(config, data, example).table("sources")
    for name, location in sources.values.items():
        if not isinstance(location, str):
            raise sources.error(name, "expected a string", example)
    return sources.values
