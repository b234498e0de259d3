from textwrap import dedent

import pytest

from gpatch.engine.diff.blob import Blob
from gpatch.rebase.merge.tree import carry


def blob(content):
    if isinstance(content, str):
        content = dedent(content).removeprefix("\n").encode()
    return Blob(content) if isinstance(content, bytes) else content


def tree(files):
    return {path: blob(content) for path, content in files.items()}


class Port:
    """Carries a fix between trees that are given as text."""

    def trees(self, base, changed, onto, exact=None, **options):
        exact = exact and tree(exact)
        labels = ("B", "A", "fix")
        return carry(tree(base), tree(changed), tree(onto), exact=exact, labels=labels, **options)

    def file(self, base, fixed, onto, path="m.py", **options):
        return self.trees({path: base}, {path: fixed}, {path: onto}, **options)

    def gives(self, base, fixed, onto, result, *rules, path="m.py"):
        carried = self.file(base, fixed, onto, path)
        assert carried.conflicts == []
        assert carried.files[path].data.decode("latin-1") == blob(result).data.decode("latin-1")
        assert {rule.name for rule in carried.rules} == set(rules)
        assert carried.method == ("resolved" if rules else "merged")
        return carried

    def refuses(self, base, fixed, onto, reason="both changed", path="m.py"):
        carried = self.file(base, fixed, onto, path)
        assert carried.method == "conflict", carried.files
        assert reason in carried.conflicts[0].reason
        assert b"<<<<<<< B" in carried.files[path].data
        return carried


@pytest.fixture
def port():
    return Port()
