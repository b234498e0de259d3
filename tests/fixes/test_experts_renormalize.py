"""The weights of a token's experts add up to one only if the model asks for that."""

import pytest
from families import QWEN2_MOE
from gaudi_engine import Request, answers, letters
from reference import expected


@pytest.mark.parametrize("renormalize", [False, True])
def test_the_model_decides(renormalize):
    family = QWEN2_MOE.having(norm_topk_prob=renormalize)
    batch = [Request(letters(20), logprobs=1)]
    assert answers(batch, family=family) == expected(batch, family)
