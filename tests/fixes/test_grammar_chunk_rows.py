"""Beside a grammar, an unfinished prompt neither gains a token nor shifts the rows of others."""

import pytest
from gaudi_engine import Request, answers, letters, regex
from reference import expected

GRAMMAR = regex("[a-f]{30}")
BATCHES = {
    "chunks-beside-a-grammar": [Request("a", grammar=GRAMMAR), Request(letters(300), at=2)],
    "both-start-together": [Request("a", grammar=GRAMMAR), Request(letters(300))],
    "chunks-after-a-grammar": [
        Request("a", grammar=GRAMMAR, max_tokens=2),
        Request(letters(300), at=2),
    ],
    "a-grammar-behind-a-chunk": [Request(letters(300)), Request("a", grammar=GRAMMAR)],
}


@pytest.mark.parametrize("name", BATCHES)
def test_a_chunked_prompt_and_a_grammar(name):
    got = answers(BATCHES[name], async_scheduling=False, long_prefill_token_threshold=128)
    assert got == expected(BATCHES[name])
