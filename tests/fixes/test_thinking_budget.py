"""A request's thinking ends when its budget is spent, and it goes on from there."""

import pytest
from gaudi_engine import Request, answers, letters
from reference import answer
from vllm.config import ReasoningConfig

LENGTH = 14


def greedy(prompt, count):
    return answer(Request(prompt, max_tokens=count)).text if count else ""


def thinks_for(prompt, count, end):
    """The text of a model that writes that many tokens, and is then made to end its thought."""
    thought = greedy(prompt, count) + end
    return thought + greedy(prompt + thought, LENGTH - len(thought))


def texts(prompts_and_budgets, start, end, **options):
    batch = [
        Request(prompt, thinking_token_budget=budget, max_tokens=LENGTH)
        for prompt, budget in prompts_and_budgets
    ]
    config = ReasoningConfig(reasoning_start_str=start, reasoning_end_str=end)
    return [each.text for each in answers(batch, reasoning_config=config, **options)]


@pytest.mark.parametrize("async_scheduling", [False, True], ids=["sync", "async"])
def test_a_thought_that_the_prompt_begins(async_scheduling):
    chunked = letters(150) + "<("
    cases = {
        ("think<(", 3): thinks_for("think<(", 3, ")>"),
        ("think<(", 0): thinks_for("think<(", 0, ")>"),
        ("think<(", None): greedy("think<(", LENGTH),
        ("<(begun", 7): thinks_for("<(begun", 2, ")>"),
        ("<(overspent", 2): thinks_for("<(overspent", 0, ")>"),
        ("<(over)>", 1): greedy("<(over)>", LENGTH),
        (chunked, 1): thinks_for(chunked, 1, ")>"),
    }
    options = {"async_scheduling": async_scheduling, "max_num_batched_tokens": 128}
    assert texts(cases, "<(", ")>", **options) == [*cases.values()]


def test_a_thought_that_the_model_begins_and_one_that_it_ends_in_time():
    said = greedy("plain", LENGTH)
    start, end = said[1:4], said[8:11]
    cases = {("plain", 2): thinks_for("plain", 4 + 2, end), ("plain", 7): said}
    assert texts(cases, start, end) == [*cases.values()]
