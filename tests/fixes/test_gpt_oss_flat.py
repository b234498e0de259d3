"""gpt-oss takes a prompt of more tokens than its hidden size."""

from families import GPT_OSS
from gaudi_engine import Request, answers, letters
from reference import expected


def test_a_prompt_bucket_wider_than_the_hidden_size():
    batch = [Request(letters(GPT_OSS.settings["hidden_size"] + 9), max_tokens=1, prompt_logprobs=0)]
    assert answers(batch, family=GPT_OSS) == expected(batch, GPT_OSS)
