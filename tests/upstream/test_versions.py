import pytest
from packaging.version import Version

from gpatch.upstream.source import version_of


@pytest.mark.parametrize(
    "revision, version",
    [
        ("releases/v0.30.0", "0.30.0"),
        ("0.5.6.post2", "0.5.6.post2"),
        ("v1.0rc1", "1.0rc1"),
        ("rel_2_0_30", "2.0.30"),
        ("8.3.x", "8.3"),
        ("my-lib-1.2", "1.2"),
        ("20240101", "20240101"),
    ],
)
def test_a_revision_names_a_version(revision, version):
    assert version_of(revision) == Version(version)


@pytest.mark.parametrize("revision", ["main", "fix-123", "pull/12/head", "1234b56", "1" * 40])
def test_others_name_none(revision):
    assert version_of(revision) is None
