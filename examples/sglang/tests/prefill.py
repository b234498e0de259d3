"""Run SGLang's LogitsProcessor on a random prefill, beside a plain log-softmax of it."""

from dataclasses import dataclass
from types import SimpleNamespace

import torch
from settings import publish_settings
from sglang.srt.layers.logits_processor import LogitsMetadata, LogitsProcessor
from sglang.srt.model_executor.forward_batch_info import ForwardMode
from torch.testing import assert_close

HIDDEN = 8
VOCAB = 97

# Each setting has two names: later releases read the second.
CHUNK_SWITCH = ("SGLANG_ENABLE_LOGITS_PROCESSER_CHUNK", "SGLANG_ENABLE_LOGPROB_CHUNK")
CHUNK_SIZE = ("SGLANG_LOGITS_PROCESSER_CHUNK_SIZE", "SGLANG_LOGPROB_CHUNK_SIZE")


@dataclass
class Prompt:
    length: int
    start: int = 0  # the first position to score; `length` scores none
    top_k: int = 2
    token_ids: tuple[int, ...] | None = (3, 5)


class Prefill:
    """One batch. Making it runs the processor, with the environment as it stands."""

    def __init__(self, prompts, logits_buffer=None):
        self.prompts = prompts
        self.scored = [prompt.length - prompt.start for prompt in prompts]
        lengths = [prompt.length for prompt in prompts]

        random = torch.Generator().manual_seed(0)
        self.head = SimpleNamespace(weight=torch.randn(VOCAB, HIDDEN, generator=random))
        self.hidden = torch.randn(sum(lengths), HIDDEN, generator=random)
        self.targets = torch.randint(VOCAB, (sum(self.scored),), generator=random)

        metadata = LogitsMetadata(
            forward_mode=ForwardMode.EXTEND,
            next_token_logits_buffer=logits_buffer,
            extend_return_logprob=True,
            extend_return_top_logprob=True,
            extend_token_ids_logprob=True,
            extend_seq_lens=torch.tensor(lengths),
            extend_seq_lens_cpu=lengths,
            extend_logprob_start_lens_cpu=[prompt.start for prompt in prompts],
            extend_logprob_pruned_lens_cpu=self.scored,
            extend_input_logprob_token_ids_gpu=self.targets,
            top_logprobs_nums=[prompt.top_k for prompt in prompts],
            token_ids_logprobs=[prompt.token_ids and list(prompt.token_ids) for prompt in prompts],
        )
        publish_settings()
        processor = LogitsProcessor(SimpleNamespace(vocab_size=VOCAB), skip_all_gather=True)
        self.output = processor(None, self.hidden, self.head, metadata)
        # From 1.0 the processor returns tensors, and the scheduler turns them into rows.
        if hasattr(self.output, "finalize_input_logprobs"):
            self.output.finalize_input_logprobs()

    def assert_equals_plain_log_softmax(self):
        output = self.output
        assert len(output.input_top_logprobs_val) == len(self.prompts)
        assert len(output.input_token_ids_logprobs_val) == len(self.prompts)

        all_logits = (self.hidden @ self.head.weight.T).split([p.length for p in self.prompts])
        targets = self.targets.split(self.scored)
        target_logprobs = output.input_token_logprobs.split(self.scored)
        for i, (prompt, logits) in enumerate(zip(self.prompts, all_logits, strict=True)):
            logprobs = logits[prompt.start :].log_softmax(dim=-1)
            top = logprobs.topk(prompt.top_k)
            assert_close(output.next_token_logits[i], logits[-1])
            assert_close(target_logprobs[i], logprobs[range(len(logprobs)), targets[i]])
            assert_rows(output.input_top_logprobs_val[i], top.values)
            assert output.input_top_logprobs_idx[i] == top.indices.tolist()
            if prompt.token_ids:
                token_ids = list(prompt.token_ids)
                assert_rows(output.input_token_ids_logprobs_val[i], logprobs[:, token_ids])
                assert output.input_token_ids_logprobs_idx[i] == [token_ids] * len(logprobs)


def assert_rows(rows, expected):
    assert len(rows) == len(expected)
    assert_close(torch.tensor(rows).reshape(expected.shape), expected)
