"""With latent attention, a chunk reads its own request's blocks under contiguous attention."""

from families import DEEPSEEK
from gaudi_engine import CONTIGUOUS, Request, answers, letters
from reference import expected


def test_chunks_between_another_requests_decodes():
    batch = [Request("decodes", logprobs=1), Request(letters(300), at=1, logprobs=1)]
    got = answers(batch, family=DEEPSEEK, max_num_batched_tokens=128, **CONTIGUOUS)
    assert got == expected(batch, DEEPSEEK)
