"""Make SGLang importable on a machine that has no GPU."""

import os

import pytest
import stand_ins
import torch

pytest.register_assert_rewrite("prefill")

os.environ["TORCHDYNAMO_DISABLE"] = "1"
torch.set_num_threads(1)  # the tensors are tiny, and more threads only wait for each other
stand_ins.install()
