"""The server's logprobs_mode decides what the logprobs of tokens and of prompts are."""

import pytest
import torch
from gaudi_engine import Request, answers
from tiny_model import model, tokens

PROMPT = "mode"


@pytest.mark.parametrize("mode", ["raw_logits", "processed_logits", "processed_logprobs"])
def test_a_request_with_a_temperature_and_top_k(mode):
    options = {"temperature": 2.0, "top_k": 2, "seed": 1, "logprobs": 2, "prompt_logprobs": 0}
    [got] = answers([Request(PROMPT, max_tokens=1, **options)], logprobs_mode=mode)

    logits = model()(torch.tensor([tokens(PROMPT)])).logits[0]
    top = logits[-1].topk(2)
    values = top.values / 2.0 if mode.startswith("processed") else top.values
    if mode.endswith("logprobs"):
        values, logits = values.log_softmax(-1), logits.log_softmax(-1)
    sampled = dict(zip(top.indices.tolist(), values.tolist(), strict=True))
    prompt = [
        {token: logits[place, token].item()} for place, token in enumerate(tokens(PROMPT)[1:])
    ]
    assert got.logprobs + got.prompt_logprobs == [
        pytest.approx(position, abs=1e-3) for position in (sampled, *prompt)
    ]
