"""An adapter of the input embeddings is looked up in its own slot."""

from gaudi_engine import LORA, Request, answers
from reference import expected
from tiny_model import LLAMA


def test_two_adapters_beside_the_base_model():
    family = LLAMA.having(vocab_size=320)  # which needs no padding
    batch = [Request("embedded", adapter=adapter, logprobs=1) for adapter in (3, 0, 4)]
    assert answers(batch, family=family, **LORA) == expected(batch, family)
