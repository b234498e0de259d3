"""A request's bad words are banned in its own row, whichever rows are sampled."""

from itertools import permutations

import pytest
from gaudi_batch import BEST, SECOND, THIRD, Batch, ranked
from gaudi_engine import Request, answers
from reference import answer, expected


@pytest.fixture
def batch():
    batch = Batch()
    batch.add("free")
    batch.add("no-best", bad_words=[[BEST]])
    batch.add("no-top-two", bad_words=[[BEST], [SECOND]])
    return batch


def test_a_request_whose_index_is_past_the_selection(batch):
    assert batch.sample("no-top-two") == [THIRD]


def test_a_ban_stays_off_the_request_that_takes_its_row():
    batch = Batch()
    batch.add("no-best", bad_words=[[BEST]])
    batch.add("free")
    assert batch.sample("free") == [BEST]


@pytest.mark.parametrize("pad_to", [0, 4])
def test_every_selection(batch, pad_to):
    expected = {"free": BEST, "no-best": SECOND, "no-top-two": THIRD}
    for size in (1, 2, 3):
        for names in permutations(expected, size):
            assert batch.sample(*names, pad_to=pad_to) == [expected[name] for name in names]


def test_a_phrase_is_matched_against_its_own_request():
    batch = Batch()
    batch.add("mid-phrase", outputs=[9], bad_words=[[9, BEST]])
    batch.add("elsewhere", outputs=[8], bad_words=[[9, BEST]])
    batch.add("free", outputs=[9])
    assert batch.sample("free", "elsewhere", "mid-phrase") == [BEST, BEST, SECOND]


def test_bans_follow_swaps_and_condensing(batch):
    batch.swap("free", "no-top-two")
    assert batch.sample("no-best", "no-top-two", "free") == [SECOND, THIRD, BEST]
    batch.remove("no-top-two")
    assert batch.sample("no-best", "free") == [SECOND, BEST]


def test_a_speculative_step_whose_selection_is_longer_than_its_logits():
    batch = Batch(speculative=True)
    batch.add("no-best", bad_words=[[BEST]])
    batch.add("free")
    drafts = {"no-best": [SECOND, SECOND], "free": [BEST, BEST]}
    assert batch.verify(drafts, ranked(), pad_to=4) == [[SECOND] * 3, [BEST] * 3]


def test_on_the_engine_a_ban_arrives_beside_a_running_request():
    first_letter = answer(Request("second")).text[0]
    batch = [Request("first"), Request("second", at=3, bad_words=[first_letter])]
    assert answers(batch) == expected(batch)
