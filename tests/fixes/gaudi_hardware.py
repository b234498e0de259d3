"""Stand-ins for a Gaudi device and its software. docs/gaudi.md lists them, with their limits."""

import sys
from contextlib import nullcontext
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import gaudi_kernels
import torch
import torch._dynamo
import torch.distributed
from torch.overrides import TorchFunctionMode
from torch.utils._device import DeviceContext


def install():
    """Provide what Gaudi's PyTorch bridge does. To use the device, also enter CpuAsDevice."""
    _provide_habana_frameworks()
    _accept_gaudi_names()


def add_module(name, **attributes):
    module = ModuleType(name)
    module.__spec__ = ModuleSpec(name, loader=None, is_package=True)
    module.__path__ = []
    vars(module).update(attributes)
    sys.modules[name] = module
    parent, _, child = name.rpartition(".")
    if parent in sys.modules:
        setattr(sys.modules[parent], child, module)
    return module


class CpuAsDevice(TorchFunctionMode):
    """Runs the operations meant for the device "hpu" on the CPU, in the thread that enters it."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        kwargs.pop("pin_memory", None)
        if "device" in kwargs:
            kwargs["device"] = _cpu_for_hpu(kwargs["device"])
        replacement = _REPLACEMENTS.get(func, func)
        return replacement(*args, **kwargs)


def _cpu_for_hpu(value):
    return "cpu" if _is_device(value) and str(value).startswith("hpu") else value


def _is_device(value):
    return isinstance(value, str | torch.device)


def _to(tensor, *args, **kwargs):
    """A transfer copies. If host and device shared memory, a stale device tensor would not show."""
    if "device" in kwargs or any(map(_is_device, args)):
        kwargs["copy"] = True
    return tensor.to(*map(_cpu_for_hpu, args), **kwargs)


def _with_padded_index(operation, tensor, dim, index, *args, **kwargs):
    """The runner passes int32 indices padded with -1, which is taken to mean the last entry."""
    index = index.long()
    index = torch.where(index < 0, index + tensor.size(dim), index)
    return operation(tensor, dim, index, *args, **kwargs)


def _embedding(token_ids, *args, **kwargs):
    """The runner pads prompts with the token -1, whose embedding it never uses."""
    return torch.nn.functional.embedding(token_ids.relu(), *args, **kwargs)


_REPLACEMENTS = {
    torch.Tensor.to: _to,
    torch.Tensor.cpu: torch.Tensor.clone,
    torch.nn.functional.embedding: _embedding,
    **{
        method: partial(_with_padded_index, method)
        for method in (
            torch.Tensor.index_copy_,
            torch.Tensor.index_reduce_,
            torch.Tensor.index_select,
        )
    },
}


class _Finished:
    """A stream or an event. The CPU has finished each operation by the time it returns."""

    def record(self): ...
    def synchronize(self): ...
    def wait_stream(self, stream): ...


def _ignore(*args, **kwargs): ...


def _provide_habana_frameworks():
    hpu = add_module(
        "torch.hpu",
        Event=_Finished,
        Stream=_Finished,
        current_device=lambda: "cpu",
        current_stream=_Finished,
        stream=nullcontext,
        synchronize=_ignore,
        is_available=lambda: False,
        random=SimpleNamespace(manual_seed_all=_ignore),
    )
    add_module("habana_frameworks")
    add_module("habana_frameworks.torch", hpu=hpu, torch=torch)
    submodules = {
        "core": {"mark_step": _ignore},
        "hpex": {},
        "hpex.kernels": {
            "FusedSDPA": SimpleNamespace(apply=gaudi_kernels.fused_attention),
            "apply_rotary_pos_emb": gaudi_kernels.rotary_embedding,
            "RotaryPosEmbeddingMode": SimpleNamespace(BLOCKWISE="blockwise", PAIRWISE="pairwise"),
        },
        "hpex.normalization": {"FusedRMSNorm": SimpleNamespace(apply=gaudi_kernels.rms_norm)},
        "internal": {},
        "internal.bridge_config": {
            "env_setting": lambda name, value: nullcontext(),
            "get_pt_compile_only_mode": lambda: False,
        },
        "utils": {},
        "utils.experimental": {
            "_get_device_type": lambda: "cpu",
            "synDeviceType": SimpleNamespace(synDeviceGaudi2="gaudi2", synDeviceGaudi3="gaudi3"),
        },
        "utils.internal": {"is_lazy": lambda: False},
    }
    for name, attributes in submodules.items():
        add_module(f"habana_frameworks.torch.{name}", **attributes)
    torch.ops.hpu.mixture_of_experts = gaudi_kernels.MixtureOfExperts()


def _accept_gaudi_names():
    """Cover the places where "hpu", "hccl" and "hpu_backend" do not pass through CpuAsDevice."""

    class CpuGenerator(torch.Generator):
        def __new__(cls, device=None):
            return super().__new__(cls)

        def __init__(self, device=None): ...

    def over_gloo(create):
        return lambda *args, **kwargs: create(*args, **kwargs | {"backend": "gloo"})

    def set_default_device(context, device, original=DeviceContext.__init__):
        original(context, _cpu_for_hpu(device))

    torch.Generator = CpuGenerator
    DeviceContext.__init__ = set_default_device
    torch.distributed.init_process_group = over_gloo(torch.distributed.init_process_group)
    torch.distributed.new_group = over_gloo(torch.distributed.new_group)
    torch._dynamo.register_backend(lambda graph, *_, **__: graph.forward, name="hpu_backend")
