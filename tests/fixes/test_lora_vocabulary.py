"""LoRA works on a model whose logits are padded beyond its vocabulary."""

from gaudi_engine import LORA, Request, answers
from reference import expected


def test_a_vocabulary_of_258_tokens():
    batch = [Request("adapted", adapter=3, logprobs=2), Request("base", logprobs=2)]
    assert answers(batch, **LORA) == expected(batch)
