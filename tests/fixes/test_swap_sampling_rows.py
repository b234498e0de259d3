"""After a swap, a step that copies nothing still samples each request with its own settings."""

import pytest
from gaudi_batch import BEST, SECOND, Batch, ranked
from gaudi_engine import Request, answers, letters
from reference import answer

# Close enough to a tie that a random request seldom draws BEST, and a penalty dethrones it.
CLOSE = ranked(BEST, SECOND, step=0.1)


def swapped(first, second):
    """A batch that has sampled once, and then had its two rows swapped."""
    batch = Batch()
    batch.add("first", **first)
    batch.add("second", **second)
    batch.sample("first", "second", skip_copy=True)
    batch.swap("first", "second")
    return batch


@pytest.mark.parametrize(
    "narrow",
    [{"temperature": 0.0}, {"temperature": 1.0, "top_k": 1}, {"temperature": 1.0, "top_p": 0.01}],
    ids=["greedy", "top_k", "top_p"],
)
def test_a_request_with_one_choice_does_not_turn_random(narrow):
    batch = swapped(narrow, {"temperature": 1.0})
    steps = [batch.sample("first", "second", logits=CLOSE, skip_copy=True) for _ in range(20)]
    assert {first for first, _ in steps} == {BEST}
    assert len({second for _, second in steps}) > 1


@pytest.mark.parametrize("penalty", ["frequency_penalty", "presence_penalty", "repetition_penalty"])
def test_a_penalty_stays_with_its_request(penalty):
    batch = swapped({"outputs": [BEST], penalty: 2.0}, {"outputs": [BEST]})
    logits = ranked(BEST, SECOND, 0, step=0.1)
    assert batch.sample("first", "second", logits=logits, skip_copy=True) == [SECOND, BEST]


def test_the_repetition_penalty_reads_the_right_prompt():
    batch = swapped(
        {"prompt": [BEST], "repetition_penalty": 2.0}, {"prompt": [9], "repetition_penalty": 2.0}
    )
    logits = ranked(BEST, SECOND, 0, step=0.1)
    assert batch.sample("first", "second", logits=logits, skip_copy=True) == [SECOND, BEST]


def test_a_request_that_sat_out_the_step_of_the_swap():
    """A chunked prefill is not sampled until its last chunk, so no step copies its row."""
    batch = swapped({"temperature": 0.0}, {"temperature": 1.0})
    batch.sample("second", skip_copy=False)
    assert {batch.sample("first", logits=CLOSE, skip_copy=True)[0] for _ in range(20)} == {BEST}


def test_on_the_engine_a_short_prompt_overtakes_a_chunked_one():
    greedy = Request("short")
    batch = [Request(letters(200), temperature=2.0), greedy]
    got = answers(batch, async_scheduling=False, long_prefill_token_threshold=16)
    assert got[1] == answer(greedy)
