"""A request that is preempted reports its prompt logprobs once."""

import pytest
from gaudi_engine import Request, answers, letters
from reference import expected


@pytest.mark.parametrize("chunk", [0, 123], ids=["whole", "chunked"])
def test_a_request_is_preempted_after_its_first_token(chunk):
    batch = [Request(letters(count), max_tokens=20, prompt_logprobs=1) for count in (121, 120)]
    options = {"max_model_len": 256, "num_gpu_blocks_override": 4}
    got = answers(
        batch, preempts=True, async_scheduling=False, long_prefill_token_threshold=chunk, **options
    )
    assert got == expected(batch)
