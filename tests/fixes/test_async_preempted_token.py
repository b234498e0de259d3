"""The token that is in flight when its request is preempted still reaches the client."""

import pytest
from gaudi_engine import Request, answers, letters
from reference import answer


def test_the_first_token_carries_prompt_logprobs():
    """The first request needs a second block in the step after the other's prefill."""
    batch = [Request(letters(128)), Request(letters(9), prompt_logprobs=0)]
    got = answers(batch, preempts=True, max_model_len=256, num_gpu_blocks_override=3)
    right = answer(batch[1])
    assert got[1].tokens == right.tokens
    # Without prompt-logprobs-resume they are repeated, so only the first of them count here.
    assert got[1].prompt_logprobs[:8] == [pytest.approx(p, abs=1e-3) for p in right.prompt_logprobs]
