"""What the HPU runner cannot honour is refused or named, and stops no running engine."""

import pytest
import torch
from families import GRANITE4
from gaudi_engine import Crash, Request, forked, ngram, with_engine
from reference import expected
from tiny_model import path
from vllm import EngineArgs, SamplingParams
from vllm.config import StructuredOutputsConfig
from vllm.exceptions import VLLMValidationError
from vllm_gaudi import platform


def configure(family=None, **options):
    """Check a configuration as the server does at start-up, and return the platform's warnings."""

    model = path(family)

    def check():
        warnings = []
        platform.logger.warning = lambda text, *values: warnings.append(text % values)
        EngineArgs(model, **options).create_engine_config()
        return "\n".join(warnings)

    return forked(check)


def test_prompt_embeds_are_refused_and_the_engine_goes_on():
    batch = [Request("tokens")]

    def job(engine):
        try:
            prompt = {"prompt_embeds": torch.zeros(4, 64)}
            engine.llm.llm_engine.add_request("embeds", prompt, SamplingParams())
        except VLLMValidationError as error:  # which the server answers with status 400
            return str(error), engine.run_here(batch).answers
        return "accepted", None

    message, afterwards = with_engine(job, enable_prompt_embeds=True)
    assert "prompt_embeds is not supported on HPU" in message
    assert afterwards == expected(batch)


@pytest.mark.parametrize(
    ("flag", "options"),
    [
        ("--logits-processors", {"logits_processors": ["some.module:Processor"]}),
        ("--speculative-config", {"family": GRANITE4, **ngram()}),
        ("--enable-lora", {"enable_lora": True, "runner": "pooling"}),
    ],
)
def test_the_server_does_not_start_and_names_the_flag(flag, options):
    with pytest.raises(Crash, match=f"not supported on HPU.*emove {flag}"):
        configure(**options)


def test_an_installed_logits_processor_is_named(tmp_path, monkeypatch):
    (metadata := tmp_path / "example-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: example\n")
    (metadata / "entry_points.txt").write_text("[vllm.logits_processors]\nonly_z = example:OnlyZ\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "the plugin only_z will never learn of a request" in configure()


@pytest.mark.parametrize("disabled", [True, False])
def test_disable_any_whitespace_warns_of_tool_calls(disabled):
    config = StructuredOutputsConfig(backend="xgrammar", disable_any_whitespace=disabled)
    assert ("a forced tool call" in configure(structured_outputs_config=config)) == disabled
