"""Run the fixes' tests where vllm-gaudi is at hand, and skip them elsewhere."""

import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

MISSING = [name for name in ("torch", "vllm", "vllm_gaudi") if find_spec(name) is None]


class SkippedModule(pytest.Module):
    def collect(self):
        pytest.skip(f"needs {', '.join(MISSING)}: run it with `gpatch test`")


def pytest_pycollect_makemodule(module_path, parent):
    return SkippedModule.from_parent(parent, path=module_path) if MISSING else None


if not MISSING:
    # The helpers must be importable in each of pytest's import modes.
    sys.path.insert(0, str(Path(__file__).parent))
    from gaudi_on_cpu import run_on_cpu

    run_on_cpu()
