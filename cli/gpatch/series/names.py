"""Names for the fixes and releases that commands add to a series."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import count

from gpatch.errors import UsageError
from gpatch.series.load import NAME_RULE, is_name
from gpatch.series.model import Series

_LONGEST_NAME = 60
_DECORATION = re.compile(r"^(\s*\[[^\]]*\])+|(\s*\(#\d+\))+$")  # [Bugfix] ... (#12)


def release_name(revision: str) -> str:
    """`releases/v1.2` is the release v1.2, and a commit goes by its first digits."""
    name = revision[:12] if re.fullmatch(r"[0-9a-f]{40}", revision) else revision
    name = re.sub(r"[~!:]", "-", name.rpartition("/")[2])
    if not is_name(name) or revision.startswith("-") or not revision.isprintable():
        raise UsageError(
            f"'{revision}' cannot be a release", "Give a version, a tag, a branch or a commit."
        )
    return name


def require_free(what: str, name: str, taken: Iterable[str]) -> None:
    """Refuse a name that is invalid or taken. Case is ignored, as it is in a Mac's file names."""
    if not is_name(name):
        raise UsageError(f"'{name}' cannot be the name of a {what}", NAME_RULE)
    for other in taken:
        if other.lower() == name.lower():
            raise UsageError(f"the series has a {what} '{other}' already", "Choose another name.")


def taken_names(series: Series) -> set[str]:
    """The names of its fixes and of any stray patches, in lower case."""
    files = series.root.glob("patches/*/*.patch")
    return {name.lower() for name in (*series.fixes, *(file.stem for file in files))}


def title_of(subject: str) -> str:
    """The part of a commit's or a mail's subject that its fix is named after."""
    return (_DECORATION.sub("", subject) or subject).lower()


def fix_name(title: str, taken: set[str]) -> str:
    """A name for a fix with this title that is not in `taken`, which is in lower case."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", title) if not unicodedata.combining(c))
    words = re.findall(r"[A-Za-z0-9]+(?:[._+][A-Za-z0-9]+)*", plain.replace("'", ""))
    stem = "-".join(words) or "patch"
    if len(stem) > _LONGEST_NAME:
        stem = stem[: _LONGEST_NAME + 1].rsplit("-", 1)[0][:_LONGEST_NAME]
    return next(name for name in numbered(stem, "-") if name.lower() not in taken)


def numbered(stem: str, separator: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}{separator}{number}" for number in count(2))
