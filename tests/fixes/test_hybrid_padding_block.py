"""The padding rows of a hybrid model's decodes write to no request's block."""

from families import QWEN3_NEXT
from gaudi_engine import Request, letters, with_engine
from reference import expected


def test_three_decodes_in_four_rows_with_split_blocks():
    batch = [Request(letters(length), logprobs=1) for length in (450, 460, 470)]

    def job(engine):
        assert engine.runner.attn_block_size < engine.runner.cache_config.block_size
        return engine.run_here(batch).answers

    options = {"enable_prefix_caching": False, "num_gpu_blocks_override": 12}
    assert with_engine(job, family=QWEN3_NEXT, **options) == expected(batch, QWEN3_NEXT)
