"""Which indexes are asked for a package, in what order, and when its source is wanted."""

import pytest

from gpatch.dependency.indexes import InstallerSettings
from support.project import write

pytestmark = pytest.mark.slow  # each starts pip

A, B, OWN = (f"https://{name}.invalid/simple" for name in ("a", "b", "own"))
TWO_FOR_UV = f"""
[[tool.uv.index]]
name = "a"
url = "{A}"
explicit = true

[[tool.uv.index]]
name = "b"
url = "{B}"
"""
REPLACED = """[tool.gpatch.replaced]\n"tool.uv.sources" = '{ index = "a" }'\n"""


def poetry(*sources, more=""):
    return {"pyproject.toml": f"[tool.poetry]\nsource = [{', '.join(sources)}]\n{more}"}


@pytest.fixture
def settings(tmp_path, index, monkeypatch):
    """Nothing here is downloaded: the places are only listed."""

    def of(files, **variables):
        write(tmp_path, files)
        for name, value in {"PIP_INDEX_URL": OWN, **variables}.items():
            monkeypatch.setenv(name, value)
        return InstallerSettings(tmp_path / "patched/my-lib")

    return of


PLACES = {
    "none": ({}, {}, [[OWN]]),
    "uv's default": ({}, {"UV_DEFAULT_INDEX": A}, [[A]]),
    "uv's login": (
        {},
        {"UV_INDEX": f"my-own={A}", "UV_INDEX_MY_OWN_PASSWORD": "p@ss"},
        [[A.replace("//", "//:p%40ss@")], [OWN]],
    ),
    "a variable over a file": (
        {"config/uv/uv.toml": f'index-url = "{A}"'},
        {"UV_INDEX_URL": B},
        [[B]],
    ),
    "uv without an index": (
        {"uv.toml": 'no-index = true\nfind-links = ["my wheels"]'},
        {},
        [["ROOT/my%20wheels"]],
    ),
    "uv offline": ({}, {"UV_OFFLINE": "1", "UV_FIND_LINKS": "w"}, [["ROOT/w"], []]),
    "explicit for another": ({"pyproject.toml": TWO_FOR_UV}, {}, [[B], [OWN]]),
    "explicit for it": (
        {"pyproject.toml": TWO_FOR_UV + '[tool.uv.sources]\nMy_Lib = { index = "a" }'},
        {},
        [[A]],
    ),
    "explicit before the wiring": (
        {"pyproject.toml": TWO_FOR_UV, "patched/my-lib/pyproject.toml": REPLACED},
        {},
        [[A]],
    ),
    "Poetry's primary": (poetry(f'{{url = "{A}"}}'), {}, [[A]]),
    "Poetry with PyPI": (poetry(f'{{url = "{A}"}}', '{name = "PyPI"}'), {}, [[A], [OWN]]),
    "Poetry's supplemental": (poetry(f'{{url="{A}", priority="supplemental"}}'), {}, [[OWN], [A]]),
    "Poetry's source for it": (
        poetry(
            f'{{name = "a", url = "{A}", priority = "explicit"}}',
            more='group.dev.dependencies.my-lib = {version = "1", source = "a"}',
        ),
        {},
        [[A]],
    ),
    "PDM's source for it": (
        {"pyproject.toml": f'tool.pdm.source=[{{name="a",url="{A}",include_packages=["my-*"]}}]'},
        {},
        [[A]],
    ),
    "Pipenv's first": (
        {"Pipfile": f'source = [{{url = "{A}"}}, {{url = "{B}"}}]'},
        {},
        [[A]],
    ),
    "the project's own wheels": (
        {
            "pyproject.toml": 'tool.uv.find-links = ["patched/my-lib/wheels"]',
            "requirements.txt": "-f patched/other/wheels\nmy-lib\n",
        },
        {"UV_INDEX": A},
        [[A], [OWN]],
    ),
    "a file as Windows saves it": (
        {"requirements.txt": "\ufeff--extra-index-url=${B} # why\r\n# -i no\r\n-f wheels\r\n"},
        {"B": B},
        [[OWN, B, "ROOT/wheels"]],
    ),
    "an included file": (
        {"requirements.txt": "-r deps/base\n", "deps/base": f"-i \\\n  {A} -f w\nmy-lib\n"},
        {},
        [[A, "ROOT/w"]],
    ),
    "a file for other packages": (
        {"requirements.txt": "my-lib\n", "requirements-gpu.txt": f"-i {A}\nmy-lib-gpu\n"},
        {},
        [[OWN]],
    ),
    "a file that has the series": (
        {
            "requirements/prod.txt": f"-i {A}\n./patched/my-lib[more]\n",
            "apt-requirements.txt": "-y",
        },
        {},
        [[A]],
    ),
}


@pytest.mark.parametrize("case", PLACES)
def test_only_the_places_that_the_installer_uses_are_asked(settings, tmp_path, case):
    files, variables, expected = PLACES[case]
    places = settings(files, **variables).places()
    urls = [[*place.indexes, *place.links] for place in places]
    assert [[url.replace(tmp_path.as_uri(), "ROOT") for url in each] for each in urls] == expected


def test_an_index_that_uv_takes_without_a_certificate_is_trusted(settings):
    variables = {"UV_DEFAULT_INDEX": "http://a.invalid:81", "UV_INSECURE_HOST": "https://b.invalid"}
    [place] = settings({}, **variables).places()
    assert place.trusted_hosts == ["a.invalid:81", "b.invalid"]


def test_what_a_build_requires_comes_from_every_index_but_the_explicit_ones(settings):
    files = {"pyproject.toml": TWO_FOR_UV, "patched/my-lib/pyproject.toml": REPLACED}
    env = settings(files).build_environment()
    assert (env["PIP_INDEX_URL"], env["PIP_EXTRA_INDEX_URL"]) == (B, OWN)
    assert settings(files, UV_OFFLINE="true").build_environment()["PIP_NO_INDEX"] == "1"


@pytest.mark.parametrize(
    ("files", "variables", "expected"),
    [
        ({"requirements.txt": "--no-binary other,My_Lib\n"}, {}, True),
        ({"requirements.txt": "--no-binary other\n"}, {}, False),
        ({"requirements.txt": "--no-binary :all:\n--only-binary my-lib\n"}, {}, False),
        ({}, {"PIP_NO_BINARY": ":all:", "PIP_BUILD_TRACKER": "set by pip"}, True),
        ({"pyproject.toml": 'tool.uv.no-binary-package = ["my-lib"]'}, {}, True),
        ({"uv.toml": '[pip]\nno-binary = [":all:"]'}, {}, True),
        ({}, {"UV_NO_BINARY": "1"}, True),
        ({}, {"UV_NO_BINARY": "false", "UV_NO_BINARY_PACKAGE": "other another"}, False),
        ({"poetry.toml": 'installer.no-binary = ["my-lib"]'}, {}, True),
    ],
)
def test_no_binary(settings, files, variables, expected):
    assert settings(files, **variables).wants_source() == expected
