"""A count of -1 gives the logprobs of every token."""

from gaudi_engine import Request, answers
from reference import expected
from tiny_model import VOCAB_SIZE


def batch(everything):
    return [
        Request("sampled", max_tokens=3, logprobs=everything),
        Request("neighbour", max_tokens=2, logprobs=1),
        Request("prompt", at=6, max_tokens=1, prompt_logprobs=everything),
    ]


def test_of_the_sampled_tokens_and_of_the_prompt():
    assert answers(batch(-1), max_logprobs=-1) == expected(batch(VOCAB_SIZE))
