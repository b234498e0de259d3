"""Make SGLang importable on a machine that has no GPU."""

import os
import sys
from importlib.util import find_spec

import orjson
import pytest
import stand_ins
import torch

pytest.register_assert_rewrite("prefill")

os.environ["TORCHDYNAMO_DISABLE"] = "1"
torch.set_num_threads(1)  # the tensors are tiny, and more threads only wait for each other
stand_ins.install()

# SGLang 1.0 imports meteorjson, a compiled fork of orjson with the same API. No fix concerns JSON,
# so the tests use orjson and need not install the fork.
if not find_spec("meteorjson"):
    sys.modules["meteorjson"] = orjson
