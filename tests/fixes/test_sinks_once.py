"""A decode counts its attention sink once, however many blocks it has."""

import pytest
from families import GPT_OSS
from gaudi_engine import CONTIGUOUS, Request, answers, letters
from reference import expected


@pytest.mark.parametrize(("kv_heads", "options"), [(2, {}), (1, CONTIGUOUS)], ids=["plain", "gqa"])
def test_rows_of_one_three_and_six_blocks(kv_heads, options):
    family = GPT_OSS.having(num_key_value_heads=kv_heads, sliding_window=512)
    batch = [Request(letters(length), logprobs=1) for length in (5, 40, 85)]
    sizes = {"block_size": 16, "max_model_len": 128}
    assert answers(batch, family=family, **sizes, **options) == expected(batch, family)
