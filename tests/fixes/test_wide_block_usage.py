"""A decode sees exactly the used slots of a block that has more than 256."""

import torch
from gaudi_engine import Request, letters, with_engine
from reference import expected


def test_the_count_of_used_slots_is_not_rounded_to_bfloat16():
    batch = [Request(letters(300), logprobs=1)]

    def job(engine):
        # The runner reads this when it counts slots. The model stays in float32, to be comparable.
        engine.runner.model_config.dtype = torch.bfloat16
        return engine.run_here(batch).answers

    assert with_engine(job, block_size=528, num_gpu_blocks_override=4) == expected(batch)
