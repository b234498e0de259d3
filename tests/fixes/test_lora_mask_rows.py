"""Every token and every row of logits gets its own request's adapter."""

import pytest
from drafts import speculate
from gaudi_engine import LORA, Request, answers, letters, ngram, with_engine
from reference import expected
from tiny_model import LLAMA

FAMILY = LLAMA.having(vocab_size=320)  # which needs no padding
ENGINE = {"family": FAMILY, **LORA}
BATCHED = {"VLLM_PROMPT_BS_BUCKET_MAX": "4"}


def mixed(lengths, **options):
    """Adapters 3 and 4 change the logits too."""
    pairs = zip(lengths, (3, 0, 4), strict=True)
    return [Request(letters(length), adapter=adapter, **options) for length, adapter in pairs]


def test_chunks_and_prompt_logprobs():
    batch = mixed((150, 9, 20), logprobs=1, prompt_logprobs=1)
    chunks = {"async_scheduling": False, "max_num_batched_tokens": 128}
    assert answers(batch, **chunks, **ENGINE) == expected(batch, FAMILY)


@pytest.mark.parametrize("merged", ["false", "true"], ids=["batched", "merged"])
def test_three_prompts_in_one_pass(merged):
    batch = mixed((9, 20, 31), logprobs=1)
    env = BATCHED | {"VLLM_MERGED_PREFILL": merged}
    assert answers(batch, env=env, **ENGINE) == expected(batch, FAMILY)


def test_speculation():
    batch = mixed((9, 20, 31), max_tokens=16)
    right = expected(batch, FAMILY)
    outcome, accepted = with_engine(
        lambda engine: speculate(engine, batch, right), **ngram(1), **ENGINE
    )
    assert outcome.answers == right
    assert accepted.total()
