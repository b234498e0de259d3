"""The names that import, pick and refresh give to fixes."""

import pytest

from gpatch.series.names import fix_name, title_of


@pytest.mark.parametrize(
    ("subject", "name"),
    [
        ("[Bugfix][HPU] Don't drop rows (#12) (#13)", "dont-drop-rows"),
        ("[Bugfix]", "bugfix"),
        ("Añade v1.2", "anade-v1.2"),
        ("Taken", "taken-3"),
        ("☃", "patch"),
    ],
)
def test_a_fix_is_named_after_its_subject(subject, name):
    assert fix_name(title_of(subject), {"taken", "taken-2"}) == name
