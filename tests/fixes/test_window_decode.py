"""A decode sees exactly its sliding window, wherever that begins in a block."""

import pytest
from families import GEMMA3
from gaudi_engine import CONTIGUOUS, Request, answers, letters
from reference import expected

# Three rows and one of padding. Each crosses a block boundary, and the last outgrows its window.
BATCH = [Request(letters(length), max_tokens=20, logprobs=1) for length in (70, 47, 20)]


@pytest.mark.parametrize(
    ("window", "options"),
    [(32, {}), (32, CONTIGUOUS), (27, {}), (5, {})],
    ids=["two-blocks", "contiguous", "no-multiple", "within-a-block"],
)
def test_windows_over_blocks_of_16(window, options):
    family = GEMMA3.having(sliding_window=window)
    assert answers(BATCH, family=family, block_size=16, **options) == expected(BATCH, family)
