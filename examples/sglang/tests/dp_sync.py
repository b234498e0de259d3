"""Run the data-parallel attention handshake for one rank, with no process group."""

from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import torch
from engine import call

try:
    from sglang.srt.managers.scheduler_components.dp_attn import prepare_mlp_sync_batch_raw
    from sglang.srt.runtime_context import get_parallel
except ImportError:  # older releases
    from sglang.srt.managers.scheduler_dp_attn_mixin import prepare_mlp_sync_batch_raw

    get_parallel = None

ONE_RANK = SimpleNamespace(
    cpu_group=None, world_size=1, rank_in_group=0, active_ranks_cpu=torch.ones(1)
)


def gather_from_one_rank(gathered, local, group):
    gathered.copy_(local)


def logprob_rows_announced(batch):
    """The rows of logits that each rank is told to expect from `batch`."""
    with (
        patch("torch.distributed.all_gather_into_tensor", gather_from_one_rank),
        patch("sglang.srt.distributed.parallel_state._TP", ONE_RANK, create=True),
        get_parallel().override(tp_group=ONE_RANK) if get_parallel else nullcontext(),
    ):
        call(
            prepare_mlp_sync_batch_raw,
            local_batch=batch,
            model_runner=SimpleNamespace(
                spec_algorithm=batch.spec_algorithm, model_config=batch.model_config
            ),
            dp_size=1,
            attn_tp_size=1,
            attn_cp_size=1,
            tp_group=ONE_RANK,
            get_idle_batch=None,
            disable_cuda_graph=True,
            require_mlp_tp_gather=True,
            disable_overlap_schedule=False,
            offload_tags=set(),
        )
    return batch.global_num_tokens_for_logprob
