"""Under merged prefill, a chunk sees only the part of a block that earlier chunks wrote."""

from gaudi_engine import Request, answers, letters
from reference import expected


def test_chunks_that_end_inside_a_block():
    batch = [Request(letters(250), logprobs=1)]
    got = answers(batch, env={"VLLM_MERGED_PREFILL": "true"}, max_num_batched_tokens=100)
    assert got == expected(batch)
