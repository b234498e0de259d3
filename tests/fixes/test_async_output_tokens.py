"""Under async scheduling, penalties and bad words see every token that a request has written."""

from unittest.mock import patch

import pytest
import torch
from gaudi_engine import Request, answers, letters, with_engine
from reference import answer, expected
from vllm.v1.sample.ops import penalties

PROMPT = "abab"
LONG = {"max_tokens": 24}


@pytest.mark.parametrize("placeholders", [None, "with penalties", "always"])
def test_each_option_alone_and_all_together(placeholders):
    plain = answer(Request(PROMPT, **LONG))
    options = [
        {"bad_words": [plain.text[2:5]]},
        {"frequency_penalty": 2.0},
        {"presence_penalty": 2.0},
        {"repetition_penalty": 2.0},
    ]
    alone = [Request(PROMPT, at=30 * n, **LONG, **each) for n, each in enumerate(options)]
    together = [Request(PROMPT, at=150, **LONG, **each) for each in options]
    assert plain not in expected(alone)
    assert answers(alone + together, placeholders=placeholders) == expected(alone + together)


@pytest.mark.parametrize("placeholders", [None, "always"])
def test_a_prompt_in_chunks_adds_nothing_to_its_output(placeholders):
    batch = [Request(letters(300), frequency_penalty=2.0, **LONG)]
    assert answers(batch, placeholders=placeholders, max_num_batched_tokens=128) == expected(batch)


def test_a_request_without_these_options_waits_for_nothing_more():
    def waits(engine):
        with patch.object(torch.hpu.Event, "synchronize") as synchronize:
            engine.run_here([Request(PROMPT, bad_words=["Z"], max_tokens=8)])
        return synchronize.call_count

    assert with_engine(waits) == 8  # the engine's own, one for each token


def test_the_penalties_need_few_shapes():
    def widths(engine):
        with patch.object(penalties, "apply_penalties", wraps=penalties.apply_penalties) as apply:
            engine.run_here([Request(PROMPT, frequency_penalty=2.0, **LONG)])
        return {call.args[2].size(1) for call in apply.call_args_list}

    assert with_engine(widths) == {1, 2, 4, 8, 16, 32}
