"""A server with speculative decoding writes what its model would write without it."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

ROUNDING = 0.5  # between the logprobs of a decode and of a prompt, in bfloat16
REPEATING = "one two three four five, "


@pytest.fixture(autouse=True)
def _needs_speculation(server):
    if server.accepted_drafts() is None:
        pytest.skip("the server's metrics show no speculative decoding")


def test_greedy_answers_in_a_crowd_are_the_models_own(server):
    """They have different numbers of drafts, and cross a boundary between blocks of 128 tokens."""
    text = server.tokenize(REPEATING * 30)

    def ask(length):
        return server.complete(prompt=text[:length], max_tokens=40, ignore_eos=True)

    before = server.accepted_drafts()
    with ThreadPoolExecutor(6) as pool:
        choices = [*pool.map(ask, (100, 110, 120, 30, 129, 1))]
    assert max(map(server.shortfall, choices)) < ROUNDING
    assert server.accepted_drafts() > before


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 0.8},
        {"presence_penalty": 1},
        {"logprobs": 1},
        {"structured_outputs": {"regex": "[a-f]{200}"}},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_request_that_gets_no_drafts_beside_one_that_does(server, options):
    with ThreadPoolExecutor(1) as pool:
        plain = pool.submit(server.complete, prompt=REPEATING * 3, max_tokens=60, ignore_eos=True)
        time.sleep(0.05)
        other = server.complete(prompt=REPEATING * 3, max_tokens=12, ignore_eos=True, **options)
    assert len(other["token_ids"]) == 12
    if "logprobs" in options:
        assert len(other["logprobs"]["token_logprobs"]) == 12
    assert server.shortfall(plain.result()) < ROUNDING
