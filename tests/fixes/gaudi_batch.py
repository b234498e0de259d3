"""Drive the real InputBatch and samplers with the calls that the HPU model runner makes."""

from itertools import accumulate
from types import SimpleNamespace

import torch
from vllm.sampling_params import SamplingParams
from vllm.v1.sample.logits_processor import build_logitsprocs
from vllm.v1.sample.rejection_sampler import RejectionSampler
from vllm.v1.sample.sampler import Sampler
from vllm.v1.spec_decode.metadata import SpecDecodeMetadata
from vllm_gaudi.utils import async_h2d_copy, async_h2d_update
from vllm_gaudi.v1.worker.hpu_input_batch import CachedRequestState, InputBatch

CPU = torch.device("cpu")
VOCAB = 32
MAX_REQUESTS = 8
PROMPT = (30, 30, 30)
BEST, SECOND, THIRD = 5, 6, 7

# These tests do without CpuAsDevice, so that torch.compile can trace the sampler.
for helper in (async_h2d_copy, async_h2d_update):
    helper.__defaults__ = tuple("cpu" if d == "hpu" else d for d in helper.__defaults__)


def ranked(*tokens, rows=1, step=1.0):
    """Logits that prefer the tokens in the order given, and tie all others behind them."""
    tokens = tokens or (BEST, SECOND, THIRD)
    logits = torch.zeros(rows, VOCAB)
    for place, token in enumerate(tokens):
        logits[:, token] = (len(tokens) - place) * step
    return logits


def vllm_processors(speculative=False, custom=()):
    config = SimpleNamespace(
        speculative_config=speculative,
        scheduler_config=SimpleNamespace(max_num_seqs=MAX_REQUESTS),
    )
    return build_logitsprocs(config, CPU, False, False, custom)


class Batch:
    def __init__(self, speculative=False, custom=()):
        torch.manual_seed(0)
        self.requests = {}
        self.sampler = Sampler()
        self.input_batch = InputBatch(
            max_num_reqs=MAX_REQUESTS,
            max_model_len=64,
            max_num_batched_tokens=64,
            device=CPU,
            pin_memory=False,
            vocab_size=VOCAB,
            block_sizes=[16],
            kernel_block_sizes=[16],
            logitsprocs=vllm_processors(speculative, custom),
            is_spec_decode=speculative,
        )

    def add(self, name, *, prompt=PROMPT, outputs=(), computed=0, bad_words=None, **params):
        """Add a request, which is greedy unless it has a temperature."""
        sampling_params = SamplingParams(**{"temperature": 0.0, **params})
        # The front end fills this in, with a tokenizer.
        sampling_params._bad_words_token_ids = bad_words
        self.requests[name] = CachedRequestState(
            req_id=name,
            prompt_token_ids=list(prompt),
            mm_features=[],
            sampling_params=sampling_params,
            generator=None,
            block_ids=([0],),
            num_computed_tokens=computed,
            output_token_ids=list(outputs),
        )
        self.input_batch.add_request(self.requests[name])
        self.input_batch.refresh_sampling_metadata()

    def remove(self, name):
        del self.requests[name]
        self.input_batch.condense([self.input_batch.remove_request(name)])
        self.input_batch.refresh_sampling_metadata()

    def swap(self, first, second):
        index = self.input_batch.req_id_to_index
        self.input_batch.swap_states(index[first], index[second])

    def set_computed(self, name, count):
        """Record the scheduler's count of tokens computed before this step."""
        self.input_batch.num_computed_tokens_cpu[self.input_batch.req_id_to_index[name]] = count

    def metadata(self, *names, pad_to=0, skip_copy=False):
        names += names[:1] * (pad_to - len(names))
        selection = [(name, self.requests[name].output_token_ids) for name in names]
        return self.input_batch.make_selective_sampling_metadata(selection, skip_copy=skip_copy)

    def sample(self, *names, logits=None, pad_to=0, skip_copy=False):
        """Sample a token for each name. Every row gets the same logits unless it has its own."""
        logits = ranked() if logits is None else logits
        logits = logits.expand(max(pad_to, len(names)), VOCAB).clone()
        metadata = self.metadata(*names, pad_to=pad_to, skip_copy=skip_copy)
        return self.sampler(logits, metadata).sampled_token_ids.flatten().tolist()[: len(names)]

    def verify(self, drafts, logits, pad_to=0):
        """Run a speculative step on {name: draft tokens}, and return each request's new tokens.

        Every request, and each empty place up to pad_to, gets the same number of logits rows.
        """
        places = [*drafts.values(), *[[]] * (pad_to - len(drafts))]
        layout = _verify_layout(places)
        logits = logits.expand(len(layout.logits_indices), VOCAB).clone()
        metadata = self.metadata(*drafts, pad_to=len(logits))
        output = RejectionSampler(self.sampler)(layout, None, logits, metadata)
        tokens, _ = RejectionSampler.parse_output(output.sampled_token_ids, VOCAB)
        return tokens[: len(drafts)]


def _verify_layout(drafts):
    counts = [len(tokens) for tokens in drafts]
    longest = max(counts)
    rows = torch.arange(len(drafts) * (longest + 1)).view(len(drafts), -1)
    drafted = torch.arange(longest) < torch.tensor(counts).unsqueeze(1)
    return SpecDecodeMetadata(
        draft_token_ids=torch.tensor([t + [0] * (longest - len(t)) for t in drafts]).flatten(),
        num_draft_tokens=counts,
        cu_num_draft_tokens=torch.tensor(list(accumulate(counts))),
        cu_num_sampled_tokens=torch.tensor(list(accumulate(count + 1 for count in counts))),
        target_logits_indices=torch.where(drafted, rows[:, :-1], -1).flatten(),
        bonus_logits_indices=rows[:, 0] + torch.tensor(counts),
        logits_indices=rows.flatten(),
    )
