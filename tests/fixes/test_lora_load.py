"""The calls with which `vllm serve` loads and removes adapters work."""

from gaudi_engine import LORA, Request, with_engine
from reference import expected
from tiny_model import LLAMA, adapter_path
from vllm.lora.request import LoRARequest

FAMILY = LLAMA.having(vocab_size=320)  # which needs no padding


def test_an_adapter_is_added_pinned_used_and_removed():
    batch = [Request("loaded", adapter=adapter, logprobs=1) for adapter in (3, 4)]

    def job(engine):
        front = engine.llm.llm_engine
        assert front.add_lora(LoRARequest("adapter3", 3, adapter_path(3, FAMILY)))
        assert front.pin_lora(3)
        assert front.list_loras() == {3}
        outcome = engine.run_here(batch)
        assert front.remove_lora(3)
        assert front.list_loras() == {4}
        return outcome.answers

    assert with_engine(job, family=FAMILY, **LORA) == expected(batch, FAMILY)
