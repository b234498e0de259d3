"""Chunked input logprobs come back as one entry for each request, in the batch's order."""

import random

import pytest
from prefill import CHUNK_SIZE, CHUNK_SWITCH, VOCAB, Prefill, Prompt


@pytest.fixture
def chunked_prefill(monkeypatch):
    def run(prompts, chunk_size):
        for name in CHUNK_SWITCH:
            monkeypatch.setenv(name, "1")
        for name in CHUNK_SIZE:
            monkeypatch.setenv(name, str(chunk_size))
        return Prefill(prompts)

    return run


def test_unscored_request_just_past_a_chunk_gets_one_entry(chunked_prefill):
    prefill = chunked_prefill([Prompt(2048), Prompt(2, start=2), Prompt(2, start=1)], 2048)

    assert [len(rows) for rows in prefill.output.input_top_logprobs_val] == [2048, 0, 1]
    prefill.assert_equals_plain_log_softmax()


def test_chunk_of_unscored_requests_keeps_their_entries(chunked_prefill):
    prefill = chunked_prefill([Prompt(3, start=3), Prompt(3, start=3), Prompt(3)], 2)

    assert [len(rows) for rows in prefill.output.input_top_logprobs_val] == [0, 0, 3]
    prefill.assert_equals_plain_log_softmax()


def test_request_that_names_no_token_ids_keeps_its_entry(chunked_prefill):
    prefill = chunked_prefill([Prompt(5, token_ids=None), Prompt(2)], 2)

    prefill.assert_equals_plain_log_softmax()


def random_prompt(rng):
    length = rng.randint(1, 9)
    return Prompt(
        length,
        start=rng.choice([0, length, rng.randint(0, length)]),
        top_k=rng.randint(0, 3),
        token_ids=rng.choice([None, tuple(rng.sample(range(VOCAB), 2))]),
    )


@pytest.mark.parametrize("chunk_size", [1, 2, 3, 7])
def test_random_batches_equal_a_plain_log_softmax(chunked_prefill, chunk_size):
    rng = random.Random(chunk_size)
    for _ in range(10):
        # One prompt longer than a chunk, so that every batch has to be stitched.
        prompts = [Prompt(chunk_size + 1), *(random_prompt(rng) for _ in range(6))]
        rng.shuffle(prompts)

        chunked_prefill(prompts, chunk_size).assert_equals_plain_log_softmax()
