"""The whole series: random batches get the answers that their requests get alone.

Each request runs in its batch, alone on the same engine, and through reference.py.
DIFFERENTIAL_BATCHES sets the number of batches for each engine. With -s, a table is printed.
"""

import os
import random
from collections import Counter
from string import ascii_lowercase

import pytest
import reference
from gaudi_engine import Crash, Request, regex, with_engine
from tiny_model import END, tokens

BATCHES = int(os.environ.get("DIFFERENTIAL_BATCHES", "1"))
REQUESTS = 10
SMALL_BLOCKS = {"block_size": 16, "num_gpu_blocks_override": 256}
FEW_BLOCKS = {"block_size": 16, "num_gpu_blocks_override": 10, "max_model_len": 128}
CHUNKED = {"max_num_batched_tokens": 48}
ENGINES = {
    "default": {},
    "chunked": SMALL_BLOCKS | CHUNKED,
    "preempting": FEW_BLOCKS,
    "preempting-chunked": FEW_BLOCKS | CHUNKED | {"long_prefill_token_threshold": 20},
    "reset": SMALL_BLOCKS | CHUNKED,
    "batched-prompts": SMALL_BLOCKS
    | {"env": {"VLLM_PROMPT_BS_BUCKET_MAX": "4", "VLLM_FLATTEN_INPUT": "true"}},
    "merged-prompts": SMALL_BLOCKS | {"env": {"VLLM_MERGED_PREFILL": "true"}},
    "placeholders": FEW_BLOCKS | CHUNKED | {"placeholders": "with penalties"},
    "no-prefix-cache": {"enable_prefix_caching": False, "max_num_batched_tokens": 256},
}
PREEMPTING = {"preempting", "preempting-chunked", "reset", "placeholders"}


def random_batch(rng, block):
    """Prompts are up to a few blocks long. Many share a beginning, and some follow an answer."""

    def text(longest):
        return "".join(rng.choices(ascii_lowercase, k=rng.randint(1, longest)))

    longest = min(4 * block, 300)
    stems, batch = [text(longest), text(longest)], []
    with_grammars = rng.random() < 0.5
    for _ in range(REQUESTS):
        prompt = rng.choice([text(8), text(longest), rng.choice(stems) + text(8), stems[0]])
        request = Request(prompt, at=rng.choice([0, rng.randrange(12)]))
        request.options["max_tokens"] = rng.randint(1, 20)
        if batch and len((earlier := rng.choice(batch)).prompt) < longest and rng.random() < 0.2:
            request.prompt = earlier.prompt + _only_letters(reference.answer(earlier)) + text(4)
        if with_grammars and rng.random() < 0.3:
            request.grammar = regex(rng.choice(["[a-m]{30}", "[a-z]{3}[0-9][k-z]{8}"]))
        add_random_options(rng, request)
        batch.append(request)
    return batch


def add_random_options(rng, request):
    options, share = request.options, rng.choice([0.0, 0.2, 0.5])
    some_letters = tokens(ascii_lowercase)
    choices = {
        "allowed_token_ids": [*rng.sample(some_letters, 20), *tokens("012"), END],
        "frequency_penalty": rng.choice([-0.5, 1.5]),
        "logit_bias": {token: rng.uniform(-8, 8) for token in rng.sample(some_letters, 3)},
        "logprobs": rng.randrange(4),
        "presence_penalty": 1.5,
        "prompt_logprobs": rng.randrange(3),
        "repetition_penalty": 1.5,
        "temperature": rng.choice([0.7, 1.5]),
    }
    options |= {name: value for name, value in choices.items() if rng.random() < share}
    if options["temperature"]:
        options["seed"] = rng.randrange(1000)
        narrowing = {"min_p": 0.2, "top_k": 4, "top_p": 0.8}
        options |= {name: value for name, value in narrowing.items() if rng.random() < 0.4}
    # The rest are taken from the answer so far, so that they change it.
    if rng.random() < share and (said := _only_letters(reference.answer(request))):
        starts = rng.choices(range(len(said)), k=2)
        options["bad_words"] = [said[start : start + rng.randint(1, 3)] for start in starts]
    if rng.random() < share and (said := _only_letters(reference.answer(request))):
        # The releases of vLLM disagree on whether a stop token can cut a grammar short.
        options["stop_token_ids"] = [] if request.grammar else tokens(rng.choice(said))
        options["min_tokens"] = rng.randint(0, min(10, options["max_tokens"]))


def _only_letters(answer):
    return "".join(letter for letter in answer.text if letter in ascii_lowercase)


def compare(engine, name, label):
    """Return counts of what happened, and a description of each fault."""
    counts, faults = Counter(), []
    for number in range(max(BATCHES, 10)):
        # Not every batch fills the cache, so a short run goes on until one has.
        if number >= BATCHES and (counts["preemptions"] or name not in PREEMPTING):
            break
        rng = random.Random(f"{label} {number}")
        batch = random_batch(rng, ENGINES[name].get("block_size", 128))
        try:
            outcome = engine.run(batch, reset_at=rng.randrange(1, 12) if name == "reset" else None)
            counts.update(answers=len(batch), preemptions=outcome.preemptions)
        except Crash as crash:
            outcome = None
            counts["crashed batches"] += 1
            faults.append(f"batch {number} crashed: {crash}")
        for index, request in enumerate(batch):
            request.at = 0
            right = reference.answer(request)
            try:
                [alone] = engine.run([request]).answers
            except Crash:
                alone = None
            counts["lone requests"] += 1
            if alone is None or alone != right:
                counts["wrong alone"] += 1
                faults.append(f"{request} got {alone} alone, and should get {right}")
            if outcome and (alone is None or outcome.answers[index] != alone):
                counts["changed by the batch"] += 1
                faults.append(f"{request} got {outcome.answers[index]} in batch {number}: {alone}")
    return counts, faults


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize("scheduling", ["sync", "async"])
def test_random_batches(scheduling, name):
    label = f"{name} {scheduling}"
    counts, faults = with_engine(
        lambda engine: compare(engine, name, label),
        async_scheduling=scheduling == "async",
        **ENGINES[name],
    )
    print(f"\n{label}: {dict(sorted(counts.items()))}")
    assert not faults, "\n".join(faults[:10])
    assert counts["preemptions"] or name not in PREEMPTING
