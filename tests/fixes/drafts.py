"""Run a batch under speculation, and count the drafts that were accepted.

A model with random weights seldom repeats itself, so the n-gram drafter is seldom right. Given the
right answers, `speculate` drafts from those instead, with mistakes and of every length.
"""

import random
from collections import Counter
from unittest.mock import patch

from tiny_model import tokens


def speculate(engine, batch, right=None, reset_at=None):
    """Return the outcome, and the number of accepted drafts by the index of their request."""
    runner, accepted = engine.runner, Counter()
    real = runner.drafter.propose

    def propose(most, new_tokens, *args):
        drafts = real(most, new_tokens, *args)
        for row, name in enumerate(runner.input_batch.req_ids):
            index, output = int(name.split("-")[0]), runner.requests[name].output_token_ids
            accepted[index] += len(new_tokens[row][1:])
            if right and new_tokens[row]:
                rng = random.Random(f"{index} {len(output)}")
                coming = right[index].tokens[len(output) :][
                    : rng.choice([rng.randint(0, most), most])
                ]
                drafts[row] = [token if rng.random() < 0.8 else tokens("?")[0] for token in coming]
        return drafts

    with patch.object(runner.drafter, "propose", propose):
        return engine.run_here(batch, reset_at), accepted
