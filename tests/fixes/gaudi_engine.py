"""Run requests on the real engine, step by step.

Importing vLLM is slow, so the test process does it once. Each engine starts in a fork of that
process. A batch can run in a fork of its engine, where it can crash without harm.
"""

import gc
import multiprocessing
import os
import random
import signal
import time
import traceback
from dataclasses import dataclass, field
from string import ascii_lowercase

import pytest
import tiny_model
import torch
import vllm_gaudi.models.llama4
import vllm_gaudi.models.qwen3_next
import vllm_gaudi.v1.worker.hpu_worker  # noqa: F401 (these three would load in every fork)
from gaudi_hardware import CpuAsDevice
from placeholders import add_placeholders
from vllm import LLM, PoolingParams, PoolingRequestOutput, SamplingParams
from vllm.lora.request import LoRARequest
from vllm.sampling_params import StructuredOutputsParams
from vllm_gaudi.platform import HpuPlatform
from vllm_gaudi.v1.worker.hpu_model_runner import HPU_TORCH_DTYPE_TO_STR_DTYPE

DEFAULTS = {
    "async_scheduling": True,
    "dtype": "float32",
    "enforce_eager": True,
    "max_model_len": 640,
    "max_num_batched_tokens": 2048,
    "max_num_seqs": 8,
    "num_gpu_blocks_override": 64,  # of 128 tokens each
    "use_tqdm_on_load": False,
}
# Options for with_engine. Use `combined` to join two that have an "env".
CONTIGUOUS = {"env": {"VLLM_CONTIGUOUS_PA": "true"}}  # which turns the prefix cache off
PLAIN_ATTENTION = {"env": {"VLLM_PROMPT_USE_FUSEDSDPA": "false"}}
LORA = {"enable_lora": True, "max_loras": 2, "max_lora_rank": 8, "lora_dtype": torch.float32}
MAX_STEPS = 1000
MAX_SECONDS = 120  # for one batch, so that a deadlock fails its test


class Request:
    """A prompt, the step at which it arrives, and options for SamplingParams. Greedy by default.

    `adapter` is the number of a LoRA adapter, or 0 for the base model.
    """

    def __init__(self, prompt, at=0, grammar=None, adapter=0, **options):
        self.prompt, self.at, self.grammar, self.adapter = prompt, at, grammar, adapter
        self.options = {"max_tokens": 8, "temperature": 0.0, **options}

    def __repr__(self):
        fields = {"at": self.at, "grammar": self.grammar, "adapter": self.adapter} | self.options
        return f"{type(self).__name__}({self.prompt!r}, **{fields})"

    def params(self):
        grammar = self.grammar and StructuredOutputsParams(**self.grammar)
        return SamplingParams(structured_outputs=grammar, **self.options)


class Embed(Request):
    """A request to an engine with runner="pooling". The options are those of PoolingParams."""

    def __init__(self, prompt, at=0, adapter=0, **options):
        super().__init__(prompt, at, adapter=adapter)
        self.options = {"task": "embed", **options}

    def params(self):
        return PoolingParams(**self.options)


@dataclass
class Vector:
    """The answer to an Embed, compared up to rounding."""

    values: list

    def __eq__(self, other):
        return self.values == pytest.approx(other.values, abs=1e-3)

    def __repr__(self):
        return f"Vector({[round(value, 3) for value in self.values[:3]]}...)"


@dataclass
class Answer:
    """Logprobs hold a {token: logprob} for each position, and are compared up to rounding."""

    tokens: list
    logprobs: list = field(default_factory=list, repr=False)
    prompt_logprobs: list = field(default_factory=list, repr=False)

    def __eq__(self, other):
        return (
            self.tokens == other.tokens
            and _close(self.logprobs, other.logprobs)
            and _close(self.prompt_logprobs, other.prompt_logprobs)
        )

    @property
    def text(self):
        return bytes(token for token in self.tokens if token < 256).decode(errors="replace")


def _close(ours, theirs):
    return len(ours) == len(theirs) and all(map(_position_is_close, ours, theirs))


def _position_is_close(ours, theirs):
    """Nearly equal tokens can trade places at the end of a top list, so values count by rank."""
    shared = ours.keys() & theirs.keys()
    by_token = [ours[token] for token in shared], [theirs[token] for token in shared]
    by_rank = sorted(ours.values()), sorted(theirs.values())
    return all(one == pytest.approx(other, abs=1e-3) for one, other in (by_token, by_rank))


@dataclass
class Outcome:
    answers: list
    preemptions: int


class Crash(Exception):
    """An exception in a forked process, with its traceback as the message."""


def letters(count, seed=0):
    """A prompt of that many tokens."""
    return "".join(random.Random(f"{count} {seed}").choices(ascii_lowercase, k=count))


def regex(pattern):
    return {"regex": pattern}


def ngram(count=2):
    """Options for speculation, with up to that many tokens from the n-gram drafter."""
    drafter = {"method": "ngram", "num_speculative_tokens": count}
    lookup = {"prompt_lookup_min": 1, "prompt_lookup_max": 3}
    return {"async_scheduling": False, "speculative_config": drafter | lookup}


def combined(*option_sets):
    """Join options for with_engine, and keep the environment variables of each."""
    joined = {"env": {}}
    for options in option_sets:
        joined |= options | {"env": joined["env"] | options.get("env", {})}
    return joined


def forked(function, *args, **kwargs):
    """Call the function in a copy of this process, and return its result or raise Crash."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def call():
        try:
            sender.send(function(*args, **kwargs))
        except Exception:
            sender.send(Crash(traceback.format_exc()))

    gc.freeze()  # or the copy's first collection would touch, and so copy, every page
    process = multiprocessing.get_context("fork").Process(target=call)
    process.start()
    sender.close()
    try:
        result = receiver.recv()
    except EOFError:
        result = Crash("the process was killed or ran out of time")
    process.join()
    if isinstance(result, Crash):
        raise result
    return result


def with_engine(job, *, family=None, model=None, env=None, placeholders=None, **options):
    """Start an engine in a fork, and return job(engine). The options are those of vllm.LLM.

    The engine runs the small Llama, the small model of a `family`, or the directory `model`.
    """
    model = model or tiny_model.path(family)

    def start_and_work():
        os.environ.update(env or {}, VLLM_ENABLE_V1_MULTIPROCESSING="0")
        _keep_float32()
        if placeholders:
            add_placeholders(filled=placeholders)
        with CpuAsDevice():
            return job(Engine(LLM(model, **DEFAULTS | options), family))

    return forked(start_and_work)


def answers(requests, *, reset_at=None, preempts=False, **options):
    """The answers to one batch. `preempts` makes sure that the batch causes a preemption."""
    outcome = with_engine(lambda engine: engine.run_here(requests, reset_at), **options)
    assert outcome.preemptions or not preempts, "the test needs a preemption, and none happened"
    return outcome.answers


def _keep_float32():
    """The platform switches to bfloat16, in which rounding depends on the rest of the batch."""
    check = HpuPlatform.check_and_update_config

    def check_but_keep_dtype(config):
        check(config)
        if config.model_config:
            config.model_config.dtype = torch.float32

    HPU_TORCH_DTYPE_TO_STR_DTYPE[torch.float32] = "auto"
    HpuPlatform.check_and_update_config = staticmethod(check_but_keep_dtype)


class Engine:
    def __init__(self, llm, family=None):
        self.llm, self.family = llm, family
        self.core = llm.llm_engine.engine_core.engine_core
        # This pays for lazy imports before any fork.
        pooling = llm.model_config.runner_type == "pooling"
        self.run_here([Embed("a") if pooling else Request("a", max_tokens=2)])

    @property
    def runner(self):
        return self.core.model_executor.driver_worker.worker.model_runner

    def run(self, requests, reset_at=None):
        """Run a batch on an unused copy of the engine. `reset_at` is a step that resets it."""
        return forked(self.run_here, requests, reset_at)

    def run_here(self, requests, reset_at=None):
        """Run a batch in this process."""
        signal.alarm(MAX_SECONDS)
        try:
            return self._run(requests, reset_at)
        finally:
            signal.alarm(0)

    def _run(self, requests, reset_at):
        engine, finished, seen = self.llm.llm_engine, {}, {}
        for step in range(MAX_STEPS):
            for number, request in enumerate(requests):
                if request.at == step:
                    self._add(str(number), request)
            self._wait_for_grammars()
            seen |= self.core.scheduler.requests
            if step == reset_at:
                assert self.llm.reset_prefix_cache(reset_running_requests=True)
            if engine.has_unfinished_requests():
                finished |= {int(o.request_id): _answer(o) for o in engine.step() if o.finished}
            if len(finished) == len(requests):
                preemptions = sum(request.num_preemptions for request in seen.values())
                return Outcome([finished[number] for number in sorted(finished)], preemptions)
        raise TimeoutError(f"the batch did not finish in {MAX_STEPS} steps")

    def _add(self, name, request):
        prompt, lora = {"prompt_token_ids": tiny_model.tokens(request.prompt)}, {}
        if number := request.adapter:
            directory = tiny_model.adapter_path(number, self.family)
            lora["lora_request"] = LoRARequest(f"adapter{number}", number, directory)
        self.llm.llm_engine.add_request(name, prompt, request.params(), **lora)

    def _wait_for_grammars(self):
        """They compile in a thread, whose timing must not decide the step of their request."""
        for request in self.core.scheduler.requests.values():
            while request.use_structured_output and not request.structured_output_request.grammar:
                time.sleep(0.001)


def _answer(output):
    if isinstance(output, PoolingRequestOutput):
        return Vector(output.outputs.data.flatten().tolist())

    def plain(positions):
        return [
            {token: entry.logprob for token, entry in position.items()}
            for position in positions or ()
            if position is not None
        ]

    [choice] = output.outputs
    return Answer(list(choice.token_ids), plain(choice.logprobs), plain(output.prompt_logprobs))
