"""The whole series: random batches get the answers that their requests get alone.

Each request runs in its batch, alone on the same engine, and through reference.py.
DIFFERENTIAL_BATCHES sets the number of batches for each engine. With -s, a table is printed.
"""

import os
import random
from collections import Counter
from functools import partial
from importlib import import_module
from string import ascii_lowercase

import families
import pytest
import reference
from drafts import speculate
from gaudi_engine import (
    CONTIGUOUS,
    LORA,
    PLAIN_ATTENTION,
    Crash,
    Request,
    combined,
    forked,
    ngram,
    regex,
    with_engine,
)
from tiny_model import END, tokens
from vllm.v1.core.sched.async_scheduler import AsyncScheduler

BATCHES = int(os.environ.get("DIFFERENTIAL_BATCHES", "1"))
REQUESTS = 10
SMALL_BLOCKS = {"block_size": 16, "num_gpu_blocks_override": 256}
FEW_BLOCKS = {"block_size": 16, "num_gpu_blocks_override": 10, "max_model_len": 128}
CHUNKED = {"max_num_batched_tokens": 48}
BATCHED_PROMPTS = {"env": {"VLLM_PROMPT_BS_BUCKET_MAX": "4"}}


def modules(engine, class_name):
    return [each for each in engine.runner.model.modules() if type(each).__name__ == class_name]


def attention(engine):
    return modules(engine, "HPUAttentionImpl")


# How to tell from a started engine that it has a feature.
FEATURES = {
    "adapters": lambda engine: modules(engine, "HPUVocabParallelEmbeddingWithLoRA"),
    "batched prompts": lambda engine: engine.runner.max_prefill_batch_size > 1,
    "chunks": lambda engine: engine.core.scheduler.max_num_scheduled_tokens <= 256,
    "contiguous": lambda engine: engine.runner.use_contiguous_pa,
    "every layer slides": lambda engine: {a.sliding_window for a in attention(engine)} == {27},
    "experts": lambda engine: modules(engine, "VllmMixtureOfExpertsOp"),
    "flat input": lambda engine: engine.runner.model.flatten_input,
    "fused": lambda engine: {a.prefill_impl for a in attention(engine)} == {"fsdpa_impl"},
    "grouped queries": lambda engine: attention(engine)[0].num_queries_per_kv > 1,
    "latent attention": lambda engine: modules(engine, "HPUMLAImpl"),
    "merged prompts": lambda engine: engine.runner.use_merged_prefill,
    "no prefix cache": lambda engine: not engine.core.scheduler.kv_cache_manager.enable_caching,
    "placeholders": lambda engine: engine.runner.sample_tokens.__module__ == "placeholders",
    "plain": lambda engine: {a.prefill_impl for a in attention(engine)} == {"naive_impl"},
    "prefix cache": lambda engine: engine.core.scheduler.kv_cache_manager.enable_caching,
    "recurrent layers": lambda engine: engine.runner.num_mamba_like_layers,
    "sinks": lambda engine: attention(engine)[0].sinks is not None,
    "soft cap": lambda engine: attention(engine)[0].logits_soft_cap,
    "speculation": lambda engine: engine.core.scheduler.num_spec_tokens,
    "window": lambda engine: {a.sliding_window for a in attention(engine)} == {32, None},
}


class Setup:
    """Options for with_engine, and the FEATURES that they must turn on.

    An engine that `preempts` must do so in some batch. One that `resets` is reset in each.
    """

    def __init__(self, features, *option_sets, preempts=False, resets=False, **options):
        self.features = features.split(", ")
        self.options = combined(*option_sets, options)
        self.preempts, self.resets = preempts or resets, resets
        self.speculates = "speculation" in self.features


ENGINES = {
    "default": Setup("prefix cache, fused"),
    "fused-attention": Setup("chunks, fused", SMALL_BLOCKS, CHUNKED),
    "plain-attention": Setup(
        "batched prompts, chunks, plain", SMALL_BLOCKS, CHUNKED, PLAIN_ATTENTION, BATCHED_PROMPTS
    ),
    "preempting": Setup("prefix cache", FEW_BLOCKS, preempts=True),
    "preempting-chunked": Setup(
        "chunks", FEW_BLOCKS, CHUNKED, long_prefill_token_threshold=20, preempts=True
    ),
    "reset": Setup("chunks", SMALL_BLOCKS, CHUNKED, resets=True),
    "batched-prompts": Setup(
        "batched prompts, flat input",
        SMALL_BLOCKS,
        BATCHED_PROMPTS,
        env={"VLLM_FLATTEN_INPUT": "true"},
    ),
    "merged-prompts": Setup(
        "chunks, merged prompts",
        SMALL_BLOCKS,
        env={"VLLM_MERGED_PREFILL": "true"},
        max_num_batched_tokens=112,
    ),
    "placeholders": Setup(
        "chunks, placeholders", FEW_BLOCKS, CHUNKED, placeholders="with penalties", preempts=True
    ),
    "no-prefix-cache": Setup(
        "chunks, no prefix cache", enable_prefix_caching=False, max_num_batched_tokens=256
    ),
    "contiguous": Setup(
        "chunks, contiguous, no prefix cache", FEW_BLOCKS, CHUNKED, CONTIGUOUS, preempts=True
    ),
    "speculation": Setup("chunks, speculation", FEW_BLOCKS, CHUNKED, ngram(3), preempts=True),
    "speculation-window": Setup(
        "speculation, window", SMALL_BLOCKS, ngram(4), family=families.GEMMA3, resets=True
    ),
    # Drafts use up whole steps, so a prompt sits out some between its chunks.
    "speculation-crowded": Setup(
        "chunks, speculation", SMALL_BLOCKS, ngram(3), max_num_batched_tokens=8, max_num_seqs=6
    ),
    "lora": Setup("adapters, batched prompts, chunks", FEW_BLOCKS, CHUNKED, BATCHED_PROMPTS, LORA),
    "lora-speculation": Setup(
        "adapters, merged prompts, speculation",
        SMALL_BLOCKS,
        LORA,
        ngram(2),
        env={"VLLM_MERGED_PREFILL": "true"},
    ),
    "qwen3": Setup("chunks, grouped queries", SMALL_BLOCKS, CHUNKED, family=families.QWEN3),
    "gemma3-window": Setup(
        "chunks, fused, window", FEW_BLOCKS, CHUNKED, family=families.GEMMA3, preempts=True
    ),
    "gemma2-soft-cap": Setup(
        "batched prompts, soft cap, window",
        SMALL_BLOCKS,
        BATCHED_PROMPTS,
        family=families.GEMMA2.having(attn_logit_softcapping=2.0),
    ),
    "mistral-window": Setup(
        "chunks, every layer slides, merged prompts",
        SMALL_BLOCKS,
        CHUNKED,
        env={"VLLM_MERGED_PREFILL": "true"},
        family=families.MISTRAL.having(sliding_window=27),
    ),
    "qwen2-experts": Setup("chunks, experts", SMALL_BLOCKS, CHUNKED, family=families.QWEN2_MOE),
    "gpt-oss": Setup(
        "contiguous, experts, no prefix cache, sinks, window",
        SMALL_BLOCKS,
        CONTIGUOUS,
        family=families.GPT_OSS,
        # Otherwise a grammar waits for the end of this model's reasoning.
        structured_outputs_config={"enable_in_reasoning": True},
    ),
    "deepseek": Setup(
        "chunks, contiguous, latent attention, no prefix cache",
        SMALL_BLOCKS,
        CHUNKED,
        CONTIGUOUS,
        family=families.DEEPSEEK,
    ),
    "qwen3-next": Setup(
        "chunks, no prefix cache, recurrent layers",
        family=families.QWEN3_NEXT,
        max_num_batched_tokens=256,
        num_gpu_blocks_override=12,
    ),
    "granite4": Setup("recurrent layers", family=families.GRANITE4, enable_prefix_caching=False),
}


def random_batch(rng, setup, family):
    """Prompts are up to a few blocks long. Many share a beginning, and some follow an answer."""

    def text(longest):
        return "".join(rng.choices(ascii_lowercase, k=rng.randint(1, longest)))

    longest = min(4 * setup.options.get("block_size", 128), 300)
    stems, batch = [text(longest), text(longest)], []
    with_grammars = rng.random() < 0.5
    for _ in range(REQUESTS):
        prompt = rng.choice([text(8), text(longest), rng.choice(stems) + text(8), stems[0]])
        request = Request(prompt, at=rng.choice([0, rng.randrange(12)]))
        request.options["max_tokens"] = rng.randint(1, 20)
        if "adapters" in setup.features:
            request.adapter = rng.choice([0, 1, 3, 4])  # more than the engine has slots for
        if batch and len((earlier := rng.choice(batch)).prompt) < longest and rng.random() < 0.2:
            said = _only_letters(reference.answer(earlier, family))
            request.prompt = earlier.prompt + said + text(4)
        if with_grammars and rng.random() < 0.3:
            request.grammar = regex(rng.choice(["[a-m]{30}", "[a-z]{3}[0-9][k-z]{8}"]))
        add_random_options(rng, request, family)
        if setup.speculates:
            fit_for_speculation(rng, request)
        batch.append(request)
    return batch


def add_random_options(rng, request, family):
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
    if rng.random() < share and (said := _only_letters(reference.answer(request, family))):
        starts = rng.choices(range(len(said)), k=2)
        options["bad_words"] = [said[start : start + rng.randint(1, 3)] for start in starts]
    if rng.random() < share and (said := _only_letters(reference.answer(request, family))):
        # The releases of vLLM disagree on whether a stop token can cut a grammar short.
        options["stop_token_ids"] = [] if request.grammar else tokens(rng.choice(said))
        options["min_tokens"] = rng.randint(0, min(10, options["max_tokens"]))


def fit_for_speculation(rng, request):
    """vLLM refuses two options there. Most others mean no drafts, so many requests lose them."""
    kept = request.options.keys() - {"logit_bias", "min_p"}
    if rng.random() < 0.4:
        kept &= {"max_tokens", "min_tokens", "prompt_logprobs", "stop_token_ids"}
    request.options = {"temperature": 0.0} | {name: request.options[name] for name in kept}


def run_batch(engine, setup, batch, reset_at, counts):
    """Under speculation, a batch gets drafts that are mostly right. Lone requests get real ones."""
    if not setup.speculates:
        return engine.run(batch, reset_at)
    right = reference.expected(batch, engine.family)
    outcome, accepted = forked(speculate, engine, batch, right, reset_at)
    counts["accepted drafts"] += accepted.total()
    return outcome


def _only_letters(answer):
    return "".join(letter for letter in answer.text if letter in ascii_lowercase)


def round_as_the_engine_does():
    """The delta rule's chunks are 128 tokens long in the engine, and 64 in transformers.

    That alone can move a logprob by more than the tolerance. This runs in the engine's fork.
    """
    module = import_module("transformers.models.qwen3_next.modeling_qwen3_next")
    rule = module.torch_chunk_gated_delta_rule
    module.torch_chunk_gated_delta_rule = partial(rule, chunk_size=128)


def compare(engine, setup, label):
    """Return counts of what happened, and a description of each fault."""
    family = engine.family
    counts, faults = Counter(), []
    for number in range(max(BATCHES, 10)):
        # Not every batch fills the cache, so a short run goes on until one has.
        if number >= BATCHES and (counts["preemptions"] or not setup.preempts):
            break
        rng = random.Random(f"{label} {number}")
        batch = random_batch(rng, setup, family)
        reset_at = rng.randrange(1, 12) if setup.resets else None
        try:
            outcome = run_batch(engine, setup, batch, reset_at, counts)
            counts.update(answers=len(batch), preemptions=outcome.preemptions)
        except Crash as crash:
            outcome = None
            counts["crashed batches"] += 1
            faults.append(f"batch {number} crashed: {crash}")
        for index, request in enumerate(batch):
            request.at = 0
            right = reference.answer(request, family)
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


@pytest.mark.parametrize(
    ("scheduling", "name"),
    [("sync", name) for name in ENGINES]
    # On HPU, speculation turns async scheduling off.
    + [("async", name) for name, setup in ENGINES.items() if not setup.speculates],
)
def test_random_batches(scheduling, name):
    label, setup, is_async = f"{name} {scheduling}", ENGINES[name], scheduling == "async"

    def job(engine):
        assert isinstance(engine.core.scheduler, AsyncScheduler) == is_async
        missing = [feature for feature in setup.features if not FEATURES[feature](engine)]
        assert not missing, f"the engine lacks {missing}"
        if setup.options.get("family") == families.QWEN3_NEXT:
            round_as_the_engine_does()
        return compare(engine, setup, label)

    counts, faults = with_engine(job, **setup.options | {"async_scheduling": is_async})
    print(f"\n{label}: {dict(sorted(counts.items()))}")
    assert not faults, "\n".join(faults[:10])
    assert counts["preemptions"] or not setup.preempts
    assert counts["accepted drafts"] or not setup.speculates
