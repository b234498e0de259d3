"""A server with LoRA gives each request the adapter that it names, and no other."""

from concurrent.futures import ThreadPoolExecutor

import pytest

ROUNDING = 0.5  # between the logprobs of a decode and of a prompt, in bfloat16
TEXT = "Pack my box with five dozen liquor jugs. "


@pytest.fixture(scope="module")
def adapters(server):
    names = [model["id"] for model in server.call("/v1/models")["data"] if model.get("parent")]
    if not names:
        pytest.skip("the server lists no LoRA adapter")
    return names


def test_an_adapter_changes_the_logprobs_of_a_prompt(server, adapters):
    def scores(model):
        choice = server.complete(model=model, prompt=TEXT, prompt_logprobs=0, max_tokens=1)
        return choice["prompt_logprobs"]

    assert scores(adapters[0]) != scores(server.model)


def test_answers_in_a_crowd_are_those_of_their_own_models(server, adapters):
    models = [server.model, *adapters[:2]] * 4

    def ask(number):
        prompt = TEXT * (1 + number % 5)
        return server.complete(model=models[number], prompt=prompt, max_tokens=20, ignore_eos=True)

    with ThreadPoolExecutor(6) as pool:
        choices = [*pool.map(ask, range(len(models)))]
    for model, choice in zip(models, choices, strict=True):
        assert server.shortfall(choice, model=model) < ROUNDING
