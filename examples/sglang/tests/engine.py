"""Drive SGLang's Scheduler one pass at a time, in place of its event loop and its model."""

import inspect
from array import array

import torch
from cpu_scheduler import build_scheduler
from sglang.srt.managers.io_struct import TokenizedGenerateReqInput
from sglang.srt.managers.schedule_batch import ScheduleBatch
from sglang.srt.sampling.sampling_params import SamplingParams

SAMPLED_TOKEN = 7


def call(function, **offered):
    """Call `function` with those of the offered arguments that this release takes."""
    wanted = inspect.signature(function).parameters
    return function(**{name: value for name, value in offered.items() if name in wanted})


class Engine:
    def __init__(self, slots=4, chunk_size=64, batch_limit=None):
        self.scheduler = build_scheduler(slots, chunk_size, batch_limit or slots)
        self.tokens_used = 0

    def submit(self, name, length, max_new_tokens=100, return_logprob=False, logprob_start_len=-1):
        """Queue a request whose prompt shares no token with another, and return its Req."""
        prompt = range(self.tokens_used, self.tokens_used + length)
        self.tokens_used += length
        sampling_params = SamplingParams(max_new_tokens=max_new_tokens)
        sampling_params.normalize(None)
        takes_array = "array" in str(TokenizedGenerateReqInput.__annotations__["input_ids"])
        self.scheduler.handle_generate_request(
            call(
                TokenizedGenerateReqInput,
                rid=name,
                input_text="",
                input_ids=array("q", prompt) if takes_array else list(prompt),
                input_embeds=None,
                mm_inputs=None,
                token_type_ids=None,
                sampling_params=sampling_params,
                return_logprob=return_logprob,
                logprob_start_len=logprob_start_len,
                top_logprobs_num=0,
                token_ids_logprob=None,
                stream=False,
            )
        )
        return list(self.scheduler.waiting_queue)[-1]

    def step(self):
        """Run one pass of the event loop, and return its batch."""
        scheduler = self.scheduler
        batch = call(
            scheduler.get_next_batch_to_run,
            running_batch=scheduler.running_batch,
            last_batch=scheduler.last_batch,
        )
        if not isinstance(batch, ScheduleBatch):  # later releases return a plan
            batch, scheduler.running_batch = batch.batch_to_run, batch.running_batch

        batch.output_ids = torch.full((len(batch.reqs),), SAMPLED_TOKEN)
        for req in batch.reqs:
            if req is not scheduler.chunked_req:
                req.output_ids.append(SAMPLED_TOKEN)
        scheduler.last_batch = batch
        return batch

    def retract(self, req):
        """Take a decoding request's memory and queue it again, as a full KV cache does."""
        batch = self.scheduler.running_batch
        index = batch.reqs.index(req)
        if hasattr(batch, "release_req"):
            call(
                batch.release_req,
                idx=index,
                remaing_req_count=0,
                server_args=self.scheduler.server_args,
            )
        else:
            self.scheduler.request_retirer.retract(req, evict_for_req_count=0, offload_kv=False)
        batch.filter_batch(keep_indices=[i for i in range(len(batch.reqs)) if i != index])
        self.scheduler._add_request_to_queue(req, is_retracted=True)

    @property
    def waiting(self):
        return [req.rid for req in self.scheduler.waiting_queue]

    @property
    def free_slots(self):
        return self.scheduler.req_to_token_pool.available_size()
