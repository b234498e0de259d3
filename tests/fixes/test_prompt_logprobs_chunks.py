"""A request that sits out a step in the middle of its prompt keeps its earlier prompt logprobs."""

from drafts import speculate
from gaudi_engine import Request, forked, letters, ngram, with_engine
from reference import expected


def test_the_drafts_of_other_requests_use_up_a_step():
    batch = [Request(letters(count), max_tokens=30) for count in (2, 3)]
    batch.append(Request(letters(40), max_tokens=1, prompt_logprobs=1))
    right = expected(batch)

    def job(engine):
        outcome, _ = forked(speculate, engine, batch, right)
        return outcome.answers[-1]

    assert with_engine(job, max_num_batched_tokens=8, max_num_seqs=4, **ngram(3)) == right[-1]
