"""A request reads a block of the prefix cache only after the block has been written."""

from unittest.mock import DEFAULT, patch

from gaudi_engine import Request, answers, letters, with_engine
from reference import answer, expected
from vllm.config import KVTransferConfig
from vllm.distributed.kv_transfer import get_kv_transfer_group


def test_two_prompts_with_one_beginning_arrive_together():
    """They take the rows of the two that leave, and the reader is then swapped ahead."""
    shared = letters(256)
    batch = [
        Request("leaves", max_tokens=2),
        Request("leaves too", max_tokens=2),
        Request("stays"),
        Request(shared + "writer", at=2),
        Request(shared + "reader", at=2),
    ]
    assert answers(batch, async_scheduling=False) == expected(batch)


def reading_from_a_decode():
    """The second prompt hits the block that the first request completes in the same step."""
    writer = Request(letters(126))
    reader = Request(writer.prompt + answer(writer).text[:2] + "z", at=2, logprobs=0)
    return [writer, reader, Request("these two"), Request("bring padding")]


def test_a_prompt_hits_the_block_that_a_decode_completes_in_the_same_step():
    batch = reading_from_a_decode()
    assert answers(batch, async_scheduling=False) == expected(batch)


def test_a_kv_connector_does_not_see_the_extra_pass(tmp_path):
    """A connector that counts layers would lose its place if a pass called it once more."""
    batch = reading_from_a_decode()
    config = KVTransferConfig(
        kv_connector="ExampleConnector",
        kv_role="kv_both",
        kv_connector_extra_config={"shared_storage_path": str(tmp_path)},
    )

    def job(engine):
        hooks = dict.fromkeys(["start_load_kv", "wait_for_layer_load", "save_kv_layer"], DEFAULT)
        with patch.multiple(get_kv_transfer_group(), **hooks) as calls:
            outcome = engine.run_here(batch)
        return outcome.answers, {name for name, hook in calls.items() if hook.called}

    got, called = with_engine(job, async_scheduling=False, kv_transfer_config=config)
    assert got == expected(batch)
    assert called == {"start_load_kv"}
