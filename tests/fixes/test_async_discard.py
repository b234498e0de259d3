"""The async scheduler drops the tokens that it did not ask for, and no others."""

import gaudi_engine
import pytest
import torch
from gaudi_engine import answers, letters
from transformers import LlamaConfig
from vllm import ModelRegistry
from vllm.config import CacheConfig, DeviceConfig, ModelConfig, SchedulerConfig, VllmConfig
from vllm.sampling_params import SamplingParams
from vllm.v1.kv_cache_interface import FullAttentionSpec, KVCacheConfig, KVCacheGroupSpec
from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.request import Request
from vllm.v1.structured_output import StructuredOutputManager
from vllm_gaudi.extension.runtime import clear_config
from vllm_gaudi.v1.core.sched.hpu_async_scheduler import HPUAsyncScheduler

CHUNK = 16
BLOCKS = 16
MAX_LEN = 64
UNWANTED = 99


class NeverRunForCausalLM(torch.nn.Module):
    """The scheduler runs no model, but its configuration must name a class that generates text."""

    def __init__(self, vllm_config, prefix=""): ...
    def embed_input_ids(self, input_ids): ...
    def forward(self, input_ids, positions): ...
    def compute_logits(self, hidden_states): ...


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    directory = tmp_path_factory.mktemp("model")
    ModelRegistry.register_model(NeverRunForCausalLM.__name__, NeverRunForCausalLM)
    LlamaConfig(architectures=[NeverRunForCausalLM.__name__]).save_pretrained(directory)
    config = VllmConfig(
        device_config=DeviceConfig("cpu"),
        cache_config=CacheConfig(block_size=CHUNK, enable_prefix_caching=False),
        scheduler_config=SchedulerConfig(
            max_num_seqs=4,
            max_num_batched_tokens=CHUNK,
            max_model_len=MAX_LEN,
            is_encoder_decoder=False,
            async_scheduling=True,
        ),
        model_config=ModelConfig(
            str(directory), skip_tokenizer_init=True, dtype="float32", max_model_len=MAX_LEN
        ),
    )
    config.cache_config.num_gpu_blocks = BLOCKS
    clear_config()  # the plugin has remembered the environment, and each engine sets its own
    return config


@pytest.fixture
def scheduler(config):
    layer = FullAttentionSpec(block_size=CHUNK, num_kv_heads=1, head_size=1, dtype=torch.float32)
    cache = KVCacheConfig(BLOCKS, [], [KVCacheGroupSpec(["layer"], layer)])
    return HPUAsyncScheduler(config, cache, StructuredOutputManager(config), block_size=CHUNK)


def submit(scheduler, prompt_length):
    request = Request("a", [1] * prompt_length, SamplingParams(), None)
    scheduler.add_request(request)
    return request


def deliver(scheduler, step, token):
    """Hand back the model's token for a step, and return the tokens that reach the client."""
    output = ModelRunnerOutput(req_ids=["a"], req_id_to_index={"a": 0}, sampled_token_ids=[[token]])
    clients = scheduler.update_from_output(step, output).values()
    return [token for client in clients for each in client.outputs for token in each.new_token_ids]


def generate(scheduler, *tokens):
    return [sent for token in tokens for sent in deliver(scheduler, scheduler.schedule(), token)]


def test_a_token_sampled_from_part_of_a_prompt_is_dropped(scheduler):
    submit(scheduler, prompt_length=CHUNK + 4)
    assert generate(scheduler, UNWANTED, 10, 11) == [10, 11]


@pytest.mark.parametrize("in_flight", [1, 2])
def test_a_forced_preemption_costs_only_the_tokens_in_flight(scheduler, in_flight):
    request = submit(scheduler, prompt_length=4)
    assert generate(scheduler, 10) == [10]
    steps = [scheduler.schedule() for _ in range(in_flight)]
    assert scheduler.reset_prefix_cache(reset_running_requests=True)
    for step in steps:
        assert deliver(scheduler, step, UNWANTED) == []
    assert generate(scheduler, 11, 12) == [11, 12]
    assert list(request.output_token_ids) == [10, 11, 12]


def test_a_token_in_flight_is_dropped_after_its_request_has_resumed(scheduler):
    submit(scheduler, prompt_length=4)
    stale = scheduler.schedule()
    assert scheduler.reset_prefix_cache(reset_running_requests=True)
    resumed = scheduler.schedule()
    assert deliver(scheduler, stale, UNWANTED) == []
    assert deliver(scheduler, resumed, 10) == [10]


def test_on_the_engine_a_reset_is_followed_by_a_chunked_prefill():
    # The length only: v0.30.0 runs this test unpatched, and there the text needs reset-running.
    request = gaudi_engine.Request(letters(200), max_tokens=12)
    [got] = answers([request], reset_at=4, max_num_batched_tokens=128)
    assert len(got.tokens) == 12


def test_on_the_engine_a_reset_drops_prompt_logprobs_with_their_token():
    [got] = answers([gaudi_engine.Request(letters(9), prompt_logprobs=0)], reset_at=1)
    assert len(got.tokens) == 8
