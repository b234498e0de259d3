"""The series that bench/speed.py times: real history, and synthetic ones at two sizes."""

from __future__ import annotations

import difflib
import re
from pathlib import Path
from typing import NamedTuple

from timing import run

from gpatch.engine.diff.blob import blob_hash, split_lines
from gpatch.series.find import find_series
from gpatch.series.patches import load_stack

LAST_COMMIT = "091bbadda10bee4fd3f6d0efc1844d2610dd2707"


class History(NamedTuple):
    """The last commits of a repository, as every tool takes them."""

    base: str
    stock: Path
    final: Path
    repository: Path  # `stock`, committed
    mails: list[Path]
    text_diffs: Path  # a quilt series; patch and quilt cannot apply git's binary patches
    binaries: list[str]
    series: Path
    mail_series: Path  # its patches are the mails as git wrote them, with messages and diffstats


def unpack(clone: Path, revision: str, directory: Path) -> Path:
    directory.mkdir(parents=True)
    run(["tar", "x"], directory, run(["git", "archive", revision], clone))
    return directory


def history(clone: Path, count: int, directory: Path, gpatch: Path) -> History:
    base = run(["git", "rev-parse", f"{LAST_COMMIT}~{count}"], clone).decode().strip()
    stock, repository = (unpack(clone, base, directory / name) for name in ("stock", "repository"))
    for step in (["init"], ["add", "-Af"], ["commit", "-m", "Stock"]):
        run(["git", *step], repository)
    # Without their messages, in which a quoted diff would lead the peers astray.
    span, texts = f"{base}..{LAST_COMMIT}", directory / "text"
    for options, into in ((["--binary"], directory / "mails"), (["--no-binary"], texts)):
        run(["git", "format-patch", *options, "--no-stat", "-o", into, span], clone)
        for mail in into.iterdir():
            head, _, rest = mail.read_bytes().partition(b"\n\n")
            mail.write_bytes(head + b"\n\n---\n" + rest[(b"\n" + rest).index(b"\ndiff --git ") :])
    binaries = set()
    for mail in sorted(texts.iterdir()):
        parts = re.split(rb"(?m)^(?=diff --git )", mail.read_bytes())
        dropped = [part for part in parts if b"\nBinary files " in part]
        binaries |= {part.split(b"\n")[0].rpartition(b"/")[2].decode() for part in dropped}
        mail.write_bytes(b"".join(part for part in parts if part not in dropped))
        if len(parts) == len(dropped) + 1:
            mail.unlink()
    names = sorted(mail.name for mail in texts.iterdir())
    (texts / "series").write_text("".join(f"{name}\n" for name in names))

    series = directory / "series"
    series.mkdir()
    run([gpatch, "import", directory / "mails", "--git", clone, "-r", base], series)
    final = unpack(clone, LAST_COMMIT, directory / "final")
    mails = sorted((directory / "mails").iterdir())
    mail_series = _with_whole_mails(series, clone, span)
    return History(
        base, stock, final, repository, mails, texts, sorted(binaries), series, mail_series
    )


def _with_whole_mails(series: Path, clone: Path, span: str) -> Path:
    copy, written = series.with_name("mail-series"), series.with_name("whole-mails")
    run(["cp", "-a", series, copy], series.parent)
    run(["git", "format-patch", "--binary", "-o", written, span], clone)
    loaded = find_series(str(copy))
    [release] = loaded.releases
    for fix, mail in zip(loaded.fixes, sorted(written.iterdir()), strict=True):
        mail.replace(loaded.patch_path(release, fix))
    return copy


def shifted(given: History, directory: Path) -> tuple[Path, Path, str]:
    """The stock tree with a blank line in each patched file, at the first place no hunk shows.

    Also gives what git makes of that tree, and how many files had such a place.
    """
    directory.mkdir()
    stock, final = directory / "stock", directory / "final"
    run(["cp", "-a", given.stock, stock], directory)
    series = find_series(str(given.series))
    stack = load_stack(series, *series.releases)
    histories = [t for t in stack.histories.all if not t.path_spans[0].opener and not t.is_binary]
    count = 0
    for history in histories:
        segments, file = stack.weave(history).segments, stock / history.path_spans[0].path
        if gaps := [index for index, each in enumerate(segments) if each.unseen]:
            at = sum(each.text.count(b"\n") for each in segments[: gaps[0]] if not each.adder)
            lines = split_lines(file.read_bytes())
            file.write_bytes(b"".join([*lines[:at], b"\n", *lines[at:]]))
            count += 1
    run(["cp", "-a", stock, final], directory)
    for patch in stack.patches:
        run(["git", "apply", patch.origin], final)
    return stock, final, f"{count} of {len(histories)}"


class Synthetic(NamedTuple):
    series: Path
    start: Path
    final: Path


def synthetic(
    directory: Path, fixes: int, files: int, lines: int, *, half: bool = False
) -> Synthetic:
    """Each fix changes one line. With `half`, the start has every second fix already."""
    made = Synthetic(directory / "series", directory / "start", directory / "final")
    patches = made.series / "patches" / "v1"
    for each in (patches, made.start, made.final):
        each.mkdir(parents=True)
    toml = '[upstream.u]\narchive = "../start"\n[release.v1]\nu = "1"\n'
    for number in range(files):
        name = f"file{number}.txt"
        now = [b"line %d of %d\n" % (line, number) for line in range(lines)]
        start, step = now.copy(), lines // (fixes // files + 1)
        for nth in range(fixes // files):
            at, before, fix = (nth + 1) * step, b"".join(now), f"fix-{number}-{nth}"
            old = now[at - 3 : at + 4]
            now[at] = b"fixed by %s\n" % fix.encode()
            if half and nth % 2:
                start[at] = now[at]
            body = [b" " + line for line in old]
            body[3:4] = b"-" + old[3], b"+" + now[at]
            hashes = f"{blob_hash(before)}..{blob_hash(b''.join(now))}"
            head = f"diff --git a/{name} b/{name}\nindex {hashes} 100644\n--- a/{name}\n"
            head += f"+++ b/{name}\n@@ -{at - 2},7 +{at - 2},7 @@\n"
            (patches / f"{fix}.patch").write_bytes(head.encode() + b"".join(body))
            toml += f'[[fix]]\nname = "{fix}"\n'
        (made.start / name).write_bytes(b"".join(start))
        (made.final / name).write_bytes(b"".join(now))
    (made.series / "series.toml").write_text(toml)
    return made


def forty_fixes(clone: Path, directory: Path, gpatch: Path) -> Synthetic:
    """Patches of about 3 KB to 40 real files. Each adds real code, which compresses as such."""
    made = Synthetic(directory / "series", directory / "start", directory / "final")
    for each in (made.start, made.final):
        unpack(clone, "v0.26.0", each)
    sources = sorted(made.final.glob("vllm_gaudi/**/*.py"), key=lambda file: -file.stat().st_size)
    donor, *files = sources[:41]
    code, diffs = donor.read_bytes(), directory / "diffs"
    diffs.mkdir()
    for number, file in enumerate(files):
        added = split_lines(code[2500 * number : 2500 * (number + 1)])[1:-1]
        old = split_lines(file.read_bytes())
        new = [*old[:3], *(b"# " + line for line in added), *old[3:]]
        file.write_bytes(b"".join(new))
        path = bytes(file.relative_to(made.final))
        diff = difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + path, b"b/" + path)
        (diffs / f"fix-{number}.patch").write_bytes(b"".join(diff))
    made.series.mkdir()
    run([gpatch, "import", diffs, "--git", clone, "-r", "v0.26.0"], made.series)
    return made
