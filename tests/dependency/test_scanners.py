"""What vulnerability scanners read: the SBOM in a patched wheel, and upstream's pins."""

import hashlib
import json
import zipfile

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from support.index import BUGGY

pytestmark = pytest.mark.slow


def test_the_sbom_is_valid_and_names_upstreams_file_and_each_fix(app, index):
    original = index.wheel("my-lib", "1!2.0+cpu", {"mine.py": BUGGY})
    app.fix("My_Lib==1!2.0+cpu", "mine.py", "--name", "cve", "-m", 'Say "fixed"')
    with (app.root / "patched/my-lib/series.toml").open("a") as file:
        file.write('links = ["https://example.invalid/an advisory"]\n')
    app.fix("my-lib", "mine.py", "--name", "more", edit=("fixed", "better"))
    [wheel] = app.run("wheel", "-o", "dist", "--json").json["wheels"]
    with zipfile.ZipFile(wheel) as archive:
        [name] = [name for name in archive.namelist() if ".dist-info/sboms/" in name]
        text = archive.read(name).decode()

    validator = JsonStrictValidator(SchemaVersion.V1_6)
    assert validator.validate_str(text) is None
    assert validator.validate_str(text.replace("unofficial", "not in the schema"))
    [component] = json.loads(text)["components"]
    assert component["purl"] == "pkg:pypi/my-lib@1%212.0%2Bcpu"
    [ancestor] = component["pedigree"]["ancestors"]
    digest = hashlib.sha256(original.read_bytes()).hexdigest()
    assert ancestor["hashes"] == [{"alg": "SHA-256", "content": digest}]
    first, second = (patch["resolves"][0] for patch in component["pedigree"]["patches"])
    assert (first["name"], first["description"], second["name"]) == ("cve", 'Say "fixed"', "more")
    assert first["references"] == ["https://example.invalid/an%20advisory"]


def test_the_upstream_pins_are_those_of_the_packages_that_are_patched_now(app, index):
    for name in ("other", "former"):
        index.wheel(name, "2.0", {f"{name}.py": BUGGY})
        app.fix(f"{name}==2.0", f"{name}.py")
    app.fix("lib", "lib/__init__.py")
    app.run("export", "--requirements", "upstream.txt")
    app.run("unpatch", "former")
    result = app.run("export", "--requirements", "upstream.txt", "--json")
    assert app.read("upstream.txt").splitlines()[1:] == ["lib==1.0", "other==2.0"]
    assert result.json["requirements"] == ["lib==1.0", "other==2.0"]
    app.run("--series", "patched/other", "export", "--requirements", "upstream.txt")
    assert app.read("upstream.txt").splitlines()[1:] == ["other==2.0"]

    own = app.read("requirements.txt")
    result = app.run("export", "--requirements", "requirements.txt", code=64)
    assert "did not write it" in result.err
    assert app.read("requirements.txt") == own


def test_a_git_upstream_has_no_pin(project):
    assert "no package from an index" in project.run("export", "--requirements", "x", code=64).err
