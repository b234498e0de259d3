"""A prompt that continues cached context sees exactly its sliding window."""

import pytest
from families import GEMMA3
from gaudi_engine import PLAIN_ATTENTION, Request, answers, letters
from reference import expected

ENDS = [(0, "first"), (3, "second")]
TWO_ROWS = {"env": {"VLLM_PROMPT_BS_BUCKET_MIN": "2", "VLLM_PROMPT_BS_BUCKET_MAX": "2"}}


@pytest.mark.parametrize("options", [{}, PLAIN_ATTENTION], ids=["fused", "plain"])
def test_the_chunks_of_a_prompt(options):
    batch = [Request(letters(150), max_tokens=1, prompt_logprobs=0)]
    got = answers(batch, family=GEMMA3, max_num_batched_tokens=56, **options)
    assert got == expected(batch, GEMMA3)


def test_a_cache_hit_in_a_batch_with_an_empty_row():
    batch = [Request(letters(130) + end, at=at, max_tokens=1, logprobs=1) for at, end in ENDS]
    assert answers(batch, family=GEMMA3, **TWO_ROWS) == expected(batch, GEMMA3)
