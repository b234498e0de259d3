"""A preempted request that resumes with hits in the prefix cache goes on where it stopped."""

import pytest
from gaudi_engine import Request, answers, letters
from reference import expected


@pytest.mark.parametrize("async_scheduling", [False, True], ids=["sync", "async"])
def test_its_prompt_is_cached_and_its_output_is_not(async_scheduling):
    """The second request takes the last free block, and loses it to the first five steps later."""
    batch = [Request(letters(245), max_tokens=20), Request(letters(250), max_tokens=20)]
    options = {"async_scheduling": async_scheduling, "num_gpu_blocks_override": 6}
    assert answers(batch, preempts=True, **options) == expected(batch)
