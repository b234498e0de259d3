"""Small models with random weights, whose tokens are bytes. They mostly write lowercase letters."""

import json
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from string import ascii_lowercase
from tempfile import TemporaryDirectory, mkdtemp

import gaudi_on_cpu
import torch
import transformers
from safetensors.torch import save_file
from tokenizers import ByteLevelBPETokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode

END = 256  # the tokenizer's end token
END_OF_TURN = 257  # a special token that ends nothing, unless a generation config says so
VOCAB_SIZE = 258
MAX_LEN = 1024
SETTINGS = {
    "vocab_size": VOCAB_SIZE,
    "max_position_embeddings": MAX_LEN,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "hidden_size": 64,
    "intermediate_size": 64,
    # Large weights make each token depend on the whole context.
    "initializer_range": 0.2,
    "tie_word_embeddings": False,
    "bos_token_id": None,
    "eos_token_id": END,
    "pad_token_id": None,
}
ADAPTED = ["q_proj", "v_proj", "o_proj", "up_proj", "down_proj"]

_SCRATCH = TemporaryDirectory(prefix="tiny-model-")


@dataclass(frozen=True, eq=False)
class Family:
    """A class of transformers, the class that vLLM runs for it, and its changes to SETTINGS."""

    architecture: str
    implementation: str
    settings: dict = field(default_factory=dict)
    pooled_position: int = -1  # the token whose hidden state is the embedding

    def having(self, **settings):
        return replace(self, settings=self.settings | settings)


LLAMA = Family("LlamaForCausalLM", "vllm.model_executor.models.llama:LlamaForCausalLM")


def tokens(text):
    return list(text.encode())


def model(family=None, adapter=0):
    """The model in transformers, with the adapter of that number merged into its weights."""
    family = family or LLAMA
    return _merged(family, adapter) if adapter else _base(family)


@cache
def _base(family):
    kind = getattr(transformers, family.architecture)
    config = kind.config_class(**SETTINGS | family.settings, attn_implementation="eager")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = kind(config).eval().requires_grad_(False)
    if hasattr(network, "lm_head") and not config.tie_word_embeddings:
        scale = torch.full((config.vocab_size, 1), 0.1)
        scale[tokens(ascii_lowercase)] = 2.0
        network.lm_head.weight *= scale
    return network


def _rank(adapter):
    return 8 if adapter % 2 else 4


def _targets(adapter):
    return [*ADAPTED, "embed_tokens", "lm_head"] if adapter >= 3 else ADAPTED


def _factors(family, adapter):
    """Yield each adapted module's name, and the two matrices whose product the adapter adds."""
    generator, rank = torch.Generator().manual_seed(adapter), _rank(adapter)
    for name, module in _base(family).named_modules():
        if name.split(".")[-1] in _targets(adapter):
            outputs, inputs = module.weight.shape
            shapes = (rank, inputs), (outputs, rank)
            yield name, *(0.2 * torch.randn(shape, generator=generator) for shape in shapes)


@cache
def _merged(family, adapter):
    network = deepcopy(_base(family))
    for name, first, second in _factors(family, adapter):
        network.get_submodule(name).weight += second @ first
    return network


def save(directory, family=None):
    vocabulary = {character: byte for byte, character in bytes_to_unicode().items()}
    tokenizer = ByteLevelBPETokenizer(vocabulary, merges=[])
    tokenizer.add_special_tokens(["<|end|>", "<|end_of_turn|>"])
    tokenizer.save(f"{directory}/tokenizer.json")
    transformers.PreTrainedTokenizerFast(
        tokenizer_file=f"{directory}/tokenizer.json", eos_token="<|end|>"
    ).save_pretrained(directory)
    model(family).save_pretrained(directory)


def path(family=None):
    """A directory that holds the model until the tests end. vLLM is made ready to load it."""
    family = family or LLAMA
    if family.architecture != LLAMA.architecture:
        gaudi_on_cpu.load_model_overrides()
        gaudi_on_cpu.register(family.architecture, family.implementation)
    return _saved(family)


@cache
def _saved(family):
    directory = mkdtemp(dir=_SCRATCH.name)
    save(directory, family)
    return directory


@cache
def adapter_path(adapter, family=None):
    """A directory that holds a LoRA adapter in PEFT's format.

    Odd numbers have the higher rank. From 3 on, the input and output embeddings are adapted too.
    """
    directory, weights = Path(mkdtemp(dir=_SCRATCH.name)), {}
    for name, first, second in _factors(family or LLAMA, adapter):
        pair = {"A.weight": first, "B.weight": second}
        if name.endswith("embed_tokens"):
            pair = {"embedding_A": second.T.contiguous(), "embedding_B": first.T.contiguous()}
        weights |= {f"base_model.model.{name}.lora_{key}": matrix for key, matrix in pair.items()}
    save_file(weights, directory / "adapter_model.safetensors")
    rank = _rank(adapter)
    config = {"r": rank, "lora_alpha": rank, "target_modules": _targets(adapter)}
    (directory / "adapter_config.json").write_text(json.dumps(config))
    return str(directory)
