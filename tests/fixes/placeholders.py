"""A model of one behaviour that vllm-gaudi is reported to have on releases/v0.30.0.

Under async scheduling it appends -1 to each request's output tokens at every step, and replaces
that with the sampled token before the next sampling. Commit 091bbadd does neither.
"""

from vllm_gaudi.v1.worker.hpu_model_runner import HPUModelRunner

PLACEHOLDER = -1


def add_placeholders(filled):
    """Change the runner of this process. `filled` is "always" or "with penalties"."""
    sample_tokens, run_sampling = HPUModelRunner.sample_tokens, HPUModelRunner._run_sampling

    def sample_and_append(runner, grammar_output):
        output = sample_tokens(runner, grammar_output)
        if runner.use_async_scheduling:
            for req_id in runner.input_batch.prev_req_id_to_index:
                runner.requests[req_id].output_token_ids.append(PLACEHOLDER)
        return output

    def fill_and_sample(runner, *args, **kwargs):
        batch = runner.input_batch
        if filled == "always" or not batch.no_penalties:
            for req_id, row in (batch.prev_req_id_to_index or {}).items():
                request = runner.requests.get(req_id)
                if request and request.output_token_ids[-1:] == [PLACEHOLDER]:
                    request.output_token_ids[-1] = batch.prev_sampled_token_ids[row].item()
        return run_sampling(runner, *args, **kwargs)

    HPUModelRunner.sample_tokens = sample_and_append
    HPUModelRunner._run_sampling = fill_and_sample
