"""Gemma 2 caps its attention scores, in prompts and in decodes."""

import pytest
from families import GEMMA2
from gaudi_engine import Request, answers, letters
from reference import expected

# A low cap bites on small weights. The window is wide, since other fixes deal with that.
CAPPED = GEMMA2.having(attn_logit_softcapping=2.0, sliding_window=256)


@pytest.mark.parametrize(
    "env", [{}, {"VLLM_FP32_SOFTMAX": "true"}], ids=["default", "fp32-softmax"]
)
def test_a_prompt_in_two_chunks_and_its_decodes(env):
    batch = [Request(letters(90), logprobs=1, prompt_logprobs=0)]
    got = answers(batch, family=CAPPED, max_num_batched_tokens=56, env=env)
    assert got == expected(batch, CAPPED)
