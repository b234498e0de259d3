"""Each request keeps its own allowed_token_ids when rows are swapped or condensed."""

import random

import pytest
from gaudi_batch import BEST, Batch
from gaudi_engine import Request, answers
from reference import expected
from tiny_model import tokens


@pytest.mark.parametrize("skip_copy", [False, True])
def test_two_restricted_requests(skip_copy):
    batch = Batch()
    batch.add("a", allowed_token_ids=[10])
    batch.add("b", allowed_token_ids=[20])
    batch.swap("a", "b")
    assert batch.sample("a", "b", skip_copy=skip_copy) == [10, 20]


@pytest.mark.parametrize("pair", [("restricted", "free"), ("free", "restricted")], ids="-".join)
def test_a_restriction_is_neither_lost_nor_spread(pair):
    batch = Batch()
    batch.add("restricted", allowed_token_ids=[10])
    batch.add("free")
    batch.swap(*pair)
    assert batch.sample("restricted", "free") == [10, BEST]


def test_random_swaps():
    rng = random.Random(0)
    only_token = {f"r{token}": token for token in range(10, 16)}
    batch = Batch()
    for name, token in only_token.items():
        batch.add(name, allowed_token_ids=[token])
    for _ in range(30):
        batch.swap(*rng.choices(list(only_token), k=2))
        assert batch.sample(*only_token) == list(only_token.values())


def test_a_row_vacated_by_condensing_keeps_no_restriction():
    batch = Batch()
    batch.add("finished")
    batch.add("restricted", allowed_token_ids=[10])
    batch.remove("finished")
    batch.add("free")
    assert batch.sample("restricted", "free") == [10, BEST]


def test_on_the_engine_a_prompt_takes_the_row_ahead_of_a_decode():
    batch = [
        Request("leaves", max_tokens=2),
        Request("stays", allowed_token_ids=tokens("abc")),
        Request("arrives", at=2, allowed_token_ids=tokens("xyz")),
    ]
    assert answers(batch, async_scheduling=False) == expected(batch)
