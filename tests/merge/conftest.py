from textwrap import dedent

import pytest

from gpatch.engine.diff.blob import Blob
from gpatch.merge.file import MergeOptions
from gpatch.merge.tree import merge_fix


def blob(content):
    if isinstance(content, str):
        content = dedent(content).removeprefix("\n").encode()
    return Blob(content) if isinstance(content, bytes) else content


def tree(files):
    return {path: blob(content) for path, content in files.items()}


class Port:
    """Merges a fix between trees that are given as text."""

    def trees(self, base, changed, onto, exact=None, **settings):
        exact = exact and tree(exact)
        options = MergeOptions(("B", "A", "fix"), **settings)
        return merge_fix(tree(base), tree(changed), tree(onto), options, exact=exact)

    def file(self, base, fixed, onto, path="m.py", **options):
        return self.trees({path: base}, {path: fixed}, {path: onto}, **options)

    def gives(self, base, fixed, onto, result, *rules, path="m.py"):
        merged = self.file(base, fixed, onto, path)
        assert merged.conflicts == []
        assert merged.files[path].data.decode("latin-1") == blob(result).data.decode("latin-1")
        assert {rule.name for rule in merged.rules} == set(rules)
        assert merged.method == ("resolved" if rules else "merged")
        return merged

    def refuses(self, base, fixed, onto, reason="both changed", path="m.py"):
        merged = self.file(base, fixed, onto, path)
        assert merged.method == "conflict", merged.files
        assert reason in merged.conflicts[0].reason
        assert b"<<<<<<< B" in merged.files[path].data
        return merged


@pytest.fixture
def port():
    return Port()
