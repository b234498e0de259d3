"""A running server honours each request's options. Every check allows for bfloat16's rounding."""

import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, takewhile

import pytest

ROUNDING = 0.3  # two logprobs that are closer than this may count as a tie


@pytest.fixture(scope="module")
def greedy(server):
    return server.generate(ignore_eos=True)


@pytest.fixture(scope="module")
def letters(server):
    """The tokens of some single letters, which every vocabulary has."""
    return [server.tokenize(letter)[-1] for letter in "JKQUVWXZ"]


@pytest.fixture
def without_speculation(server):
    if server.accepted_drafts() is not None:
        pytest.skip("vLLM refuses logit_bias and min_p under speculative decoding")


def top_logprobs(choice):
    return [
        {int(name.removeprefix("token_id:")): value for name, value in position.items()}
        for position in choice["logprobs"]["top_logprobs"]
    ]


@pytest.mark.usefixtures("without_speculation")
def test_a_logit_bias_of_minus_100_removes_a_token(server, greedy):
    assert greedy[0] not in server.generate(logit_bias={greedy[0]: -100})


@pytest.mark.usefixtures("without_speculation")
def test_a_logit_bias_of_100_repeats_a_token(server, letters):
    assert server.generate(logit_bias={letters[0]: 100}, max_tokens=8) == [letters[0]] * 8


@pytest.mark.usefixtures("without_speculation")
def test_a_min_p_of_099_gives_the_greedy_text(server):
    def has_a_clear_winner(position):
        second, best = sorted(position.values())[-2:]
        return best - second > ROUNDING

    compared = 0
    for prompt in ("The capital of France is", "Once upon a time", "def main(", "1, 2, 3,"):
        choice = server.complete(prompt=prompt, logprobs=2)
        clear = len(list(takewhile(has_a_clear_winner, top_logprobs(choice))))
        for seed in range(3):
            tokens = server.generate(prompt=prompt, temperature=2, min_p=0.99, seed=seed)
            assert tokens[:clear] == choice["token_ids"][:clear]
        compared += clear
    assert compared, "every greedy text begins with a tie, so nothing was compared"


def test_min_tokens_holds_back_a_stop_token(server, greedy):
    tokens = server.generate(stop_token_ids=[greedy[0]], min_tokens=6)
    assert len(tokens) >= 6
    assert greedy[0] not in tokens[:6]


def test_a_frequency_penalty_counts_the_tokens_so_far(server):
    options = {"prompt": "a b " * 8, "max_tokens": 24, "ignore_eos": True}
    choice = server.complete(frequency_penalty=2, logprobs=5, **options)
    counts = Counter()
    for token, position in zip(choice["token_ids"], top_logprobs(choice), strict=True):
        scores = {each: logprob - 2 * counts[each] for each, logprob in position.items()}
        assert scores[token] > max(scores.values()) - ROUNDING
        counts[token] += 1


def test_a_bad_word_of_two_tokens_is_not_written(server, greedy):
    words = {pair: server.detokenize(pair) for pair in pairwise(greedy)}
    # vLLM bans a word with one space in front only if it has as many tokens without the space.
    usable = [
        pair
        for pair, word in words.items()
        if tuple(server.tokenize(word)) == pair and len(server.tokenize(word.lstrip())) == 2
    ]
    if not usable:
        pytest.skip("no two tokens of the greedy text can be written as a bad word")
    tokens = server.generate(bad_words=[words[usable[0]]], ignore_eos=True)
    assert usable[0] not in pairwise(tokens)


def test_prompt_logprobs_cover_the_prompt(server):
    choice = server.complete(prompt_logprobs=1, max_tokens=1)
    prompt, positions = choice["prompt_token_ids"], choice["prompt_logprobs"]
    for token, position in zip(prompt[1:], positions[1:], strict=True):
        assert position[str(token)]["logprob"] <= 0


@pytest.mark.parametrize("grammar", [False, True], ids=["plain", "beside-a-grammar"])
@pytest.mark.parametrize("option", ["allowed_token_ids", "logit_bias"])
def test_no_request_gets_the_options_of_another(request, server, letters, option, grammar):
    """Requests of different lengths come and go, and each may write only its own letter."""
    if option == "logit_bias":
        request.getfixturevalue("without_speculation")

    def ask(number):
        time.sleep(number % 4 * 0.05)
        if grammar and number % 4 == 0:
            text = server.complete(structured_outputs={"regex": "[a-f]{200}"}, max_tokens=30)[
                "text"
            ]
            return None if re.fullmatch("[a-f]+", text) else f"the grammar got {text!r}"
        own = letters[number % len(letters)]
        only_own = [own] if option == "allowed_token_ids" else {own: 100}
        tokens = server.generate(max_tokens=3 + number % 5 * 4, **{option: only_own})
        return None if set(tokens) == {own} else f"the request for {own} got {tokens}"

    with ThreadPoolExecutor(6) as pool:
        assert [fault for fault in pool.map(ask, range(24)) if fault] == []
