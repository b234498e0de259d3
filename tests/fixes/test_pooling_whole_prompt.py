"""An embedding is that of the whole text, however the scheduler divides it."""

from families import BERT, QWEN3
from gaudi_engine import Embed, answers, letters
from reference import expected

POOLING = {"runner": "pooling", "async_scheduling": False}


def test_a_repeated_text_and_a_shared_prefix_hit_the_cache():
    text = letters(200)
    batch = [Embed(text), Embed(text + "same step"), Embed(text, at=2), Embed(text * 2, at=2)]
    assert answers(batch, family=QWEN3, **POOLING) == expected(batch, QWEN3)


def test_texts_that_overflow_a_step():
    """The longest fills max_model_len, and is padded to more slots than the cache has."""
    batch = [Embed(letters(length)) for length in (70, 90, 5, 256, 30)]
    sizes = {"block_size": 16, "max_model_len": 256, "num_gpu_blocks_override": 18}
    got = answers(batch, family=QWEN3, max_num_batched_tokens=112, **sizes, **POOLING)
    assert got == expected(batch, QWEN3)


def test_an_encoder_whose_texts_the_scheduler_cuts():
    batch = [Embed(letters(90)), Embed("short")]
    got = answers(batch, family=BERT, long_prefill_token_threshold=40, **POOLING)
    assert got == expected(batch, BERT)
