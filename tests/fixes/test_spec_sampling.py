"""Under speculation every option works, and plain requests beside it keep their drafts."""

import json
from pathlib import Path

import torch
from drafts import speculate
from gaudi_engine import Request, answers, forked, letters, ngram, regex, with_engine
from gaudi_on_cpu import register
from reference import answer, expected
from safetensors.torch import save_file
from tiny_model import model, path, tokens
from vllm_gaudi.v1.worker import hpu_model_runner

PROMPT = letters(20)
LONG = {"max_tokens": 16}


def test_each_option_beside_a_plain_request():
    said = answer(Request(PROMPT, **LONG)).text
    options = [
        {"temperature": 1.5, "seed": 1, "top_k": 5},
        {"frequency_penalty": 2.0},
        {"presence_penalty": 2.0},
        {"repetition_penalty": 2.0},
        {"allowed_token_ids": tokens("abcdefgh")},
        {"bad_words": [said[3:5]]},
        {"logprobs": 2},
        {"grammar": regex("[a-m]{30}")},
    ]
    plain = Request(letters(30), max_tokens=20)
    batches = [[plain, Request(PROMPT, **LONG, **each)] for each in options]
    # The scheduler pads this prompt with drafts, and gives each a row of its grammar's mask.
    batches.append([plain, Request("x", at=2, grammar=regex("[0-9]{30}"))])
    right = [expected(batch) for batch in batches]

    def job(engine):
        return [forked(speculate, engine, *pair) for pair in zip(batches, right, strict=True)]

    outcomes, accepted = zip(*with_engine(job, **ngram(3)), strict=True)
    assert [outcome.answers for outcome in outcomes] == right
    assert all(counts[0] > 3 for counts in accepted)


def test_min_tokens_ends_at_the_same_token_with_drafts():
    said = answer(Request(PROMPT, **LONG)).tokens
    batch = [
        Request(PROMPT, min_tokens=least, stop_token_ids=[said[6]], **LONG)
        for least in range(4, 10)
    ]
    # The drafts ignore min_tokens, so they offer the stop token while it is still held back.
    drafts = expected([Request(PROMPT, **LONG)]) * len(batch)
    outcome, accepted = with_engine(lambda engine: speculate(engine, batch, drafts), **ngram(3))
    assert outcome.answers == expected(batch)
    assert accepted.total()


def save_eagle(directory):
    """An EAGLE drafter that is the model's own first layer."""
    config = json.loads(Path(path(), "config.json").read_text()) | {"num_hidden_layers": 1}
    (directory / "config.json").write_text(json.dumps(config))
    weights = dict(model().model.layers[0].named_parameters("layers.0"))
    del weights["layers.0.input_layernorm.weight"]
    save_file(weights | {"fc.weight": torch.eye(64, 128)}, directory / "model.safetensors")
    name = "EagleLlamaForCausalLM"
    register(name, f"vllm.model_executor.models.llama_eagle:{name}")


def test_eagle(tmp_path, monkeypatch):
    trim = hpu_model_runner.trim_attn_metadata

    def with_own_groups(metadata):
        """vllm-gaudi's code for the CPU overwrites block_groups, which EAGLE reads once more."""
        trimmed = trim(metadata)
        groups = trimmed.block_groups
        return trimmed if groups is None else trimmed._replace(block_groups=groups.clone())

    monkeypatch.setattr(hpu_model_runner, "trim_attn_metadata", with_own_groups)
    save_eagle(tmp_path)
    batch = [
        Request(letters(30), max_tokens=20),
        Request(PROMPT, temperature=1.5, seed=1, logprobs=1, **LONG),
        Request(PROMPT, at=2, grammar=regex("[a-m]{30}")),
    ]
    drafter = {"method": "eagle", "model": str(tmp_path), "num_speculative_tokens": 2}
    assert answers(batch, async_scheduling=False, speculative_config=drafter) == expected(batch)
