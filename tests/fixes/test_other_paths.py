"""The whole series, on the paths that the differential test leaves out."""

import pytest
import torch
from gaudi_engine import Request, answers, letters, with_engine
from reference import expected


def test_speculative_decoding_through_preemptions():
    """vllm-gaudi verifies drafts greedily, so the requests have no options."""
    batch = [Request(letters(7, n) * 8, max_tokens=40, at=n) for n in range(5)]
    got = answers(
        batch,
        preempts=True,
        async_scheduling=False,
        speculative_config={
            "method": "ngram",
            "num_speculative_tokens": 2,
            "prompt_lookup_min": 1,
            "prompt_lookup_max": 3,
        },
        max_model_len=128,
        num_gpu_blocks_override=12,
        block_size=16,
    )
    assert got == expected(batch)


@pytest.mark.parametrize("async_scheduling", [False, True], ids=["sync", "async"])
def test_the_steps_of_a_warm_up_change_no_answer(async_scheduling):
    batch = [Request("seeded", temperature=2.0, seed=1), Request("plain", presence_penalty=2.0)]

    def job(engine):
        runner = engine.core.model_executor.driver_worker.worker.model_runner
        while engine.core.scheduler.has_requests():  # a warm-up expects an empty batch
            engine.llm.llm_engine.step()
        with torch.inference_mode():
            runner.warmup_sampler()
            runner._prepare_dummy_scenario((1, 128, 0), None)
            runner._prepare_dummy_scenario(None, (2, 1, 4))
        return engine.run(batch).answers

    assert with_engine(job, async_scheduling=async_scheduling) == expected(batch)
