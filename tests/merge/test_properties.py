"""What holds for any three versions of a file."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gpatch.merge.guards.check import check
from gpatch.merge.result import Versions

PIECES = [
    "import os\n",
    "import re\nfrom m import a, b\n",
    "from m import (\n    b,\n    c,\n)\n",
    "\n",
    "# note\n",
    "x = [1, 2]\n",
    "x = [\n    1,\n    3,\n]\n",
    "y = os.sep\n",
    "def f(p):\n    p.one()\n    p.two()\n",
    "def f(p, q):\n    with p:\n        p.one()\n        p.two()\n",
    "def f(p):\n    p.one()\n    p.three()\n    p.two()\n",
    "@id\ndef g():\n    '''Text.\n\n    More.'''\n",
    "class K:\n    def f(p):\n        p.one()\n        p.two()\n",
    "class K:\n    z = 1\n\n    def g(p): ...\n",
    "if id:\n    import os\nelse:\n    x = 1\n",
    "try: w = 1\nexcept OSError: pass\n",
]
piece = st.sampled_from(PIECES)
edits = st.lists(
    st.tuples(st.integers(0, 6), st.integers(0, 1), st.lists(piece, max_size=2)), max_size=3
)


def edited(pieces, changes):
    pieces = list(pieces)
    for at, count, new in changes:
        pieces[at : at + count] = new
    return "".join(pieces).encode()


@settings(max_examples=300, suppress_health_check=list(HealthCheck))
@given(st.lists(piece, max_size=6, unique=True), edits, edits)
@pytest.mark.slow
def test_a_result_is_sound_or_marked(port, pieces, ours, theirs):
    base, fixed, onto = (edited(pieces, changes) for changes in ([], ours, theirs))
    merged = port.file(base, fixed, onto)
    result = merged.files["m.py"].data if merged.files else onto
    if merged.method == "conflict":
        assert not merged.files or b"<<<<<<< B" in result
        assert base != onto
    else:
        assert check("m.py", Versions(b"", fixed, onto, result), is_by_hand=True) == []
        assert result == fixed or base != onto
