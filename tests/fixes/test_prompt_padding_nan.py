"""An empty row in a batch of prompts leaves the other requests alone."""

from gaudi_engine import Request, answers, letters
from reference import expected


def test_three_prompts_in_a_batch_of_four_rows():
    batch = [Request(letters(9, seed)) for seed in range(3)]
    assert answers(batch, env={"VLLM_PROMPT_BS_BUCKET_MAX": "4"}) == expected(batch)
