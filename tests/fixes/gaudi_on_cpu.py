"""Load vLLM with the vllm-gaudi plugin on the CPU, even where Gaudi's software is installed."""

import gc
import os
from functools import cache
from importlib import import_module
from pkgutil import resolve_name

VARIABLES = {
    # vLLM must report nothing, download nothing, and look for no address beyond loopback.
    "DO_NOT_TRACK": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "HF_HUB_OFFLINE": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    # No device is opened, and no graph is compiled.
    "TORCH_DEVICE_BACKEND_AUTOLOAD": "0",
    "TORCHDYNAMO_DISABLE": "1",
    "VLLM_SKIP_WARMUP": "true",
    "VLLM_USE_FAKE_HPU": "1",
    # This is the default only where the plugin finds a device.
    "VLLM_PROMPT_USE_FUSEDSDPA": "true",
    # The plugin that adds further models needs torchvision.
    "VLLM_PLUGINS": "hpu,01.hpu_custom_utils,02.hpu_custom_ops",
    # Each fork would compile the n-gram drafter again.
    "NUMBA_DISABLE_JIT": "1",
    # A pool of threads does not survive a fork.
    "NUMBA_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
}


def run_on_cpu():
    """Call this before anything imports torch or vLLM, which read the variables as they load."""
    os.environ.update(VARIABLES)
    gc.set_threshold(200_000)  # or collections would take a large part of the imports' time
    hardware = import_module("gaudi_hardware")
    hardware.install()
    # The runner imports Llama 4 whatever the model, and its image code needs torchvision.
    hardware.add_module(
        "transformers.models.llama4.image_processing_llama4",
        **dict.fromkeys(["Llama4ImageProcessor", "find_supported_resolutions", "get_best_fit"]),
    )
    import_module("vllm.plugins").load_general_plugins()
    _restore_removed_names()
    _let_experts_load()
    register("LlamaForCausalLM", "vllm.model_executor.models.llama:LlamaForCausalLM")


def register(architecture, implementation):
    """Given a class rather than its name, vLLM does not start another Python to inspect it."""
    import_module("vllm").ModelRegistry.register_model(architecture, resolve_name(implementation))


@cache
def load_model_overrides():
    """Import the modules by which the plugin for further models changes vLLM's text models."""
    add_module = import_module("gaudi_hardware").add_module
    # Qwen3.5's overrides also serve Qwen3-Next. They import image code that needs torchvision.
    for module, processor in [
        ("qwen2_vl.image_processing_qwen2_vl", "Qwen2VLImageProcessor"),
        ("qwen2_vl.video_processing_qwen2_vl", "Qwen2VLVideoProcessor"),
        ("qwen3_vl.video_processing_qwen3_vl", "Qwen3VLVideoProcessor"),
    ]:
        add_module(f"transformers.models.{module}", smart_resize=None, **{processor: object})
    for module in ("bert", "deepseek_v2", "gptoss_mxfp4", "qwen3_next", "qwen3_5"):
        import_module(f"vllm_gaudi.models.{module}")


def _restore_removed_names():
    """vllm-gaudi's commit 091bbadd uses two names that vLLM removed before 0.30.0."""
    multimodal = import_module("vllm.multimodal.utils")
    if not hasattr(multimodal, "group_mm_kwargs_by_modality"):
        multimodal.group_mm_kwargs_by_modality = multimodal.group_and_batch_mm_kwargs
    tensor = import_module("vllm.v1.kv_cache_interface").KVCacheTensor
    if "shared_by" not in tensor.__annotations__:
        tensor.shared_by = property(lambda self: self.layers)


def _let_experts_load():
    """vllm-gaudi's commit 091bbadd predates four changes to vLLM's experts and MLA."""
    package = "vllm.model_executor.layers.fused_moe"
    runner = import_module(f"{package}.runner.moe_runner").MoERunner
    if hasattr(runner, "_maybe_sync_shared_experts_stream"):
        return
    runner._maybe_sync_shared_experts_stream = lambda self, inputs: None  # it was for CUDA alone
    layer = import_module(f"{package}.layer")
    create = layer.create_fused_moe_router
    # The two new arguments route image tokens.
    layer.create_fused_moe_router = lambda bias_vl, image_sentinel_lo, **rest: create(**rest)
    # The runner's cache is a tuple, which the layer would now try to reshape.
    mla = import_module("vllm.model_executor.layers.attention.mla_attention").MLAAttention
    mla.bind_kv_cache = lambda self, kv_cache: setattr(self, "kv_cache", kv_cache)
    wrapper = import_module("vllm_gaudi.attention.oot_mla").HPUMultiHeadLatentAttentionWrapper
    wrapper.fuse_qkv_rmsnorm = False  # a new attribute, which its constructor does not set
