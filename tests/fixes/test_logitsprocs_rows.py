"""min_p, logit_bias and min_tokens take effect, each in its own request's row."""

import random
from itertools import permutations
from unittest.mock import patch

import pytest
import torch
from gaudi_batch import BEST, PROMPT, SECOND, VOCAB, Batch, ranked, vllm_processors
from gaudi_engine import Request, answers
from reference import answer, expected
from vllm.sampling_params import StructuredOutputsParams
from vllm.v1.sample.logits_processor import BatchUpdate, LogitBiasLogitsProcessor
from vllm_gaudi.v1.worker import hpu_input_batch

END = 2
ENDING = ranked(END, BEST, SECOND)
CLOSE = ranked(BEST, SECOND, step=0.1)
GRAMMAR = StructuredOutputsParams(regex="a")
NEVER = float("-inf")


def at_least(count):
    return {"min_tokens": count, "stop_token_ids": [END]}


def only(*tokens):
    """Logits after a grammar has ruled out every other token."""
    logits = ranked(*tokens)
    return logits.masked_fill(logits == 0, NEVER)


def test_a_bias_forces_a_token_or_bans_one():
    batch = Batch()
    batch.add("forced", logit_bias={20: 100})
    batch.add("banned", logit_bias={BEST: -100})
    batch.add("plain")
    assert batch.sample("forced", "banned", "plain") == [20, SECOND, BEST]


def test_a_high_min_p_equals_greedy():
    batch = Batch()
    batch.add("loose", temperature=1.0)
    batch.add("strict", temperature=1.0, min_p=0.99)
    steps = [batch.sample("strict", "loose", logits=CLOSE) for _ in range(20)]
    assert {strict for strict, _ in steps} == {BEST}
    assert len({loose for _, loose in steps}) > 1


@pytest.mark.parametrize("outputs_lag", [False, True], ids=["sync", "async"])
def test_min_tokens_holds_back_the_end_and_then_lets_go(outputs_lag):
    batch = Batch()
    batch.add("a", **at_least(3))
    tokens = []
    for step in range(4):
        tokens += batch.sample("a", logits=ENDING, skip_copy=step > 0)
        batch.set_computed("a", len(PROMPT) + step)
        if not outputs_lag:
            batch.requests["a"].output_token_ids.append(tokens[-1])
    assert tokens == [BEST, BEST, BEST, END]


@pytest.mark.parametrize(("before", "expected"), [(1, [BEST, BEST, END]), (3, [END, END, END])])
def test_min_tokens_counts_the_outputs_from_before_a_preemption(before, expected):
    batch = Batch()
    batch.add("resumed", outputs=[BEST] * before, computed=0, **at_least(3))
    tokens = []
    for step in range(3):
        tokens += batch.sample("resumed", logits=ENDING)
        batch.set_computed("resumed", len(PROMPT) + before + step)
    assert tokens == expected


def test_min_tokens_outweighs_a_bias_and_covers_the_models_own_end_token():
    batch = Batch()
    batch.add("a", min_tokens=1, logit_bias={END: 100})
    batch.requests["a"].sampling_params.update_from_generation_config({}, END)
    assert batch.sample("a") == [BEST]


def test_a_stop_token_outside_the_vocabulary_is_harmless():
    batch = Batch()
    batch.add("a", min_tokens=1, stop_token_ids=[END, VOCAB + 100])
    assert batch.sample("a", logits=ENDING) == [BEST]


def test_a_stop_token_passes_only_when_a_grammar_leaves_nothing_else():
    batch = Batch()
    batch.add("finished", structured_outputs=GRAMMAR, **at_least(3))
    batch.add("open", structured_outputs=GRAMMAR, **at_least(3))
    logits = torch.cat([only(END), only(END, SECOND)])
    assert batch.sample("finished", "open", logits=logits) == [END, SECOND]


def mixed_batch():
    batch = Batch()
    batch.add("plain")
    batch.add("biased", logit_bias={20: 100})
    batch.add("long", **at_least(3))
    batch.add("strict", temperature=1.0, min_p=0.99, logit_bias={21: 3.1})
    return batch, {"plain": END, "biased": 20, "long": BEST, "strict": 21}


@pytest.mark.parametrize("pad_to", [0, 6])
def test_every_selection(pad_to):
    batch, expected = mixed_batch()
    for size in range(1, 5):
        for names in permutations(expected, size):
            tokens = batch.sample(*names, logits=ENDING, pad_to=pad_to)
            assert tokens == [expected[name] for name in names]


def test_parameters_follow_swaps_and_condensing():
    batch, expected = mixed_batch()
    batch.swap("plain", "strict")
    batch.swap("biased", "long")
    for leaving in ("long", "strict", "plain", "biased"):
        assert batch.sample(*expected, logits=ENDING) == list(expected.values())
        batch.remove(leaving)
        del expected[leaving]


def test_a_reused_request_id_starts_afresh():
    batch = Batch()
    for options, token in (
        ({"logit_bias": {20: 100}}, 20),
        ({"logit_bias": {21: 100}}, 21),
        ({}, BEST),
    ):
        batch.add("a", **options)
        assert batch.sample("a") == [token]
        batch.remove("a")


def test_a_batch_that_uses_none_of_the_three_builds_nothing():
    batch = Batch()
    batch.add("plain")
    assert batch.metadata("plain").logitsprocs is batch.input_batch.logitsprocs


def uploaded(batch, *names, pad_to=0):
    """The number of values that the processors of one step send to the device."""
    copy = hpu_input_batch.async_h2d_copy
    with patch.object(hpu_input_batch, "async_h2d_copy", wraps=copy) as upload:
        batch.metadata(*names, pad_to=pad_to)
    return sum(len(call.args[0]) for call in upload.call_args_list)


@pytest.mark.parametrize(
    "wide",
    [
        {"logit_bias": dict.fromkeys(range(VOCAB), 0.5)},
        {"min_tokens": 9, "stop_token_ids": [*range(VOCAB)]},
    ],
    ids=["logit_bias", "stop_token_ids"],
)
def test_a_wide_request_costs_only_its_own_row_and_only_once(wide):
    batch = Batch()
    batch.add("wide", **wide)
    for name in "abc":
        batch.add(name)
    rows = 8
    assert 3 * VOCAB <= uploaded(batch, "wide", *"abc", pad_to=rows) <= 3 * VOCAB + rows
    batch.add("prompt", logit_bias={20: 1})
    batch.sample("prompt")
    assert uploaded(batch, "wide", *"abc", pad_to=rows) <= rows


def test_a_custom_processor_passes_through_even_if_it_extends_a_built_in():
    class BanTwenty(LogitBiasLogitsProcessor):
        def apply(self, logits):
            logits[:, 20] = NEVER
            return logits

    batch = Batch(custom=[BanTwenty])
    batch.add("a", logit_bias={20: 100, 21: 50})
    assert batch.sample("a") == [21]


def test_a_view_covers_all_the_rows_of_its_request():
    batch = Batch()
    batch.add("plain")
    batch.add("biased", logit_bias={20: 100})
    batch.add("long", **at_least(9))
    metadata = batch.metadata("biased", "plain", "long")
    tokens = batch.sampler(ENDING.repeat(6, 1), metadata).sampled_token_ids.flatten().tolist()
    assert tokens == [20, 20, END, END, BEST, BEST]


def test_a_compiled_sampler_needs_one_graph_for_any_values(monkeypatch):
    monkeypatch.delenv("TORCHDYNAMO_DISABLE")
    graphs = []

    def count_graphs(graph, _inputs):
        graphs.append(graph)
        return graph

    batch = Batch()
    batch.sampler = torch.compile(batch.sampler, backend=count_graphs, fullgraph=True)
    for token in (20, 21, 22):
        batch.add("a", logit_bias={token: 50 + token, END: 100}, **at_least(token - 15))
        assert batch.sample("a") == [token]
        batch.remove("a")
    assert len(graphs) == 1


@pytest.mark.parametrize("pad_to", [0, 4])
def test_min_tokens_in_padded_verify_rows(pad_to):
    batch = Batch(speculative=True)
    batch.add("short", **at_least(9))
    batch.add("plain")
    batch.add("nearly", outputs=[BEST], **at_least(3))
    drafts = {"short": [END], "plain": [END] * 3, "nearly": [BEST] * 3}
    assert batch.verify(drafts, ENDING, pad_to) == [[BEST], [END] * 4, [BEST, BEST, END]]


def test_min_tokens_holds_back_a_bonus_token():
    batch = Batch(speculative=True)
    batch.add("drafted", **at_least(9))
    batch.add("undrafted", **at_least(9))
    assert batch.verify({"drafted": [BEST] * 2, "undrafted": []}, ENDING) == [[BEST] * 3, [BEST]]


def test_a_grammar_can_end_a_request_in_a_verify_row():
    batch = Batch(speculative=True)
    batch.add("a", structured_outputs=GRAMMAR, **at_least(9))
    logits = torch.cat([only(END, BEST), only(END), ENDING])
    assert batch.verify({"a": [BEST, BEST]}, logits) == [[BEST, END]]


def random_selection(rng, speculative):
    """The processors of a random selection, and vLLM's own after being told the same rows."""
    batch = Batch(speculative)
    for name in "abcdef":
        params = {
            "min_tokens": rng.randrange(6),
            "stop_token_ids": rng.sample(range(VOCAB), rng.randrange(4)),
            "structured_outputs": rng.choice([None, None, GRAMMAR]),
        }
        if not speculative:
            biased = rng.sample(range(VOCAB), rng.randrange(6))
            params["logit_bias"] = {token: rng.uniform(-5, 5) for token in biased}
            params["min_p"] = rng.choice([0.0, rng.random()])
        batch.add(name, temperature=1.0, outputs=[BEST] * rng.randrange(4), **params)
    names = rng.sample("abcdef", rng.randint(2, 6))
    requests = [batch.requests[name] for name in names]
    added = [(i, r.sampling_params, None, r.output_token_ids) for i, r in enumerate(requests)]
    own = vllm_processors(speculative)
    for processor in own.all:
        processor.update_state(BatchUpdate(len(names), removed=[], added=added, moved=[]))
    return len(names), zip(batch.metadata(*names).logitsprocs.all, own.all, strict=True)


def test_the_views_equal_vllms_own_processors():
    rng = random.Random(0)
    for _ in range(50):
        rows, pairs = random_selection(rng, speculative=False)
        logits = torch.tensor([[rng.gauss(0, 2) for _ in range(VOCAB)] for _ in range(rows)])
        for view, own in pairs:
            assert torch.equal(view.apply(logits.clone()), own.apply(logits.clone()))


@pytest.mark.parametrize("padded", [False, True], ids=["packed", "padded"])
def test_verify_rows_equal_vllms_own(padded):
    rng = random.Random(0)
    for _ in range(50):
        requests, [(view, own)] = random_selection(rng, speculative=True)
        counts = [rng.randrange(4) for _ in range(requests)]
        widths = [max(counts)] * requests if padded else counts
        pairs = zip(counts, widths, strict=True)
        drafted = torch.tensor([i < n for n, width in pairs for i in range(width)], dtype=bool)
        logits = torch.zeros(len(drafted), VOCAB)
        expected = logits.clone()
        expected[drafted] = own.apply_with_spec_decode(logits[drafted], counts)
        assert torch.equal(view.apply_with_spec_decode(logits, counts), expected)


@pytest.mark.parametrize("async_scheduling", [False, True], ids=["sync", "async"])
def test_on_the_engine_each_of_the_three_takes_effect(async_scheduling):
    first_token = answer(Request("prompt")).tokens[0]
    batch = [
        Request("prompt", logit_bias={first_token: -100}),
        Request("prompt", logit_bias={200: 100}),
        Request("prompt", stop_token_ids=[first_token], min_tokens=4),
        Request("prompt", temperature=2.0, seed=1, min_p=0.99, at=20),
    ]
    assert answers(batch, async_scheduling=async_scheduling) == expected(batch)
