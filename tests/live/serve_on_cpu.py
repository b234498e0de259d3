"""Run `vllm serve` on 127.0.0.1, with the CPU in place of a Gaudi.

vllm and vllm_gaudi come from PYTHONPATH. Options that are not listed here go to `vllm serve`.
"""

import sys
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

# The engine's process imports this file too, and needs the same stand-ins.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "fixes"))
import_module("gaudi_on_cpu").run_on_cpu()
import_module("gaudi_hardware").CpuAsDevice().__enter__()


def parse():
    parser = ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("port")
    parser.add_argument("--model", help="a directory; the default is the tests' small Llama")
    parser.add_argument("--lora", action="store_true", help="serve an adapter for the small Llama")
    return parser.parse_known_args()


def serve(arguments, options):
    tiny_model = import_module("tiny_model")
    if arguments.lora:
        options += ["--enable-lora", "--lora-modules", f"adapter={tiny_model.adapter_path(1)}"]
    sys.argv = [
        *("vllm", "serve", arguments.model or tiny_model.path()),
        *("--host", "127.0.0.1", "--port", arguments.port, "--enforce-eager"),
        *("--max-model-len", "512", "--max-num-seqs", "8", "--num-gpu-blocks-override", "32"),
        *options,
    ]
    import_module("vllm.entrypoints.cli.main").main()


if __name__ == "__main__":
    serve(*parse())
