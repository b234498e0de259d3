"""The upstream commits that a commit, a range or a pull request's ref stands for."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from gpatch.errors import UnavailableError, UsageError
from gpatch.exchange.message import Message, as_text
from gpatch.upstream import git
from gpatch.upstream.locations import without_credentials
from gpatch.upstream.store import Store

_STEPS = re.compile(r"(.*?)((?:[~^]\d*)*)", re.DOTALL)
_REQUEST = re.compile(r"(?:refs/)?(pull|merge-requests)/(\d+)/head")
_REQUEST_PAGES = {"pull": "pull", "merge-requests": "-/merge_requests"}


class UpstreamCommit(NamedTuple):
    id: str
    parent: str  # the first; empty for a root
    message: Message


def short(revision: str) -> str:
    return re.sub(r"\b([0-9a-f]{12})[0-9a-f]{28}\b", r"\1", revision)


def resolve(store: Store, upstream: str, *revisions: str) -> tuple[Path, list[str]]:
    """Like `Store.history`, for revisions that may end in git's ~N and ^N."""
    parts = [match.groups() for each in revisions if (match := _STEPS.fullmatch(each))]
    try:
        repository, starts = store.history(upstream, *(name for name, _ in parts))
    except UnavailableError as error:  # the last hint, on --at and targets, does not apply
        advice = "Check the revision, and where the repository is."
        raise UnavailableError(error.cause, *error.hints[:-1], advice) from None
    commits = []
    for start, (name, steps) in zip(starts, parts, strict=True):
        found = git.run(repository, "rev-parse", "-q", "--verify", start + steps, allow=(0, 1, 128))
        if not found:
            raise UsageError(f"{upstream} has no commit {name}{steps}", "Give the commit's id.")
        commits.append(found.decode().strip())
    return repository, commits


class Listed(NamedTuple):
    """What a revision stands for."""

    repository: Path
    commits: list[UpstreamCommit]  # oldest first, without merges
    merges: int = 0  # how many were left out
    net: UpstreamCommit | None = None  # of a pull request that has merges


def listed(store: Store, upstream: str, revision: str) -> Listed:
    is_request = _REQUEST.fullmatch(revision)
    old, dots, new = ("HEAD", "..", revision) if is_request else revision.partition("..")
    if not dots:
        repository, ids = resolve(store, upstream, revision)
        return Listed(repository, [read(repository, ids[0])])
    if not old or not new or new.startswith("."):
        raise UsageError(f"'{revision}' is not a range", "Write it as A..B, with both ends.")
    repository, (first, last) = resolve(store, upstream, old, new)
    rows = git.run(repository, "rev-list", "--parents", "--topo-order", last, f"^{first}")
    families = [row.split() for row in reversed(rows.decode().splitlines())]
    commits = [read(repository, own) for own, *parents in families if len(parents) < 2]
    if not commits and is_request:
        raise UsageError(
            f"{revision} adds no commit to the default branch, so it has been merged",
            "Pick the commit that merged it, or its commits as A..B.",
        )
    if not commits:
        raise UsageError(f"there is no commit to pick in {revision}", "Put the older end first.")
    merges = len(families) - len(commits)
    fork = is_request and merges and _merge_base(repository, first, last)
    return Listed(repository, commits, merges, net_change(repository, last, fork) if fork else None)


def net_change(repository: Path, commit: str, since: str) -> UpstreamCommit:
    """A branch as one commit on `since`, with the messages of its commits, as in a squash."""
    ids = git.run(repository, "rev-list", "--reverse", "--no-merges", commit, f"^{since}").split()
    first, *rest = (read(repository, each.decode()).message for each in ids)
    paragraphs = [first.body, *(text for each in rest for text in (each.subject, each.body))]
    return UpstreamCommit(commit, since, first._replace(body="\n\n".join(filter(None, paragraphs))))


def read(repository: Path, commit: str) -> UpstreamCommit:
    layout = "--format=%P%x00%s%x00%an <%ae>%x00%aD%x00%b"
    text = as_text(git.run(repository, "log", "-1", "--encoding=UTF-8", layout, commit, "--"))
    parents, subject, author, date, body = text.split("\0", 4)
    return UpstreamCommit(
        commit, parents.partition(" ")[0], Message(subject, author, date, body.strip())
    )


def require_parent(repository: Path, commit: UpstreamCommit) -> None:
    """At the edge of a shallow clone, a commit would seem to add every file."""
    if (
        not commit.parent
        and b"\nparent "
        in git.run(repository, "cat-file", "commit", commit.id).partition(b"\n\n")[0]
    ):
        raise UnavailableError(
            f"the repository is shallow, and lacks the parent of {commit.id[:12]}",
            "Run 'git fetch --unshallow' in it.",
        )


def is_ancestor(repository: Path, commit: str, of: str) -> bool:
    """False also if the repository lacks `of`."""
    return _merge_base(repository, commit, of) == commit


def _merge_base(repository: Path, one: str, other: str) -> str:
    return git.run(repository, "merge-base", one, other, allow=(0, 1, 128)).decode().strip()


def links(location: str, commit: str, revision: str) -> list[str]:
    """The commit's page and its pull request's, if the repository is on the web."""
    if not location.startswith(("https://", "http://")):
        return []
    url = urlsplit(without_credentials(location))
    home = f"{url.scheme}://{url.netloc}{url.path.rstrip('/').removesuffix('.git')}"
    request = _REQUEST.fullmatch(revision)
    pages = [f"{_REQUEST_PAGES[request[1]]}/{request[2]}"] if request else []
    return [f"{home}/{page}" for page in (f"commit/{commit}", *pages)]
