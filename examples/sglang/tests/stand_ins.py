"""Import-time stand-ins for the GPU libraries that SGLang names at the top of its modules.

A stand-in can be imported, subclassed and used as a decorator. It has no truth value, so it
cannot choose a branch for the code under test.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

LIBRARIES = (
    "IPython",
    "sentencepiece",
    "sgl_kernel",
    "torchvision",
    "triton",
    "tvm_ffi",
    "vllm",
)
# From 1.0. It resizes images on the GPU, and cannot load without the real torchvision.
GPU_IMAGES = "sglang.srt.multimodal.exact_gpu_image_preprocess"
ANSWERS = {"triton.runtime.driver.active.get_current_target().backend": "cpu"}


class StandIn(type):
    """A class whose every attribute, and the result of every call, is another stand-in."""

    def __getattr__(cls, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return stand_in(f"{cls.__name__}.{name}")

    def __call__(cls, *args, **kwargs):
        return stand_in(f"{cls.__name__}()")

    def __bool__(cls):
        raise TypeError(f"{cls.__name__} is a stand-in, and is neither true nor false")


def stand_in(name):
    return ANSWERS.get(name) or StandIn(name, (), {})


class StandInModule(ModuleType):
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return stand_in(f"{self.__name__}.{name}")


class StandInImporter:
    def __init__(self, libraries):
        self.libraries = libraries

    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] in self.libraries:
            return ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        return StandInModule(spec.name)

    def exec_module(self, module):
        module.__version__ = "0"


def install():
    """Stand in for those of LIBRARIES that are not installed."""
    # These two look for optional libraries as they load, and must not find a stand-in.
    import_module("torch._dynamo")
    import_module("transformers.processing_utils")

    absent = {name for name in LIBRARIES if not find_spec(name)}
    sys.meta_path.append(StandInImporter(absent))
    if "torchvision" in absent:
        sys.modules[GPU_IMAGES] = StandInModule(GPU_IMAGES)
        sys.modules["transformers"].AutoImageProcessor = stand_in("AutoImageProcessor")
