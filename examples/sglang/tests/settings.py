"""SGLang's process-wide settings, for one rank on the CPU."""

from sglang.srt.server_args import ServerArgs, set_global_server_args_for_scheduler

try:
    from sglang.srt.runtime_context import SpawnRanks, publish
except ImportError:  # older releases publish no ranks
    publish = None


def publish_settings(**settings):
    """Make and publish ServerArgs. The model path "dummy" stops it from loading a model."""
    server_args = ServerArgs(
        model_path="dummy", device="cpu", attention_backend="torch_native", page_size=1, **settings
    )
    if publish:
        publish(server_args, role="scheduler", ranks=SpawnRanks(world_rank=0))
    else:
        set_global_server_args_for_scheduler(server_args)
    return server_args
