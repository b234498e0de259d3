"""Under async scheduling, a request that sat out a step decodes from its own last token."""

from gaudi_engine import Request, answers, letters
from reference import expected


def test_a_preempted_request_finds_all_but_its_last_token_in_the_cache():
    batch = [Request(letters(300)), Request(letters(256))]
    assert answers(batch, preempts=True, num_gpu_blocks_override=6) == expected(batch)


def test_it_also_does_when_the_token_in_flight_was_dropped():
    """Without async-preempted-token, v0.30.0 drops the eighth token, and must decode it again."""
    batch = [Request(letters(249), max_tokens=20), Request(letters(250), max_tokens=8)]
    assert answers(batch, preempts=True, num_gpu_blocks_override=6) == expected(batch)
