"""A model whose layers all slide keeps to its window."""

import pytest
from families import MISTRAL
from gaudi_engine import PLAIN_ATTENTION, Request, answers, letters
from reference import expected


@pytest.mark.parametrize("options", [{}, PLAIN_ATTENTION], ids=["fused", "plain"])
def test_chunks_and_decodes_beyond_the_window(options):
    batch = [Request(letters(150), max_tokens=20, logprobs=1)]
    got = answers(batch, family=MISTRAL, block_size=16, max_num_batched_tokens=56, **options)
    assert got == expected(batch, MISTRAL)
