"""Load vLLM with the vllm-gaudi plugin on the CPU, even where Gaudi's software is installed."""

import os
from importlib import import_module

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
    # The plugin that adds further models needs torchvision.
    "VLLM_PLUGINS": "hpu,01.hpu_custom_utils,02.hpu_custom_ops",
    # A pool of threads does not survive a fork.
    "OMP_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
}


def run_on_cpu():
    """Call this before anything imports torch or vLLM, which read the variables as they load."""
    os.environ.update(VARIABLES)
    hardware = import_module("gaudi_hardware")
    hardware.install()
    # The runner imports Llama 4 whatever the model, and its image code needs torchvision.
    hardware.add_module(
        "transformers.models.llama4.image_processing_llama4",
        **dict.fromkeys(["Llama4ImageProcessor", "find_supported_resolutions", "get_best_fit"]),
    )
    import_module("vllm.plugins").load_general_plugins()
    _restore_removed_names()
    # Given a class, vLLM does not start another Python to inspect it.
    llama = import_module("vllm.model_executor.models.llama").LlamaForCausalLM
    import_module("vllm").ModelRegistry.register_model(llama.__name__, llama)


def _restore_removed_names():
    """vllm-gaudi's commit 091bbadd uses two names that vLLM removed before 0.30.0."""
    multimodal = import_module("vllm.multimodal.utils")
    if not hasattr(multimodal, "group_mm_kwargs_by_modality"):
        multimodal.group_mm_kwargs_by_modality = multimodal.group_and_batch_mm_kwargs
    tensor = import_module("vllm.v1.kv_cache_interface").KVCacheTensor
    if "shared_by" not in tensor.__annotations__:
        tensor.shared_by = property(lambda self: self.layers)
