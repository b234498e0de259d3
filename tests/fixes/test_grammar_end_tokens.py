"""A finished xgrammar grammar can end with any end token of generation_config.json."""

import json

import tiny_model
from gaudi_engine import Request, answers, regex
from tiny_model import END, END_OF_TURN, tokens


def test_a_grammar_that_may_repeat_ends_with_the_end_of_the_turn(tmp_path):
    """Like a chat model, this one never writes the tokenizer's own end token."""
    tiny_model.save(tmp_path)
    config = {"eos_token_id": [END, END_OF_TURN]}
    (tmp_path / "generation_config.json").write_text(json.dumps(config))
    request = Request(
        "call a tool",
        grammar=regex("(call)+"),
        allowed_token_ids=[*tokens("call"), END_OF_TURN],
        frequency_penalty=2.0,
        max_tokens=40,
    )
    [got] = answers([request], model=str(tmp_path), async_scheduling=False)
    assert got.tokens[-5:] == [*tokens("call"), END_OF_TURN]
