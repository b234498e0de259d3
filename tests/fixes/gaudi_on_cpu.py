"""Let vllm-gaudi's real classes run on the CPU, with or without Gaudi's software installed."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace


def run_on_cpu():
    # An installed vllm-gaudi would register its platform, which opens the device.
    os.environ["VLLM_PLUGINS"] = ""
    _stand_in_for_habana()
    _unpin_memory()
    _copy_to_cpu()


def _stand_in_for_habana():
    """Answer the one question asked on import, so that any use of the hardware is an error."""
    if find_spec("habana_frameworks") is None:
        for name in ("habana_frameworks", "habana_frameworks.torch"):
            sys.modules[name] = ModuleType(name)
        eager = SimpleNamespace(internal=SimpleNamespace(is_lazy=lambda: False))
        sys.modules["habana_frameworks.torch"].utils = eager


def _unpin_memory():
    """Pinning needs an accelerator. vLLM's modules each copy the flag as they load."""
    import_module("vllm.utils.torch_utils")
    for name, module in list(sys.modules.items()):
        if name.startswith("vllm.") and "PIN_MEMORY" in vars(module):
            module.PIN_MEMORY = False


def _copy_to_cpu():
    utils = import_module("vllm_gaudi.utils")
    for helper in (utils.async_h2d_copy, utils.async_h2d_update):
        helper.__defaults__ = tuple("cpu" if d == "hpu" else d for d in helper.__defaults__)
