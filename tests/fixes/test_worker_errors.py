"""An exception on any worker stops the engine. The test runs two real workers."""

import threading
from contextlib import suppress

from gaudi_engine import Request, with_engine
from reference import expected

TWO_WORKERS = {
    "distributed_executor_backend": "mp",
    "tensor_parallel_size": 2,
    "env": {"VLLM_WORKER_MULTIPROC_METHOD": "fork"},
}


def fail_after_sampling(worker, rank):
    sample_tokens = worker.sample_tokens

    def sample_and_fail(grammar_output):
        sample_tokens(grammar_output)
        raise RuntimeError("a fault on one rank")

    if worker.rank == rank:
        worker.sample_tokens = sample_and_fail


def test_the_engine_learns_of_a_fault_on_the_rank_that_sends_no_output():
    def job(engine):
        executor, failed = engine.core.model_executor, threading.Event()
        # The server stops, and fails /health, through this callback.
        executor.register_failure_callback(failed.set)
        try:
            healthy = engine.run_here([Request("before")]).answers
            executor.collective_rpc(fail_after_sampling, args=(1,))
            with suppress(Exception):  # the answer and the shutdown race
                engine.run_here([Request("during", max_tokens=1)])
            return healthy, failed.wait(timeout=20)
        finally:
            executor.shutdown()

    healthy, failed = with_engine(job, **TWO_WORKERS)
    assert healthy == expected([Request("before")])
    assert failed
