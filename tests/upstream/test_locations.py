import pytest

from gpatch.errors import InputError, UsageError
from gpatch.upstream.locations import source_variable
from upstream.builders import store_for


def test_a_flag_outweighs_a_variable_which_outweighs_the_config(isolated, tmp_path, monkeypatch):
    def source(**flags):
        return store_for("git", "home", sources=flags).configured_source("lib")

    monkeypatch.chdir(tmp_path)
    assert source() is None
    (isolated / "config.toml").write_text('[sources]\nlib = "clones/lib"\n')
    assert source() == str(isolated / "clones/lib")
    monkeypatch.setenv("GPATCH_SOURCE_LIB", "here")
    assert source() == str(tmp_path / "here")
    assert source(lib="git@example.invalid:lib") == "git@example.invalid:lib"


def test_the_variables_name():
    assert source_variable("vllm-gaudi.x") == "GPATCH_SOURCE_VLLM_GAUDI_X"


@pytest.mark.parametrize("text", ["[sources", "sources = 1", "[sources]\nlib = 1"])
def test_a_broken_config_is_named(isolated, text):
    (isolated / "config.toml").write_text(text)
    with pytest.raises(InputError, match=r"config\.toml"):
        store_for("git", "home").configured_source("lib")


def test_a_source_must_name_an_upstream():
    with pytest.raises(UsageError, match="no upstream 'lob'"):
        store_for("git", "home", sources={"lob": "x"})
