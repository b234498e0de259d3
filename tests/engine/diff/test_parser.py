import pytest

from gpatch.engine.diff.parser import read_patch

ONE = b"diff --git a/one b/one\n--- a/one\n+++ b/one\n@@ -1,2 +1,2 @@\n-a\n+b\n \n"
RENAME = b"diff --git a/x b/y\nrename from x\nrename to y\n"


@pytest.mark.parametrize("diff", [ONE, RENAME])
@pytest.mark.parametrize(
    ("after", "trailer"),
    [
        (b"\nKeep until 2.0.\n", b"\nKeep until 2.0.\n"),
        (b"\n\n", b""),
        (b"-- \n2.43.0\n\n", b""),
        (b"-- \n2.43.0\n\nKeep.\n", b"\nKeep.\n"),
    ],
)
def test_the_text_after_the_last_diff_is_kept(diff, after, trailer):
    assert read_patch("fix", diff + after).with_changes([]).trailer == trailer
