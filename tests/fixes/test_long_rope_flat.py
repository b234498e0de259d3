"""A Phi-3 model with LongRoPE answers, with its short factors and with its long ones."""

import pytest
from families import PHI3
from gaudi_engine import Request, answers, letters
from reference import expected

FACTORS = {"short_factor": [1.5] * 16, "long_factor": [4.0] * 16}
LONG_ROPE = PHI3.having(
    original_max_position_embeddings=128,
    rope_parameters={"rope_type": "longrope", "rope_theta": 10000.0, **FACTORS},
)


# vLLM chooses the factors by max_model_len, and transformers by the text. Here the two agree.
@pytest.mark.parametrize(
    ("max_model_len", "length"), [(128, 50), (640, 150)], ids=["short", "long"]
)
def test_prompts_and_decodes(max_model_len, length):
    batch = [Request(letters(length + more), logprobs=1) for more in (0, 7, 20)]
    got = answers(batch, family=LONG_ROPE, max_model_len=max_model_len)
    assert got == expected(batch, LONG_ROPE)
