"""Prompt logprobs come from the request's own hidden states, however those are laid out."""

import pytest
from gaudi_engine import Request, answers, letters, with_engine
from reference import expected

FLAT = {"VLLM_FLATTEN_INPUT": "true"}  # as for qwen3_moe and other mixtures of experts
BATCHED = {"VLLM_PROMPT_BS_BUCKET_MAX": "2"}
LAYOUTS = {
    "flat": FLAT,
    "batched": BATCHED,
    "flat-and-batched": FLAT | BATCHED,
    "merged": BATCHED | {"VLLM_MERGED_PREFILL": "true"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_two_prompts_in_one_step(layout):
    batch = [Request(letters(count), max_tokens=2, prompt_logprobs=1) for count in (9, 14)]
    assert answers(batch, env=LAYOUTS[layout]) == expected(batch)


def test_a_second_prompt_that_replays_the_graph_of_the_first():
    """A graph on the device writes its result to the same memory each time that it runs."""
    batch = [Request(letters(count), max_tokens=1, prompt_logprobs=1) for count in (9, 14)]

    def job(engine):
        forward, results = engine.runner.model.forward, {}

        def replay(**inputs):
            hidden = forward(**inputs)
            return results.setdefault(hidden.shape, hidden).copy_(hidden)

        engine.runner.model.forward = replay
        return engine.run_here(batch).answers

    assert with_engine(job) == expected(batch)
