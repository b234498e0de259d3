"""disable_any_whitespace works with the default backend, and with each that it can choose."""

import pytest
import torch
from gaudi_engine import Request, with_engine
from tiny_model import VOCAB_SIZE
from vllm.config import StructuredOutputsConfig

SCHEMA = {
    "type": "object",
    "properties": {"a": {"const": 1}},
    "required": ["a"],
    "additionalProperties": False,
}


def written(**config):
    """The JSON of a model that has a strong liking for whitespace."""
    request = Request("json", grammar={"json": SCHEMA}, max_tokens=20)

    def job(engine):
        prefer_spaces(engine)
        return engine.run([request]).answers[0].text

    return with_engine(job, structured_outputs_config=config)


def prefer_spaces(engine):
    """Bias the model itself, since logit_bias needs another fix."""
    model = engine.core.model_executor.driver_worker.worker.model_runner.model
    compute_logits = model.compute_logits
    bias = 100 * (torch.arange(VOCAB_SIZE) == ord(" "))
    model.compute_logits = lambda *args: compute_logits(*args) + bias


@pytest.mark.parametrize(("backend", "text"), [("auto", '{"a": 1}'), ("outlines", '{"a":1}')])
def test_the_model_adds_no_whitespace(backend, text):
    assert written(backend=backend, disable_any_whitespace=True) == text


def test_outlines_still_allows_whitespace_by_default():
    assert written(backend="outlines") == '{ "a" : 1 }'


def test_the_backend_that_cannot_obey_still_refuses():
    with pytest.raises(ValueError, match="disable_any_whitespace"):
        StructuredOutputsConfig(backend="lm-format-enforcer", disable_any_whitespace=True)
