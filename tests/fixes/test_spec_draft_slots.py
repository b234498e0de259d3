"""Drafts, and the filler beside them, read and write the right places in the KV cache."""

from drafts import speculate
from gaudi_engine import Request, forked, letters, ngram, with_engine
from reference import expected


def test_requests_with_different_numbers_of_drafts_cross_block_boundaries():
    batch = [Request(letters(count), max_tokens=30) for count in (3, 13, 40)]
    right = expected(batch)
    # This one reads the third request's first blocks from the prefix cache.
    later = [Request(batch[2].prompt + "z", max_tokens=1, logprobs=1)]

    def job(engine):
        real, _ = forked(speculate, engine, batch)
        scripted, accepted = speculate(engine, batch, right)
        return real.answers, scripted.answers, accepted, engine.run_here(later).answers

    real, scripted, accepted, afterwards = with_engine(job, block_size=16, **ngram(3))
    assert real == scripted == right
    assert all(accepted[index] > 3 for index in range(3))
    assert afterwards == expected(later)
