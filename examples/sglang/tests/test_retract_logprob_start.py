"""A request that asks for no logprobs needs logits for its last token only, even when retracted."""

import pytest
from dp_sync import logprob_rows_announced
from engine import Engine


def logprob_rows(batch):
    """For each request, the tokens of this pass that get logits."""
    pairs = zip(batch.extend_lens, batch.extend_logprob_start_lens, strict=True)
    return [length - start for length, start in pairs]


def engine_with_retracted_request(**options):
    """Its one request has 10 prompt tokens and 6 outputs, and waits to be prefilled again."""
    engine = Engine(**options)
    req = engine.submit("retracted", 10)
    for _ in range(6):
        engine.step()
    engine.retract(req)
    return engine


def test_retracted_request_needs_one_row_at_most():
    batch = engine_with_retracted_request().step()

    assert batch.extend_lens == [16]
    assert logprob_rows(batch) in ([0], [1])


def test_retracted_request_needs_one_row_at_most_in_each_chunk():
    engine = engine_with_retracted_request(chunk_size=12)

    for length in (12, 4):
        batch = engine.step()
        assert batch.extend_lens == [length]
        assert logprob_rows(batch) in ([0], [1])


def test_neighbour_is_scored_against_its_own_tokens():
    engine = engine_with_retracted_request()
    scored = engine.submit("scored", 5, return_logprob=True, logprob_start_len=0)

    batch = engine.step()

    retracted_rows, scored_rows = logprob_rows(batch)
    assert retracted_rows <= 1
    assert scored_rows == 5
    targets = batch.extend_input_logprob_token_ids.tolist()
    assert targets[retracted_rows:] == [*scored.origin_input_ids[1:], 0]


@pytest.mark.parametrize(("return_logprob", "rows"), [(False, 1 + 1), (True, 1 + 5)])
def test_other_ranks_are_told_of_one_row_for_it(return_logprob, rows):
    engine = engine_with_retracted_request()
    engine.submit("neighbour", 5, return_logprob=return_logprob, logprob_start_len=0)

    assert logprob_rows_announced(engine.step()) == [rows]


def test_new_request_needs_one_row_at_most():
    engine = Engine()
    engine.submit("plain", 10)
    engine.submit("output logprobs", 10, return_logprob=True)

    assert set(logprob_rows(engine.step())) <= {0, 1}


def test_prefill_only_request_is_scored_from_the_start_it_names():
    engine = Engine()
    engine.submit("from 3", 10, max_new_tokens=0, return_logprob=True, logprob_start_len=3)
    engine.submit("next token", 10, max_new_tokens=0, return_logprob=True)

    assert logprob_rows(engine.step()) == [7, 0]
