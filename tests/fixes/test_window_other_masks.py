"""A layer with a sliding window also keeps the mask that other layers get."""

import pytest
from families import GEMMA3, MISTRAL
from gaudi_engine import PLAIN_ATTENTION, Embed, Request, answers, letters
from reference import expected

WIDE = MISTRAL.having(sliding_window=1024)  # no request can outgrow it


@pytest.mark.parametrize("options", [{}, PLAIN_ATTENTION], ids=["fused", "plain"])
def test_chunks_that_end_inside_a_block(options):
    batch = [Request(letters(150), logprobs=1)]
    got = answers(batch, family=WIDE, max_num_batched_tokens=56, **options)
    assert got == expected(batch, WIDE)


def test_merged_prompts_stay_apart():
    batch = [Request(letters(length), max_tokens=1, logprobs=1) for length in (40, 9, 50)]
    got = answers(batch, family=GEMMA3, env={"VLLM_MERGED_PREFILL": "true"})
    assert got == expected(batch, GEMMA3)


def test_an_embedding_of_more_than_a_window_with_plain_attention():
    batch = [Embed(letters(90))]
    got = answers(batch, family=MISTRAL, runner="pooling", **PLAIN_ATTENTION)
    assert got == expected(batch, MISTRAL)
