"""With nothing set, a large logprob prefill is computed 2,048 rows at a time."""

import pytest
import torch
from prefill import CHUNK_SIZE, CHUNK_SWITCH, VOCAB, Prefill, Prompt
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode

CHUNK = 2048


class LogitsWatch(TorchDispatchMode):
    """Sees each [rows, vocabulary] tensor that torch makes, and how long its memory lives."""

    def __init__(self):
        super().__init__()
        self.most_rows = 0
        self.peak_bytes = 0
        self.live = {}

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and result.shape[1:] == (VOCAB,):
            storage = result.untyped_storage()
            self.live = {ref: size for ref, size in self.live.items() if not ref.expired()}
            self.live[StorageWeakRef(storage)] = storage.nbytes()
            self.peak_bytes = max(self.peak_bytes, sum(self.live.values()))
            self.most_rows = max(self.most_rows, len(result))
        return result


def watch_prefill(rows):
    with LogitsWatch() as watch:
        Prefill([Prompt(rows, token_ids=(3,))])
    return watch


@pytest.fixture(autouse=True)
def nothing_set(monkeypatch):
    for name in CHUNK_SWITCH + CHUNK_SIZE:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("rows", [CHUNK + 1, 7800])
def test_no_logits_tensor_is_taller_than_a_chunk(rows):
    assert watch_prefill(rows).most_rows == CHUNK


def test_peak_memory_stops_growing_with_the_batch():
    assert 0 < watch_prefill(4 * CHUNK).peak_bytes <= watch_prefill(2 * CHUNK).peak_bytes


def test_values_equal_a_plain_log_softmax():
    prompts = [Prompt(CHUNK), Prompt(2, start=2), Prompt(3000, start=500), Prompt(2, start=1)]

    Prefill(prompts).assert_equals_plain_log_softmax()


def test_batch_that_fits_a_chunk_is_computed_whole():
    assert watch_prefill(CHUNK).most_rows == CHUNK


def test_the_variable_turns_chunking_off(monkeypatch):
    for name in CHUNK_SWITCH:
        monkeypatch.setenv(name, "0")

    assert watch_prefill(CHUNK + 1).most_rows == CHUNK + 1


def test_chunks_stay_out_of_the_graph_logits_buffer():
    # Two requests make a buffer of two rows, which is also the height of the last chunk.
    buffer = torch.zeros(2, VOCAB)

    prefill = Prefill([Prompt(CHUNK), Prompt(2)], logits_buffer=buffer)

    assert not buffer.any()
    prefill.assert_equals_plain_log_softmax()
