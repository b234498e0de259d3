"""Upstreams in git. A revision is fetched without its history wherever the server allows."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from gpatch.series.lock import Pin
from gpatch.series.model import Upstream
from gpatch.upstream import git, packs
from gpatch.upstream.entry import Entry
from gpatch.upstream.locations import local_path
from gpatch.upstream.snapshot import original
from gpatch.upstream.source import Source

COMMIT_ID = re.compile(r"[0-9a-f]{40}")
_SHORT_ID = re.compile(r"[0-9a-fA-F]{4,40}")
_NOT_IN_A_REF = re.compile(r"^$|^[-+/.]|[\x00-\x20\x7f-\x9f~^:?*\[\\]|\.\.|@\{")
_BRANCHES = ("refs/heads/", "refs/remotes/origin/")
_SEARCH_ORDER = ("", "refs/", "refs/tags/", *_BRANCHES, "refs/remotes/")
_EVERYTHING = [f"+refs/{kind}/*:refs/seen/{kind}/*" for kind in ("heads", "tags", "remotes")]


class GitSource(Source):
    def __init__(self, upstream: Upstream, location: str, project_key: str) -> None:
        super().__init__(upstream, location)
        self.history = Entry("histories", project_key, upstream.name)

    def check_revision(self, revision: str) -> None:
        if _NOT_IN_A_REF.search(revision):
            raise self.bad_revision(revision, "a tag, a branch or a commit id")

    def can_move(self, revision: str) -> bool:
        return not COMMIT_ID.fullmatch(revision)

    def fetch(self, wanted: Pin, scratch: Path) -> Pin:
        packs.init_bare(scratch)
        commit, ref = self._resolve(wanted, scratch)
        pin = Pin(wanted.revision, commit=commit)
        if not original(self.upstream, pin).is_whole() and not self.take_from_history(pin):
            self._try_fetch(scratch, "--depth=1", ref)
            if _find_commit(scratch, commit):
                self._keep(pin, scratch)
            else:
                self._extend_history(wanted, commit, ref)
                self._keep(pin, self.history.content)
        return pin

    def fetch_history(self, wanted: Pin, scratch: Path) -> Pin:
        """Like `fetch`, but it fills `history`."""
        packs.init_bare(scratch)
        commit, ref = self._resolve(wanted, scratch)
        pin = Pin(wanted.revision, commit=commit)
        if not self.has_history(pin):
            self._extend_history(wanted, commit, ref)
        return pin

    def has_history(self, pin: Pin) -> bool:
        return self.history.is_whole() and bool(_find_commit(self.history.content, pin.identity))

    def take_from_history(self, pin: Pin) -> bool:
        found = self.has_history(pin)
        if found:
            self._keep(pin, self.history.content)
        return found

    def versions(self, scratch: Path) -> list[str]:
        from gpatch.upstream.versions import in_version_order, is_release_branch

        packs.init_bare(scratch)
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
        if _SHORT_ID.fullmatch(wanted.revision):
            commit = self._extend_history(wanted, wanted.revision)
            return commit, commit
        known = ("refs/tags/", *_BRANCHES)
        raise self.lacks(wanted, [name for kind in known for name in _names_under(refs, kind)])

    def _extend_history(self, wanted: Pin, commit: str, ref: str | None = None) -> str:
        """Fetch a commit with its ancestors, and return its full id."""
        with self.history.extending(packs.init_bare) as repository:
            for stale in [*repository.rglob("*.lock")]:  # left by a git that was killed
                stale.unlink()
            if ref:
                self._try_fetch(repository, "--update-shallow", ref)
            # Only a search finds a short id, or a commit on a server that serves refs alone.
            if not _find_commit(repository, commit):
                self._ask(repository, "fetch", "--update-shallow", "--prune", names=_EVERYTHING)
            found = _find_commit(repository, commit)
            if not found:
                raise self.lacks(wanted)
            git.run(repository, "update-ref", f"refs/kept/{found}", found)
        return found

    def _keep(self, pin: Pin, repository: Path) -> None:
        tree = f"{pin.commit}^{{tree}}"
        original(self.upstream, pin).ensure(lambda into: packs.pack_tree(repository, tree, into))

    def _list_refs(self, scratch: Path) -> dict[str, str]:
        """Each ref's commit. An annotated tag's commit is listed after the tag, and wins."""
        lines = self._ask(scratch, "ls-remote").decode(errors="replace").split("\n")[:-1]
        return {line.partition("\t")[2].removesuffix("^{}"): line[:40] for line in lines}

    def _try_fetch(self, repository: Path, option: str, ref: str) -> None:
        with suppress(git.GitFailure):
            git.run_remote(repository, *self._command("fetch", option), ref)

    def _ask(self, repository: Path, *args: str, names: list[str] | None = None) -> bytes:
        try:
            return git.run_remote(repository, *self._command(*args), *(names or ()))
        except git.GitFailure as error:
            reason = error.stderr.split("\nfatal: Could not read from remote")[0]
            raise self.out_of_reach(reason.removeprefix("fatal: ").strip()) from error

    def _command(self, name: str, *options: str) -> list[str]:
        command = [name, *options]
        if name == "fetch":
            command += ["--quiet", "--keep", "--no-tags", "--no-write-fetch-head"]
        if path := local_path(self.location):
            if not path.exists():
                raise self.out_of_reach(f"{path} does not exist")
            # The clone may be another user's. Serving it runs nothing that it configures.
            command.append("--upload-pack=git -c 'safe.directory=*' upload-pack")
        return [*command, "--", self.location]


def _names_under(refs: dict[str, str], prefix: str) -> list[str]:
    return [ref.removeprefix(prefix) for ref in refs if ref.startswith(prefix)]


def _find_commit(repository: Path, prefix: str) -> str | None:
    """The commit whose id starts so, if the repository has it with all its files."""
    try:
        listing = git.run(repository, "rev-list", "--objects", "--no-walk", f"{prefix}^0", "--")
    except git.GitFailure:
        return None
    commit = listing[:40].decode()
    return commit if commit.startswith(prefix.lower()) else None
