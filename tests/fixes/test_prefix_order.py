"""A request reads a block of the prefix cache only after the block has been written."""

from gaudi_engine import Request, answers, letters
from reference import answer, expected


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


def test_a_prompt_hits_the_block_that_a_decode_completes_in_the_same_step():
    writer = Request(letters(126))
    reader = Request(writer.prompt + answer(writer).text[:2] + "z", at=2, logprobs=0)
    batch = [writer, reader, Request("these two"), Request("bring padding")]
    assert answers(batch, async_scheduling=False) == expected(batch)
