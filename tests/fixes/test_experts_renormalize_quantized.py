"""Quantized experts get the routing weights that the model asks for.

The quantized kernels have no stand-in, so no engine starts. The real routing code runs, up to them.
"""

from pkgutil import resolve_name
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

METHODS = [
    "hpu_fp8:HPUFp8MoEMethod",
    "hpu_compressed_tensors:HPUCompressedTensorsW8A8Fp8MoEMethod",
    "hpu_compressed_tensors:HPUCompressedTensorsWNA16MoEMethod",
]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("renormalize", "right"), [(False, [0.6, 0.2]), (True, [0.75, 0.25])])
def test_the_weights_that_reach_the_kernel(method, renormalize, right):
    hidden = torch.zeros(1, 8)
    layer = SimpleNamespace(
        activation="silu",
        moe_config=SimpleNamespace(dp_size=1, is_sequence_parallel=False),
        moe_op=Mock(return_value=hidden),
        renormalize=renormalize,
        top_k=2,
        use_grouped_topk=False,
    )
    logits = torch.tensor([[0.1, 0.6, 0.1, 0.2]]).log()
    resolve_name(f"vllm_gaudi.ops.{method}").apply_monolithic(None, layer, hidden, logits)
    _, experts, weights = layer.moe_op.call_args.args
    assert experts.tolist() == [[1, 3]]
    assert weights[0].tolist() == pytest.approx(right)
