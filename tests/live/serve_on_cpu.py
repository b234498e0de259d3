"""Usage: python serve_on_cpu.py PORT [MODEL_DIRECTORY]

Run `vllm serve` on 127.0.0.1, with the CPU in place of a Gaudi. vllm and vllm_gaudi come from
PYTHONPATH. The default model is the small one of tests/fixes.
"""

import sys
from importlib import import_module
from pathlib import Path

# The engine's process imports this file too, and needs the same stand-ins.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "fixes"))
import_module("gaudi_on_cpu").run_on_cpu()
import_module("gaudi_hardware").CpuAsDevice().__enter__()


def serve(port, model=None):
    sys.argv = [
        *("vllm", "serve", model or import_module("tiny_model").path()),
        *("--host", "127.0.0.1", "--port", port, "--enforce-eager"),
        *("--max-model-len", "512", "--max-num-seqs", "8", "--num-gpu-blocks-override", "32"),
    ]
    import_module("vllm.entrypoints.cli.main").main()


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    serve(*sys.argv[1:])
