"""Qwen3-Next never skips a prefix for which it has no state, and says that the cache is off."""

from unittest.mock import patch

from families import QWEN3_NEXT
from gaudi_engine import Request, letters, with_engine
from reference import expected
from vllm_gaudi import platform


def test_a_shared_prefix_with_prefix_caching_asked_for():
    batch = [Request(letters(590) + end, at=at, logprobs=1) for at, end in [(0, "x"), (12, "y")]]
    with patch.object(platform.logger, "warning") as warning:
        got, warnings = with_engine(
            lambda engine: (engine.run_here(batch).answers, str(warning.call_args_list)),
            family=QWEN3_NEXT,
            enable_prefix_caching=True,
        )
    assert got == expected(batch, QWEN3_NEXT)
    assert "Prefix caching is not supported" in warnings
