"""A small Llama with random weights, whose tokens are bytes. It mostly writes lowercase letters."""

from functools import cache
from string import ascii_lowercase
from tempfile import TemporaryDirectory

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from transformers.convert_slow_tokenizer import bytes_to_unicode

END = 256  # the tokenizer's end token
END_OF_TURN = 257  # a special token that ends nothing, unless a generation config says so
VOCAB_SIZE = 258
MAX_LEN = 1024


def tokens(text):
    return list(text.encode())


@cache
def model():
    config = LlamaConfig(
        vocab_size=VOCAB_SIZE,
        max_position_embeddings=MAX_LEN,
        num_hidden_layers=2,
        num_attention_heads=2,
        hidden_size=64,
        intermediate_size=64,
        # Large weights make each token depend on the whole context.
        initializer_range=0.2,
        bos_token_id=None,
        eos_token_id=END,
    )
    torch.manual_seed(0)
    llama = LlamaForCausalLM(config).eval().requires_grad_(False)
    scale = torch.full((VOCAB_SIZE, 1), 0.1)
    scale[tokens(ascii_lowercase)] = 2.0
    llama.lm_head.weight *= scale
    return llama


def save(directory):
    vocabulary = {character: byte for byte, character in bytes_to_unicode().items()}
    tokenizer = ByteLevelBPETokenizer(vocabulary, merges=[])
    tokenizer.add_special_tokens(["<|end|>", "<|end_of_turn|>"])
    tokenizer.save(f"{directory}/tokenizer.json")
    PreTrainedTokenizerFast(
        tokenizer_file=f"{directory}/tokenizer.json", eos_token="<|end|>"
    ).save_pretrained(directory)
    model().save_pretrained(directory)


@cache
def _saved():
    directory = TemporaryDirectory(prefix="tiny-model-")
    save(directory.name)
    return directory


def path():
    """A directory that holds the model until this process exits."""
    return _saved().name
