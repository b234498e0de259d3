"""Beside a grammar, each row is sampled with the settings of its own request."""

import pytest
from gaudi_engine import Request, answers, regex
from reference import expected
from tiny_model import tokens


@pytest.mark.parametrize("async_scheduling", [False, True], ids=["sync", "async"])
def test_a_prompt_arrives_while_a_grammar_decodes(async_scheduling):
    batch = [
        Request("plain"),
        Request("guided", at=1, grammar=regex("[a-f]{30}")),
        Request("restricted", at=4, allowed_token_ids=tokens("XY")),
    ]
    assert answers(batch, async_scheduling=async_scheduling) == expected(batch)


def test_a_grammar_arrives_while_another_request_decodes():
    batch = [
        Request("restricted", allowed_token_ids=tokens("XY")),
        Request("guided", at=3, grammar=regex("[a-f]{30}")),
    ]
    assert answers(batch) == expected(batch)
