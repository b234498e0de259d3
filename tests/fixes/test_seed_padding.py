"""A seeded request draws once in a step, however its batch is padded."""

from gaudi_engine import Request, answers
from reference import expected


def test_the_first_of_three_requests_in_a_batch_of_four_rows():
    batch = [Request("seeded", temperature=2.0, seed=1), Request("second"), Request("third")]
    assert answers(batch) == expected(batch)
