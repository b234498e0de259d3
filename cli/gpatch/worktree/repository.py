"""The git plumbing under a work tree."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from gpatch.engine.diff.blob import MAX_FILE_BYTES, Blob
from gpatch.engine.diff.paths import quote
from gpatch.engine.state import Edits
from gpatch.errors import InputError
from gpatch.upstream import git
from gpatch.upstream.git_tree import read_object
from gpatch.worktree.large import LargeFiles
from gpatch.worktree.state import Base

TRAILER = "Gpatch-Fix"
_SCRATCH_REF = "refs/gpatch/scratch"
_REBASE_REF = "refs/gpatch/rebase"
OWN_REFS = ("refs/tags/upstream", _SCRATCH_REF, _REBASE_REF)
_AUTHOR = "gpatch <gpatch@localhost>"
_OWN_AUTHOR = re.compile(r"gpatch <gpatch(?:\+([\w.]+))?@localhost>")  # with the origin
_TRAILER_LINE = re.compile(rf"^{TRAILER}: *(\S+).*\n?", re.MULTILINE | re.IGNORECASE)
_SUBMODULE = 0o160000
_WORTH_COMPRESSING = 16 << 20  # bytes; below it, deflating is most of the time that a build takes
# These override upstream's own .gitattributes, and replace its .gitignore.
_ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding !diff !merge\n"
_CACHES = (
    "__pycache__/ *.pyc *.egg-info/ .gpatch/ .hypothesis/ .mypy_cache/ .pytest_cache/ "
    ".ruff_cache/ .venv/ .coverage .DS_Store"
)
_EXCLUDES = f"{_CACHES} .idea/ .vscode/ .*.sw[a-p] *~ *.orig *.rej"
_UNFINISHED = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")


class Commit(NamedTuple):
    """A commit's message and the files that it changes."""

    subject: str
    fix: str | None  # from its trailer
    edits: Edits
    author: str = ""  # empty if that is gpatch, though someone may have amended it
    body: str = ""  # without the trailer
    origin: str = ""  # what gpatch built it from; see origins.py


class Repository:
    """A git repository with its files checked out."""

    def __init__(self, directory: Path, base: Base | None = None) -> None:
        self.directory = directory
        self.large = LargeFiles(directory, base)
        self.git_directory = directory / ".git"

    def run(self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> str:
        return os.fsdecode(git.run(self.directory, *args, stdin=stdin, env=env)).rstrip("\n")

    def create(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        self.run("init", "--quiet")
        info = self.git_directory / "info"
        info.mkdir(exist_ok=True)
        (info / "attributes").write_text(_ATTRIBUTES)
        (info / "exclude").write_text(_EXCLUDES.replace(" ", "\n") + "\n")

    def copy_packs(self, other: Path) -> None:
        """Copy a bare repository's objects, so that nothing is lost when the cache is cleared."""
        for pack in sorted((other / "objects" / "pack").iterdir(), reverse=True):
            mine = self.git_directory / "objects" / "pack" / pack.name
            if not mine.exists():
                try:
                    os.link(pack, mine)
                except OSError:
                    Path(shutil.copy(pack, mine.with_name("incoming"))).replace(mine)

    def commit(self, parent: str | None, commits: list[Commit]) -> list[str]:
        """Write a chain of commits, and return their ids, which depend only on their contents."""
        stream = b"".join(_import_stream(parent, commits))
        compression = f"pack.compression={int(len(stream) > _WORTH_COMPRESSING)}"
        options = ("--quiet", "--force")
        return self.run("-c", compression, "fast-import", *options, stdin=stream).split()

    def commit_tree(self, tree: str, message: str, *parents: str) -> str:
        return self.run("commit-tree", tree, "-m", message, *(f"-p{each}" for each in parents))

    def write_tree(self, entries: Mapping[str, tuple[int, str]]) -> str:
        """A tree of objects that the repository has. `entries` gives each path's mode and id."""
        listing = "".join(f"{mode:o} {id_}\t{path}\0" for path, (mode, id_) in entries.items())
        with self._scratch_index() as env:
            self.run("read-tree", "--empty", env=env)
            self.run("update-index", "-z", "--index-info", stdin=os.fsencode(listing), env=env)
            return self.run("write-tree", env=env)

    def history(self, base: str, tip: str) -> list[Commit] | None:
        """The commits from `base` up to `tip`. None if `tip` does not descend from `base`."""
        fields = "%x01%P%x02%an <%ae>%x02%s%x02%b"
        options = ("--first-parent", "--reverse", "--raw", "--no-abbrev", "--no-renames", "-z")
        commits: list[Commit] = []
        records = iter(
            self.run("log", *options, f"--format={fields}", f"{base}..{tip}").split("\0")
        )
        for record in records:
            if record.startswith("\x01"):
                parents, author, subject, body = record[1:].split("\x02", 3)
                if not commits and parents.split()[:1] != [base]:
                    return None
                # After a squash, git's own trailers are those of the fix that was folded in.
                fix, body = _TRAILER_LINE.search(body), _TRAILER_LINE.sub("", body).strip()
                own = _OWN_AUTHOR.fullmatch(author)
                author, origin = ("", own[1] or "") if own else (author, "")
                commits.append(Commit(subject, fix[1] if fix else None, {}, author, body, origin))
            elif record.lstrip("\n").startswith(":"):
                _, mode, _, object_id, _ = record.split()
                path = next(records)
                if int(mode, 8) != _SUBMODULE:
                    commits[-1].edits[path] = self.blob(path, int(mode, 8), object_id)
        return commits

    def blob(self, path: str, mode: int, object_id: str) -> Blob | None:
        """None for the mode 0, which is git's for a missing file."""
        return Blob(read_object(self.directory.resolve(), object_id, path), mode) if mode else None

    def changes(self, old: str, new: str) -> dict[str, str]:
        """The paths that differ between two commits, each with git's letter, such as A or D."""
        if old == new:
            return {}
        fields = self._list("diff-tree", "-r", "--name-status", "--no-renames", old, new)
        return dict(zip(fields[1::2], fields[::2], strict=True))

    def snapshot(self, also: Sequence[str] = ()) -> str:
        """A commit of the files as they stand, or HEAD if they are the same. Nothing is staged.

        `also` are paths to include although they are excluded.
        """
        with self._scratch_index() as env:
            self._stage_everything(env)
            if also:
                self.run("add", "--force", "--", *also, env=env)
            return self._commit_index(env)

    def staged(self) -> str:
        """A commit of the index, or HEAD if that is the same. Unmerged paths are as in HEAD."""
        with self._scratch_index() as env:
            if unmerged := self.unmerged():
                self.run("reset", "--quiet", "HEAD", "--", *unmerged, env=env)
            return self._commit_index(env)

    def unmerged(self) -> list[str]:
        """The paths that are in conflict in the index."""
        entries = self._list("ls-files", "--unmerged")
        return list(dict.fromkeys(entry.partition("\t")[2] for entry in entries))

    def mark_unmerged(self, listing: str) -> None:
        """Put these stages in the index. They are as `git ls-files --unmerged -z` lists them."""
        if paths := "".join(entry.partition("\t")[2] + "\0" for entry in listing.split("\0")[:-1]):
            # A path's merged entry cannot stand beside its stages.
            self.run("update-index", "--force-remove", "-z", "--stdin", stdin=os.fsencode(paths))
            self.run("update-index", "-z", "--index-info", stdin=os.fsencode(listing))

    def untracked(self, env: dict[str, str] | None = None) -> list[str]:
        """The new files that are not excluded, and the large ones that were edited."""
        file = self.git_directory / "info" / "exclude"
        excludes = [f"--exclude-from={file}"] if file.exists() else []
        paths = self._list("ls-files", "--others", *excludes, env=env)
        files = [path for path in paths if not path.endswith("/")]  # not nested repositories
        return [path for path in files if path not in self.large.files] + self.large.edited()

    def has_excluded_files(self) -> bool:
        """Whether there are excluded files, which no snapshot has. Caches do not count."""
        caches = (f"--exclude={pattern}" for pattern in _CACHES.split())
        others = set(self._list("ls-files", "--others", *caches))
        return not others <= {*self.untracked(), *self.large.files}

    def update_files(self, old: str, new: str) -> None:
        """Write the files that differ between two commits, and leave all others as they are.

        It fails, before it writes anything, if one of those files is no longer as in `old`.
        """
        self.run("read-tree", "--reset", old)
        self.run("update-index", "-q", "--refresh")
        self.run("read-tree", "-m", "-u", old, new)

    def switch(self, commit: str, *, is_clean: bool) -> None:
        """Make the branch and the files those of a commit, whatever they were."""
        if not is_clean:
            self._stage_everything()
        self.run("reset", "--quiet", "--hard", commit)

    def keep_backup(self, commit: str) -> str:
        listed = self.run("for-each-ref", "--format=%(refname:lstrip=3)", "refs/gpatch/backup/")
        number = max((int(each) for each in listed.split() if each.isdigit()), default=0) + 1
        self.run("update-ref", f"refs/gpatch/backup/{number}", commit)
        return f"refs/gpatch/backup/{number}"

    def keep_for_rebase(self, commits: Sequence[str]) -> None:
        """Keep `git gc` from pruning the commits that a waiting rebase needs."""
        kept = self.commit_tree("HEAD^{tree}", "Kept for a rebase", *dict.fromkeys(commits))
        self.run("update-ref", _REBASE_REF, kept)

    def unfinished(self) -> list[Path]:
        """The files that show that a git command is in progress."""
        return [self.git_directory / n for n in _UNFINISHED if (self.git_directory / n).exists()]

    def _list(self, command: str, *args: str, env: dict[str, str] | None = None) -> list[str]:
        return self.run(command, "-z", *args, env=env).split("\0")[:-1]

    def _stage_everything(self, env: dict[str, str] | None = None) -> None:
        new = self.untracked(env)
        for path in (*new, *self._list("ls-files", "--modified", env=env)):
            self._require_within_limit(path)
        self.run("add", "--update", env=env)
        if new:
            listing = os.fsencode("\0".join(new) + "\0")
            self.run("update-index", "--add", "-z", "--stdin", stdin=listing, env=env)

    def _require_within_limit(self, path: str) -> None:
        file = self.directory / path
        if os.path.lexists(file) and file.lstat().st_size > MAX_FILE_BYTES:
            raise InputError(
                f"{file} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB",
                f"Move it out of the work tree, or list it in {self.git_directory}/info/exclude.",
            )

    @contextmanager
    def _scratch_index(self) -> Iterator[dict[str, str]]:
        """The environment for a copy of the index, which git may then change."""
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index"}
            if (self.git_directory / "index").exists():
                shutil.copy2(self.git_directory / "index", env["GIT_INDEX_FILE"])
            yield env

    def _commit_index(self, env: dict[str, str]) -> str:
        tree = self.run("write-tree", env=env)
        head, head_tree = self.run("rev-parse", "HEAD", "HEAD^{tree}").split()
        return head if tree == head_tree else self.commit_tree(tree, "Uncommitted edits", head)


def _import_stream(parent: str | None, commits: list[Commit]) -> Iterator[bytes]:
    # git stores a blob as a delta of the one before, so each file's versions go together.
    versions = [(path, n, blob) for n, c in enumerate(commits, 1) for path, blob in c.edits.items()]
    marks: dict[tuple[str, int], int] = {}
    for path, number, blob in sorted(versions, key=lambda each: each[:2], reverse=True):
        if blob:
            marks[path, number] = mark = len(commits) + len(marks) + 1
            yield from (b"blob\nmark :%d\ndata %d\n" % (mark, len(blob.data)), blob.data, b"\n")
    yield f"reset {_SCRATCH_REF}\n".encode() + (f"from {parent}\n".encode() if parent else b"")
    for mark, commit in enumerate(commits, 1):
        trailer = f"\n{TRAILER}: {commit.fix}\n" if commit.fix else ""
        message = f"{commit.subject}\n{trailer}".encode(errors="surrogateescape")
        yield f"commit {_SCRATCH_REF}\nmark :{mark}\n".encode()
        if commit.origin:
            yield f"author gpatch <gpatch+{commit.origin}@localhost> 946684800 +0000\n".encode()
        yield f"committer {_AUTHOR} 946684800 +0000\n".encode()
        yield b"data %d\n%s\n" % (len(message), message)
        for path, blob in sorted(commit.edits.items(), key=lambda edit: bool(edit[1])):
            if blob:
                yield b"M %o :%d %s\n" % (blob.git_mode, marks[path, mark], quote(path))
            else:
                yield b"D %s\n" % quote(path)
        yield b"\nget-mark :%d\n" % mark
