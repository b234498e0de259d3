"""Under speculation, a step may hold nothing but a part of a prompt."""

from gaudi_engine import Request, answers, letters, ngram
from reference import expected


def test_a_prompt_of_three_chunks():
    batch = [Request(letters(300))]
    assert answers(batch, max_num_batched_tokens=128, **ngram()) == expected(batch)
