"""The whole series, on the paths that the differential test leaves out."""

from unittest.mock import patch

import pytest
import torch
from gaudi_engine import Request, letters, with_engine
from reference import expected


def test_speculative_decoding_before_and_after_a_reset():
    batch = [Request(letters(7) * 8, max_tokens=40)]
    drafter = {"method": "ngram", "num_speculative_tokens": 2, "prompt_lookup_min": 1}

    def job(engine):
        verifier = engine.runner.rejection_sampler
        with patch.object(verifier, "forward", wraps=verifier.forward) as verify:
            return engine.run_here(batch, reset_at=15), verify.call_count

    outcome, verified = with_engine(job, async_scheduling=False, speculative_config=drafter)
    assert verified
    assert outcome.preemptions
    assert outcome.answers == expected(batch)


@pytest.mark.parametrize("async_scheduling", [False, True], ids=["sync", "async"])
def test_the_steps_of_a_warm_up_change_no_answer(async_scheduling):
    batch = [Request("seeded", temperature=2.0, seed=1), Request("plain", presence_penalty=2.0)]

    def job(engine):
        runner = engine.runner
        while engine.core.scheduler.has_requests():  # a warm-up expects an empty batch
            engine.llm.llm_engine.step()
        with torch.inference_mode():
            runner.warmup_sampler()
            runner._prepare_dummy_scenario((1, 128, 0), None)
            runner._prepare_dummy_scenario(None, (2, 1, 4))
        return engine.run(batch).answers

    assert with_engine(job, async_scheduling=async_scheduling) == expected(batch)
