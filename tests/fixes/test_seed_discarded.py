"""A sample that is discarded does not advance the generator of a seeded request."""

from gaudi_engine import Request, answers, letters
from reference import expected


def test_a_prompt_in_three_chunks():
    batch = [Request(letters(300), temperature=2.0, seed=1)]
    assert answers(batch, max_num_batched_tokens=128) == expected(batch)


def test_a_reset_drops_the_token_in_flight():
    batch = [Request("seeded", temperature=2.0, seed=1, max_tokens=12)]
    assert answers(batch, reset_at=4, preempts=True) == expected(batch)
