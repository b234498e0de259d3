"""SGLang's Scheduler, with no GPU worker behind it.

Scheduler.__init__ starts a worker, sockets and a watchdog, so the attributes are set here instead,
for all releases at once. One that is left out raises AttributeError. The methods, pools, prefix
cache, policy, batches and requests are SGLang's own.
"""

from types import SimpleNamespace

import torch
from settings import publish_settings
from sglang.srt.disaggregation.utils import DisaggregationMode
from sglang.srt.managers.schedule_batch import ScheduleBatch
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.mem_cache.allocator import TokenToKVPoolAllocator
from sglang.srt.mem_cache.cache_init_params import CacheInitParams
from sglang.srt.mem_cache.memory_pool import ReqToTokenPool
from sglang.srt.mem_cache.radix_cache import RadixCache
from sglang.srt.speculative.spec_info import SpeculativeAlgorithm

CONTEXT = 512
KV_TOKENS = 4096
VOCAB = 1000

FEATURES_OFF = (
    "enable_dynamic_chunking",
    "enable_fpm",
    "enable_hicache_storage",
    "enable_hierarchical_cache",
    "enable_hisparse",
    "enable_lmcache",
    "enable_lora",
    "enable_metrics",
    "enable_overlap",
    "enable_priority_preemption",
    "enable_priority_scheduling",
    "enable_skip_finishing_decode",
    "enable_unified_cache_external_linker",
    "is_hybrid_swa",
    "is_mixed_chunk",
    "require_mlp_sync",
    "try_preemption",
    "use_ngram_embedding",
)
UNSET = (
    "_pending_chunked_abort_req",
    "chunked_req",
    "dllm_config",
    "dynamic_chunk_sizer",
    "hisparse_coordinator",
    "last_batch",
    "max_new_tokens_limit",
    "max_queued_requests",
    "min_free_slots_delayer",
    "prefill_delayer",
    "priority_scheduling_preemption_threshold",
    "scheduler_stage_metrics",
    "sliding_window_size",
    "tokenizer",
    "truncation_align_size",
)
FEATURES_OFF_FROM_1_0 = (
    "enable_session_radix_cache",
    "is_hybrid_ssm",
    "schedule_low_priority_values_first",
)
UNSET_FROM_1_0 = (
    "_embedding_preserve_last_token_id",
    "_linker_ingress_pending",
    "disagg_prefill_bootstrap_queue",
    "disagg_prefill_transfer_queue",
    "uocr_runtime",
)


def build_scheduler(slots, chunk_size, batch_limit):
    server_args = publish_settings(pp_max_micro_batch_size=batch_limit)
    rows = ReqToTokenPool(slots, CONTEXT, "cpu", enable_memory_saver=False)
    tokens = TokenToKVPoolAllocator(KV_TOKENS, torch.float32, "cpu", kvcache=None, need_sort=False)
    cache = RadixCache(CacheInitParams(False, rows, tokens, page_size=1))

    scheduler = Scheduler.__new__(Scheduler)
    vars(scheduler).update(
        **dict.fromkeys(FEATURES_OFF, False),
        **dict.fromkeys(UNSET, None),
        server_args=server_args,
        req_to_token_pool=rows,
        token_to_kv_pool_allocator=tokens,
        tree_cache=cache,
        spec_algorithm=SpeculativeAlgorithm.NONE,
        disaggregation_mode=DisaggregationMode.NULL,
        running_batch=ScheduleBatch(reqs=[]),
        waiting_queue=[],
        grammar_queue=[],
        page_size=1,
        pp_size=1,
        chunked_prefill_size=chunk_size,
        max_running_requests=slots,
        max_req_len=CONTEXT,
        max_req_input_len=CONTEXT,
        max_prefill_tokens=KV_TOKENS,
        max_total_num_tokens=KV_TOKENS,
        new_token_ratio=1.0,
        min_new_token_ratio=1.0,
        new_token_ratio_decay=0.0,
        max_prefill_bs=0,
        decode_mem_cache_buf_multiplier=1,
        processed_tokens_counter=0,
        prefill_decode_interval=0,
        _prefill_decode_interval_remaining=0,
        **idle_collaborators(),
    )
    if hasattr(Scheduler, "init_schedule_planner"):
        add_planner(scheduler)
    else:
        from sglang.srt.managers.schedule_policy import SchedulePolicy

        scheduler.policy = SchedulePolicy("fcfs", cache, False, False, False)
    return scheduler


def set_disaggregation_mode(scheduler, mode):
    """From 1.0, the scheduler reads its mode from the process-wide settings."""
    if isinstance(getattr(Scheduler, "disaggregation_mode", None), property):
        from sglang.srt.runtime_context import get_context

        get_context().override("test", disaggregation_mode=mode.value)
    else:
        scheduler.disaggregation_mode = mode


def add_planner(scheduler):
    """From 1.0, a planner replaces the policy, and each request is in one of several lists."""
    from sglang.srt.managers.scheduler import IndexedReqList, ListKind
    from sglang.srt.sampling.sampling_params_pool import SamplingParamsPool

    rows = len(scheduler.req_to_token_pool.req_to_token)
    vars(scheduler).update(
        **dict.fromkeys(FEATURES_OFF_FROM_1_0, False),
        **dict.fromkeys(UNSET_FROM_1_0, None),
        schedule_policy="fcfs",
        chunked_reqs=IndexedReqList(ListKind.CHUNKED, abort=scheduler._abort_chunked),
        sampling_params_pool=SamplingParamsPool(rows, VOCAB, "cpu"),
        output_streamer=SimpleNamespace(stream_output=None),
        invariant_checker=SimpleNamespace(
            expect_output=lambda req: None, check_admitted=lambda reqs: None
        ),
    )
    scheduler.beam_coordinator.pending_member_rows_of = lambda reqs: 0
    scheduler.kv_events_publisher.storage_publishes_kv_events = False
    scheduler.model_config.token_id_vocab_size = VOCAB
    scheduler.init_running_status()
    scheduler.init_schedule_planner()
    scheduler.init_request_retirer()


def idle_collaborators():
    """The parts that serve the model, metrics, grammars, beams and data parallelism."""

    def unchanged(batch, **_):
        return batch

    return {
        "model_config": SimpleNamespace(
            vocab_size=VOCAB, hf_eos_token_id=None, is_matryoshka=False, is_encoder_decoder=False
        ),
        "tp_worker": SimpleNamespace(
            model_runner=SimpleNamespace(
                attn_backend=None, mambaish_config=None, prefill_aware_swa=False
            )
        ),
        "current_scheduler_metrics_enabled": lambda: False,
        "metrics_reporter": SimpleNamespace(enable_metrics=False),
        "kv_events_publisher": SimpleNamespace(enable_kv_cache_events=False),
        "load_inquirer": SimpleNamespace(_get_num_pending_tokens=lambda chunk_deduct: 0),
        "new_token_ratio_tracker": SimpleNamespace(current=1.0, decay_step=lambda: None),
        "grammar_manager": SimpleNamespace(
            has_waiting_grammars=lambda: False, process_req_with_grammar=lambda req: False
        ),
        "beam_coordinator": SimpleNamespace(pending_member_rows=lambda batch: 0),
        "ngram_embedding_manager": SimpleNamespace(prepare_for_forward=unchanged),
        "dp_attn_adapter": SimpleNamespace(
            maybe_prepare_mlp_sync_batch=unchanged, maybe_convert_decode_to_extend=unchanged
        ),
    }
