"""Upstreams in git. A revision is fetched without its history wherever the server allows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gpatch.errors import shell_line
from gpatch.series.lock import Pin
from gpatch.series.model import Upstream
from gpatch.target.versions import is_release_branch
from gpatch.upstream import git
from gpatch.upstream.cache import CacheEntry
from gpatch.upstream.git_tree import init_bare, pack_tree
from gpatch.upstream.locations import local_path
from gpatch.upstream.snapshot import original
from gpatch.upstream.source import Source, in_version_order

COMMIT_ID = re.compile(r"[0-9a-f]{40}")
_SHORT_ID = re.compile(r"[0-9a-fA-F]{4,40}")
_NOT_IN_A_REF = re.compile(r"^$|^[-+/.]|[\x00-\x20\x7f-\x9f~^:?*\[\\]|\.\.|@\{")
_BRANCHES = ("refs/heads/", "refs/remotes/origin/")
_SEARCH_ORDER = ("", "refs/", "refs/tags/", *_BRANCHES, "refs/remotes/")
_EVERYTHING = [f"+refs/{kind}/*:refs/seen/{kind}/*" for kind in ("heads", "tags", "remotes")]

# A local clone may be another user's. Serving it runs nothing that it configures.
_LOCAL_SERVER = "git -c 'safe.directory=*' -c uploadpack.allowFilter=true upload-pack"


class GitSource(Source):
    """A git repository, at a URL or on this machine."""

    def __init__(self, upstream: Upstream, location: str, project_key: str) -> None:
        super().__init__(upstream, location)
        self.history = CacheEntry("histories", project_key, upstream.name)

    def check_revision(self, revision: str) -> None:
        if _NOT_IN_A_REF.search(revision):
            raise self.bad_revision(revision, "a tag, a branch or a commit id")

    def can_move(self, pin: Pin) -> bool:
        return not (_SHORT_ID.fullmatch(pin.revision) and pin.identity.startswith(pin.revision))

    def fetch(self, wanted: Pin, scratch: Path) -> Pin:
        init_bare(scratch)
        commit, ref = self._resolve(wanted, scratch)
        pin = Pin(wanted.revision, commit=commit)
        if not original(self.upstream, pin).is_valid() and not self.take_from_history(pin):
            self._try_fetch(scratch, "--depth=1", ref)
            if _has_commit(scratch, commit):
                self._cache_tree(pin, scratch)
            else:
                self._extend_history(wanted, commit, ref)
                self._cache_tree(pin, self.history.content)
        return pin

    def fetch_history(self, wanted: Pin, scratch: Path) -> Pin:
        """Like `fetch`, but it fills `history`."""
        init_bare(scratch)
        commit, ref = self._resolve(wanted, scratch)
        pin = Pin(wanted.revision, commit=commit)
        if not self.has_history(pin) or self.history_is_shallow():
            self._extend_history(wanted, commit, ref)
        return pin

    def has_history(self, pin: Pin) -> bool:
        return self.history.is_valid() and _has_commit(self.history.content, pin.identity)

    def history_is_shallow(self) -> bool:
        """Whether some of it came from a shallow clone, so that another source may add to it."""
        return (self.history.content / "shallow").exists()

    def take_from_history(self, pin: Pin) -> bool:
        found = self.has_history(pin)
        if found:
            self._cache_tree(pin, self.history.content)
        return found

    def versions(self, scratch: Path) -> list[str]:
        init_bare(scratch)
        refs = self._list_refs(scratch)
        tags = _names_under(refs, "refs/tags/")
        branches = [name for prefix in _BRANCHES for name in _names_under(refs, prefix)]
        return in_version_order([*tags, *filter(is_release_branch, branches)])

    def _resolve(self, wanted: Pin, scratch: Path) -> tuple[str, str]:
        """The commit, and the name to ask the server for it by."""
        if wanted.commit:
            return wanted.commit, wanted.commit
        refs = self._list_refs(scratch)
        for prefix in _SEARCH_ORDER:
            if (ref := prefix + wanted.revision) in refs:
                return refs[ref], ref
        if _SHORT_ID.fullmatch(wanted.revision) and (commit := self._expand(wanted, scratch)):
            return commit, commit
        known = ("refs/tags/", *_BRANCHES)
        raise self.missing_revision(
            wanted, [name for kind in known for name in _names_under(refs, kind)]
        )

    def _expand(self, short: Pin, scratch: Path) -> str | None:
        """A short id's commit. Servers cannot be asked for that, so their commits are searched."""
        commits = scratch / "commits"
        init_bare(commits)
        self._run_remote(commits, "fetch", "--update-shallow", "--filter=tree:0", names=_EVERYTHING)
        found = git.run(commits, "rev-parse", "-q", "--verify", f"{short.revision}^0", allow=(0, 1))
        return found.decode().strip() or None

    def _extend_history(self, wanted: Pin, commit: str, ref: str) -> None:
        with self.history.extending(init_bare) as repository:
            for stale in [*repository.rglob("*.lock")]:  # left by a git that was killed
                stale.unlink()
            depth = "--unshallow" if self.history_is_shallow() else "--update-shallow"
            self._try_fetch(repository, depth, ref)
            if not _has_commit(repository, commit):
                # Some servers serve only refs, and not any commit that is asked for.
                self._run_remote(
                    repository, "fetch", "--update-shallow", "--prune", names=_EVERYTHING
                )
            if not _has_commit(repository, commit):
                raise self.missing_revision(wanted)
            git.run(repository, "update-ref", f"refs/kept/{commit}", commit)

    def _cache_tree(self, pin: Pin, repository: Path) -> None:
        tree = f"{pin.commit}^{{tree}}"
        original(self.upstream, pin).ensure(
            lambda into: pack_tree(repository, tree, into, inflate=True)
        )

    def _list_refs(self, scratch: Path) -> dict[str, str]:
        """Each ref's commit. An annotated tag's commit is listed after the tag, and wins."""
        path = local_path(self.location)
        if path and path.is_file():  # a bundle does not list the commits of its tags
            self._run_remote(scratch, "fetch", names=["+refs/*:refs/*"])
            listing = git.run(scratch, "ls-remote", ".")
        else:
            listing = self._run_remote(scratch, "ls-remote")
        lines = listing.decode(errors="replace").split("\n")[:-1]
        if any(line.find("\t") > 40 for line in lines):
            raise self.unavailable("its commit ids are SHA-256, and gpatch supports only SHA-1")
        return {line.partition("\t")[2].removesuffix("^{}"): line[:40] for line in lines}

    def _try_fetch(self, repository: Path, option: str, ref: str) -> None:
        with suppress(git.GitFailure):
            git.run_remote(repository, *self._command("fetch", option), ref)

    def _run_remote(self, repository: Path, *args: str, names: Sequence[str] = ()) -> bytes:
        try:
            return git.run_remote(repository, *self._command(*args), *names)
        except git.GitFailure as error:
            path = local_path(self.location)
            if args[0] == "fetch" and path and _is_partial_clone(path):
                raise self.unavailable(
                    f"{path} is a partial clone, and lacks some of the files that are needed",
                    f"Complete it: git -C {shell_line(path)} fetch --refetch --no-filter",
                ) from error
            reason = error.stderr.split("\nfatal: Could not read from remote")[0]
            reason = reason.removeprefix("fatal: ").replace("\0", "").strip()
            raise self.unavailable(reason) from error

    def _command(self, name: str, *options: str) -> list[str]:
        command = [name, *options]
        if name == "fetch":
            command += ["--quiet", "--keep", "--no-tags", "--no-write-fetch-head"]
        path = local_path(self.location)
        if path and not path.exists():
            raise self.unavailable(f"{path} does not exist")
        if path and path.is_dir():  # git filters a fetch from a URL, but not from a path
            return [*command, f"--upload-pack={_LOCAL_SERVER}", "--", path.as_uri()]
        return [*command, "--", self.location]


def _is_partial_clone(path: Path) -> bool:
    keys = r"^remote\..*\.promisor$|^extensions\.partialclone$"
    return path.is_dir() and bool(git.run(path, "config", "--get-regexp", keys, allow=(0, 1, 128)))


def _names_under(refs: dict[str, str], prefix: str) -> list[str]:
    return [ref.removeprefix(prefix) for ref in refs if ref.startswith(prefix)]


def _has_commit(repository: Path, commit: str) -> bool:
    """Whether the repository has a commit with all its files."""
    try:
        listing = git.run(repository, "rev-list", "--objects", "--no-walk", commit, "--")
    except git.GitFailure:
        return False
    return listing.startswith(commit.encode())
