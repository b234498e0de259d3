"""Speculation is right on a server that asks for contiguous attention."""

from drafts import speculate
from gaudi_engine import CONTIGUOUS, Request, letters, ngram, with_engine
from reference import expected


def test_the_drafts_of_one_request_all_see_its_context():
    batch = [Request(letters(40), max_tokens=30)]
    right = expected(batch)
    outcome, accepted = with_engine(
        lambda engine: speculate(engine, batch, right), **ngram(), **CONTIGUOUS
    )
    assert outcome.answers == right
    assert accepted[0]


def test_it_stays_on_without_speculation():
    assert with_engine(lambda engine: engine.runner.use_contiguous_pa, **CONTIGUOUS)
