"""A pooler that reads every position gets those of the text, and no padding."""

import pytest
import torch
from families import BERT, QWEN3
from gaudi_engine import Embed, Vector, answers, letters
from tiny_model import model, tokens
from vllm.config import PoolerConfig

TEXT = letters(20)


def hidden_states(family):
    return model(family).base_model(torch.tensor([tokens(TEXT)])).last_hidden_state[0]


def normalized(states):
    return [Vector(torch.nn.functional.normalize(states, dim=-1).flatten().tolist())]


def pooled(request, family, **pooler):
    return answers([request], family=family, runner="pooling", pooler_config=PoolerConfig(**pooler))


@pytest.mark.parametrize("family", [BERT, QWEN3], ids=["encoder", "decoder"])
def test_the_mean_of_a_text(family):
    got = pooled(Embed(TEXT), family, seq_pooling_type="MEAN")
    assert got == normalized(hidden_states(family).mean(0))


def test_a_vector_for_each_token():
    got = pooled(Embed(TEXT, task="token_embed"), QWEN3, task="token_embed")
    assert got == normalized(hidden_states(QWEN3))


def test_a_vector_for_each_step_tag():
    tag = tokens(TEXT)[3]
    steps = {"task": "token_embed", "tok_pooling_type": "STEP", "step_tag_id": tag}
    got = pooled(Embed(TEXT, task="token_embed"), QWEN3, **steps)
    assert got == normalized(hidden_states(QWEN3)[torch.tensor(tokens(TEXT)) == tag])
