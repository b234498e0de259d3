"""A script that reads pip's settings, and lists and downloads files with them.

`pip download` will not do: it cannot name one file, and it runs an sdist's build code. pip has no
public API, so this takes only its options, its reader of requirements files, its wheel tags and
its HTTP session, in a process of its own. It reads one JSON request from standard input, and
prints one JSON response.
"""

from __future__ import annotations

import json
import os
import ssl
import sys
from contextlib import suppress
from copy import deepcopy
from html.parser import HTMLParser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urljoin, urlsplit
from urllib.request import url2pathname


class _Links(HTMLParser):
    def __init__(self, url: str, page: str) -> None:
        super().__init__()
        self._base = url
        self.found: list[tuple[str, bool]] = []  # a URL, and whether it is yanked
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        url = urljoin(self._base, attributes.get("href"))
        if tag == "base":
            self._base = url
        elif tag == "a":
            self.found.append((url, "data-yanked" in attributes))


def path_of(url: str) -> Path:
    """The path in a file: URL, which on Windows has a drive."""
    return Path(url2pathname(urlsplit(url).path))


def _as_url(place: str) -> str:
    is_url = "://" in place or place.startswith("file:")
    return place if is_url else Path(place).expanduser().resolve().as_uri()


def _links_at(session: Any, url: str) -> list[tuple[str, bool]]:
    if url.startswith("file:"):
        path = path_of(url)
        page = path / "index.html" if path.is_dir() else path
        if page.suffix in (".html", ".htm") and page.is_file():
            return _Links(page.as_uri(), page.read_text("utf-8", "replace")).found
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        return [(file.as_uri(), False) for file in files if file.is_file()]
    if urlsplit(url).path.endswith((".whl", ".tar.gz", ".zip")):
        return [(url, False)]
    response = session.get(url, headers={"Accept": "text/html"})
    if response.status_code == 404:
        return []
    response.raise_for_status()
    links = _Links(response.url, response.text).found
    return [link for link in links if link[0].startswith(("https:", "http:"))]  # no local files


def _indexes(options: Any) -> list[str]:
    return [] if options.no_index else [options.index_url, *options.extra_index_urls]


def _with_login(url: str, options: Any) -> str:
    """pip reuses an index's login for the files on its host, once it has seen the index."""
    parts = urlsplit(url)
    for place in map(urlsplit, [*_indexes(options), *options.find_links]):
        login, _, host = place.netloc.rpartition("@")
        if login and (place.scheme, host) == (parts.scheme, parts.netloc):
            return parts._replace(netloc=place.netloc).geturl()
    return url


def _list(session: Any, options: Any, project: str, index: str) -> dict[str, Any]:
    pages = [f"{each.rstrip('/')}/{project}/" for each in _indexes(options)]
    places = [*options.find_links, *pages]
    links = []
    failures: list[str] = []
    refusals: list[str] = []
    for url in map(_as_url, places):
        try:
            if not index and not session.is_secure_origin(url):
                raise OSError("it is neither HTTPS nor one of pip's trusted hosts")
            links += _links_at(session, url)
        except Exception as error:
            # Some indexes answer 403 for a name that they lack.
            is_refused = getattr(getattr(error, "response", None), "status_code", 0) == 403
            (refusals if is_refused else failures).append(f"{url}: {_root_cause(error)}")
    return {"links": links, "failures": failures, "refusals": refusals}


def _download(session: Any, url: str, path: str, limit: int) -> dict[str, Any]:
    # A server must not unzip a .tar.gz on the way, or its hash would change.
    response = session.get(url, headers={"Accept-Encoding": "identity"}, stream=True)
    if response.status_code in (404, 410):
        return {"missing": True}
    response.raise_for_status()
    size, too_large = (
        int(response.headers.get("Content-Length", 0)),
        f"larger than {limit >> 30} GiB",
    )
    if size > limit:
        raise ValueError(f"it is {too_large}")
    with open(path, "wb") as file:
        for chunk in response.raw.stream(1 << 20, decode_content=False):
            if file.tell() > limit:
                raise ValueError(f"it is {too_large}")
            try:
                file.write(chunk)
            except OSError as error:
                return {"errno": error.errno}
        if file.tell() < size:
            raise EOFError("the download was cut short")
    return {}


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(error) or type(error).__name__


def _read(command: Any, options: Any, file: str | None, offline: bool) -> dict[str, Any]:
    """pip's settings once it has read a requirements file, and the requirements in that."""
    from pip._internal.req.req_file import parse_requirements

    options = deepcopy(options)
    with command._build_session(options) as session:
        finder = command._build_package_finder(options, session)
        if offline:  # -r can name a URL
            session.adapters.clear()
        requirements = []
        with suppress(Exception):  # a broken file is for the installer to report
            for line in parse_requirements(file, session, finder, options) if file else ():
                given = (line.options or {}).get("config_settings", {})
                requirements.append((line.requirement, given))
        place = [list(map(_as_url, each)) for each in (finder.index_urls, finder.find_links)]
        return {
            "place": [*place, list(finder.trusted_hosts)],
            "no_binary": list(finder.format_control.no_binary),
            "only_binary": list(finder.format_control.only_binary),
            "requirements": requirements,
        }


def _settings(command: Any, options: Any, request: dict[str, Any]) -> dict[str, Any]:
    from pip._internal.utils.compatibility_tags import get_supported

    return {
        "own": _read(command, options, None, offline=True),
        "files": [_read(command, options, f, request["offline"]) for f in request["requirements"]],
        "tags": list(map(str, get_supported())),
    }


def _trust_the_system(session: Any, scratch: str) -> None:
    """Also accept the authorities that uv and newer pips do: the system's, or SSL_CERT_FILE."""
    from pip._vendor import certifi

    if session.verify is True and (system := ssl.get_default_verify_paths().cafile):
        session.verify = os.path.join(scratch, "authorities.pem")
        both = (Path(each).read_bytes() for each in (certifi.where(), system))
        Path(session.verify).write_bytes(b"\n".join(both))


def _respond(request: dict[str, Any]) -> dict[str, Any]:
    from pip._internal.commands import create_command  # only after main() has set sys.path

    os.chdir(request.get("directory", os.curdir))
    command: Any = create_command("install")  # so that pip.conf's [install] section counts
    options, _ = command.parse_args(["--no-cache-dir", "--no-input"])
    if "requirements" in request:
        return _settings(command, options, request)
    if index := request.get("index", ""):
        options.index_url, options.no_index = index, False
        options.extra_index_urls, options.find_links = [], []
    elif request.get("place"):
        indexes, options.find_links, trusted_hosts = request["place"]
        options.no_index |= not indexes
        options.index_url, *options.extra_index_urls = indexes or [options.index_url]
        options.trusted_hosts += trusted_hosts
    with command._build_session(options) as session, TemporaryDirectory() as scratch:
        _trust_the_system(session, scratch)
        if "project" in request:
            return _list(session, options, request["project"], index)
        url = _with_login(request["url"], options)
        return _download(session, url, request["path"], request["limit"])


def main() -> None:
    # The modules beside this file must not be taken for modules that pip imports.
    sys.path[:] = [each for each in sys.path if Path(each) != Path(__file__).resolve().parent]
    output = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever pip prints is not part of the response
    with output:
        try:
            json.dump(_respond(json.load(sys.stdin)), output)
        except Exception as error:
            json.dump({"failure": _root_cause(error)}, output)


if __name__ == "__main__":
    main()
