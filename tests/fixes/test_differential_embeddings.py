"""The whole series: texts in random batches get the embeddings that transformers gives them.

DIFFERENTIAL_BATCHES sets the number of batches for each engine. With -s, a table is printed.
"""

import os
import random
from collections import Counter
from string import ascii_lowercase

import pytest
import reference
from families import BERT, MISTRAL, QWEN3
from gaudi_engine import CONTIGUOUS, PLAIN_ATTENTION, Crash, Embed, forked, with_engine

BATCHES = int(os.environ.get("DIFFERENTIAL_BATCHES", "1"))
TEXTS = 12
LONGEST = 128
SIZES = {"block_size": 16, "max_model_len": LONGEST, "num_gpu_blocks_override": 128}
CHUNKED = {"max_num_batched_tokens": 48}
FEW_BLOCKS = {"num_gpu_blocks_override": 12, "long_prefill_token_threshold": 20}
# Each engine's options, and what must happen in some batch to show that they work.
ENGINES = {
    "decoder": ({"family": QWEN3}, "cache hits"),
    "chunked": ({"family": QWEN3} | CHUNKED, "chunks"),
    "preempting": ({"family": QWEN3} | CHUNKED | FEW_BLOCKS, "preemptions"),
    "contiguous": ({"family": QWEN3} | CHUNKED | CONTIGUOUS, "contiguous steps"),
    "window": ({"family": MISTRAL} | CHUNKED, "texts beyond the window"),
    "plain-window": ({"family": MISTRAL} | PLAIN_ATTENTION, "steps with plain attention"),
    "encoder": ({"family": BERT}, "bidirectional steps"),
}


def random_batch(rng):
    """Many texts are repeated, or share a beginning."""

    def text():
        return "".join(rng.choices(ascii_lowercase, k=rng.randint(1, LONGEST)))

    stem = text()
    texts = [rng.choice([text(), text()[:8], stem, stem + text()]) for _ in range(TEXTS)]
    return [Embed(each[:LONGEST], at=rng.choice([0, rng.randrange(8)])) for each in texts]


def run_and_watch(engine, batch):
    """Return the answers, and counts of what the runner was asked to do."""
    runner, counts = engine.runner, Counter()
    execute = runner.execute_model

    def count_and_execute(step, *args, **kwargs):
        for new in step.scheduled_new_reqs:
            length = len(new.prompt_token_ids)
            scheduled = new.num_computed_tokens + step.num_scheduled_tokens[new.req_id]
            counts["cache hits"] += new.num_computed_tokens > 0
            counts["chunks"] += scheduled < length
            counts["texts beyond the window"] += length > (runner.sliding_window or length)
        counts["bidirectional steps"] += not runner.is_causal
        counts["contiguous steps"] += runner.use_contiguous_pa
        counts["steps with plain attention"] += not runner.prefill_use_fusedsdpa
        return execute(step, *args, **kwargs)

    runner.execute_model = count_and_execute
    outcome = engine.run_here(batch)
    return outcome.answers, counts + Counter(preemptions=outcome.preemptions)


def compare(engine, label, event):
    """Return counts of what happened, and a description of each fault."""
    counts, faults = Counter(), []
    for number in range(max(BATCHES, 10)):
        if number >= BATCHES and counts[event]:
            break
        batch = random_batch(random.Random(f"{label} {number}"))
        try:
            vectors, seen = forked(run_and_watch, engine, batch)
        except Crash as crash:
            counts["crashed batches"] += 1
            faults.append(f"batch {number} crashed: {crash}")
            continue
        counts += seen + Counter(answers=len(batch))
        for request, got in zip(batch, vectors, strict=True):
            if got != (right := reference.answer(request, engine.family)):
                counts["wrong"] += 1
                faults.append(f"{request} got {got} in batch {number}, and should get {right}")
    return counts, faults


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize("scheduling", ["sync", "async"])
def test_random_batches(scheduling, name):
    label, (options, event) = f"embeddings {name} {scheduling}", ENGINES[name]
    counts, faults = with_engine(
        lambda engine: compare(engine, label, event),
        async_scheduling=scheduling == "async",
        runner="pooling",
        **SIZES | options,
    )
    print(f"\n{label}: {dict(sorted(counts.items()))}")
    assert not faults, "\n".join(faults[:10])
    assert counts[event], f"no batch had any {event}"
