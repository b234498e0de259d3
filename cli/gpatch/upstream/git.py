"""Running git so that the user's settings change no result. Only this module uses GitPython."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gpatch.errors import FileError, UnavailableError

_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_TEMPLATE_DIR": "",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    # Git 3 changes both defaults. Pins are SHA-1 ids, and gpatch reads and writes refs as files.
    "GIT_DEFAULT_HASH": "sha1",
    "GIT_DEFAULT_REF_FORMAT": "files",
    "GIT_EDITOR": "true",
    "GIT_AUTHOR_NAME": "gpatch",
    "GIT_AUTHOR_EMAIL": "gpatch@localhost",
    "GIT_AUTHOR_DATE": "2000-01-01T00:00:00Z",
    "GIT_COMMITTER_NAME": "gpatch",
    "GIT_COMMITTER_EMAIL": "gpatch@localhost",
    "GIT_COMMITTER_DATE": "2000-01-01T00:00:00Z",
}
# These also override a repository's own config, which its user may have edited.
_SETTINGS = {
    "apply.whitespace": "nowarn",
    "color.ui": "false",
    "commit.gpgSign": "false",
    "core.attributesFile": os.devnull,
    "core.autocrlf": "false",
    "core.excludesFile": os.devnull,
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "diff.mnemonicPrefix": "false",
    "diff.noprefix": "false",
    "gc.auto": "0",
    "init.defaultBranch": "main",
    "log.showSignature": "false",
    "maintenance.auto": "false",
    "safe.bareRepository": "all",  # the cache's repositories are bare
    "tag.gpgSign": "false",
}
_INSTALLATION_VARIABLES = re.compile(r"GIT_EXEC_PATH")
_NETWORK_VARIABLES = re.compile(
    r"GIT_(EXEC_PATH|ASKPASS|TERMINAL_PROMPT|ALLOW_PROTOCOL|(SSH|SSL|PROXY|HTTP).*)"
)
_CONFIG_VARIABLES = re.compile(r"GIT_(EXEC_PATH|CONFIG_.*)")
_NETWORK_SETTINGS = re.compile(
    r"(credential|http|url|ssh)\..*|protocol\.(.*\.)?allow|core\.(sshcommand|gitproxy|askpass)"
)


class GitFailure(FileError):
    """git ended with a status that the caller did not allow."""

    def __init__(self, directory: Path, args: Sequence[str], status: int, stderr: bytes) -> None:
        self.status = status
        self.stderr = stderr.decode(errors="replace").strip()
        super().__init__(
            f"git {args[0]} failed in {directory}: {self.stderr or f'status {status}'}",
            "Fix the error that git reports, then rerun the command.",
        )


def run(
    directory: Path,
    *args: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    allow: Container[int] = (0,),
) -> bytes:
    """Run git and return its exact output. It never looks above `directory` for a repository."""
    with process(directory, *args, env=env) as git:
        return _finish(git, directory, args, stdin, allow)


def feed(directory: Path, chunks: Iterable[bytes], *args: str) -> None:
    """Run a git command that prints little, on input too large to hold in memory."""
    with process(directory, *args) as git:
        assert git.stdin
        with suppress(BrokenPipeError):  # git has failed, and says why below
            git.stdin.writelines(chunks)
        _finish(git, directory, args)


def run_remote(directory: Path, *args: str) -> bytes:
    """Like `run`, with the user's credentials, proxies, certificates and URL rewrites."""
    settings = [("http.lowSpeedLimit", "1"), ("http.lowSpeedTime", "120")]
    settings += _network_settings(directory)
    env = _fixed_environment(directory, settings)
    attended = os.isatty(0) and os.isatty(2)
    if not attended:
        env |= {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}
    # In a session of its own, ssh finds no terminal to wait on.
    with _spawned(directory, args, env, _NETWORK_VARIABLES, detach=not attended) as git:
        return _finish(git, directory, args)


@contextmanager
def process(
    directory: Path, *args: str, env: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """A running git with pipes on its three streams. It is ended on leaving the block."""
    with _spawned(
        directory, args, {**_fixed_environment(directory), **(env or {})}, _INSTALLATION_VARIABLES
    ) as git:
        yield git


def _finish(
    git: subprocess.Popen[bytes],
    directory: Path,
    args: Sequence[str],
    stdin: bytes = b"",
    allow: Container[int] = (0,),
) -> bytes:
    stdout, stderr = git.communicate(stdin)
    if git.returncode not in allow:
        raise GitFailure(directory, args, git.returncode, stderr)
    return stdout


def _fixed_environment(directory: Path, extra: Sequence[tuple[str, str]] = ()) -> dict[str, str]:
    top = directory.resolve()
    settings = [*_SETTINGS.items(), ("safe.directory", str(top)), *extra]
    env = {**_ENVIRONMENT, "GIT_CEILING_DIRECTORIES": str(top.parent)}
    env["GIT_CONFIG_COUNT"] = str(len(settings))
    for number, (key, value) in enumerate(settings):
        env[f"GIT_CONFIG_KEY_{number}"] = key
        env[f"GIT_CONFIG_VALUE_{number}"] = value
    return env


def _network_settings(directory: Path) -> list[tuple[str, str]]:
    args = ("config", "--list", "-z")
    with _spawned(directory, args, {}, _CONFIG_VARIABLES) as git:
        listing = os.fsdecode(_finish(git, directory, args))
    entries = (entry.partition("\n") for entry in listing.split("\0"))
    return [
        (key, value if has_value else "true")
        for key, has_value, value in entries
        if _NETWORK_SETTINGS.fullmatch(key)
    ]


@contextmanager
def _spawned(
    directory: Path,
    args: Sequence[str],
    env: Mapping[str, str],
    keep: re.Pattern[str],
    *,
    detach: bool = False,
) -> Iterator[subprocess.Popen[bytes]]:
    executable = shutil.which("git")
    if executable is None:
        raise _no_git("git is not on the PATH")
    # GitPython can add variables but not remove them, so env(1) does that.
    unwanted = [
        f"-u{name}"
        for name in os.environ
        if name.startswith("GIT_") and name not in env and not keep.fullmatch(name)
    ]
    unset = ["/usr/bin/env", *unwanted] if unwanted else []
    handle = _runner().execute(
        [*unset, executable, "-C", str(directory), *args],
        istream=subprocess.PIPE,
        as_process=True,
        env=env,
        start_new_session=detach,
    )
    with handle.proc as git:
        try:
            yield git
        finally:
            git.terminate()


def _runner() -> Any:
    try:
        from git.cmd import Git  # it is slow to import, and fails to if git does not start
    except ImportError as error:
        raise _no_git("git does not start") from error
    return Git()


def _no_git(cause: str) -> UnavailableError:
    return UnavailableError(
        cause, "Install git 2.32 or newer, or use --target or --installed, which need none."
    )
