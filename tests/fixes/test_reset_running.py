"""Requests go on unharmed after the prefix cache is reset while they run."""

import pytest
from gaudi_engine import Request, answers, letters
from reference import expected


@pytest.mark.parametrize("async_scheduling", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("step", [1, 4])
def test_a_reset_changes_no_answer(async_scheduling, step):
    batch = [Request(letters(9), max_tokens=12), Request(letters(140), max_tokens=12)]
    got = answers(batch, reset_at=step, preempts=True, async_scheduling=async_scheduling)
    assert got == expected(batch)
