"""A prompt with one token to compute, which the scheduler pads with drafts, gets one new token."""

from gaudi_engine import Request, answers, letters, ngram
from reference import expected


def test_a_prompt_of_one_token_and_one_that_is_cached_but_for_its_last():
    running = Request(letters(40), max_tokens=30)
    batch = [running, Request("x", at=2), Request(running.prompt[:33], at=14)]
    assert answers(batch, block_size=16, **ngram(3)) == expected(batch)
