import pytest

from gpatch.engine.diff.parser import read_patch
from gpatch.errors import InputError


@pytest.mark.parametrize("verb", [b"copy", b"rename"])
@pytest.mark.parametrize("names", [(b"f", b'""'), (b'""', b"f"), (b"f", b"./")])
def test_a_copy_or_rename_with_an_empty_name(verb, names):
    text = b"diff --git a/f b/g\n%s from %s\n%s to %s\n" % (verb, names[0], verb, names[1])
    with pytest.raises(InputError, match=r"fix:1: .* a name is empty"):
        read_patch("fix", text)
