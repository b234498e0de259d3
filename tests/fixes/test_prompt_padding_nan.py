"""An empty row in a batch of prompts leaves the other requests alone."""

from gaudi_engine import PLAIN_ATTENTION, Request, answers, combined, letters
from reference import expected


def test_three_prompts_in_a_batch_of_four_rows():
    batch = [Request(letters(9, seed)) for seed in range(3)]
    options = combined(PLAIN_ATTENTION, {"env": {"VLLM_PROMPT_BS_BUCKET_MAX": "4"}})
    assert answers(batch, **options) == expected(batch)
