"""The right answer to a request: the model run by transformers, with the options applied here."""

from collections import Counter

import regex
import torch
from gaudi_engine import Answer, Embed, Vector
from tiny_model import END, model, tokens

NEVER = float("-inf")


def expected(requests, family=None):
    return [answer(request, family) for request in requests]


def answer(request, family=None):
    """The default family is the small Llama."""
    network = model(family, request.adapter) if family or request.adapter else model()
    if isinstance(request, Embed):
        return _embedding(network, request, family.pooled_position)
    return _completion(network, request)


def _embedding(network, request, position):
    hidden = network.base_model(torch.tensor([tokens(request.prompt)])).last_hidden_state
    return Vector(torch.nn.functional.normalize(hidden[0, position], dim=0).tolist())


def _completion(network, request):
    options, prompt = request.options, tokens(request.prompt)
    generator = torch.Generator().manual_seed(options.get("seed", 0))
    result = Answer([])
    step = network(torch.tensor([prompt]))
    if "prompt_logprobs" in options:
        rows = zip(step.logits[0], prompt[1:], strict=False)
        result.prompt_logprobs = [_top(*row, options["prompt_logprobs"]) for row in rows]
    while True:
        logits = step.logits[0, -1]
        if request.grammar:  # the one option that vLLM applies before it takes logprobs
            _keep_only(logits, _continuations(request.grammar["regex"], result.text))
        token = _choose(_adjust(logits.clone(), request, result.tokens), options, generator)
        result.tokens.append(token)
        if "logprobs" in options:
            result.logprobs.append(_top(logits, token, options["logprobs"]))
        if token in _stops(options) or len(result.tokens) == options["max_tokens"]:
            return result
        step = network(torch.tensor([[token]]), past_key_values=step.past_key_values)


def _stops(options):
    return [END, *options.get("stop_token_ids", ())]


def _top(logits, token, count):
    logprobs = logits.log_softmax(-1)
    return {each: logprobs[each].item() for each in [token, *logits.topk(count).indices.tolist()]}


def _keep_only(logits, allowed):
    logits[sorted(set(range(len(logits))) - set(allowed))] = NEVER


def _continuations(pattern, text):
    compiled = regex.compile(pattern)
    allowed = [byte for byte in range(128) if compiled.fullmatch(text + chr(byte), partial=True)]
    return [*allowed, END] if compiled.fullmatch(text) else allowed


def _adjust(logits, request, output):
    """Apply the options that can change a greedy choice, in vLLM's order."""
    options = request.options
    if "allowed_token_ids" in options:
        _keep_only(logits, options["allowed_token_ids"])
    for *start, last in map(tokens, options.get("bad_words", ())):
        if not start or output[-len(start) :] == start:
            logits[last] = NEVER
    for token, bias in options.get("logit_bias", {}).items():
        logits[token] += bias
    if len(output) < options.get("min_tokens", 0):
        logits[_stops(options)] = NEVER
    repeated = sorted({*tokens(request.prompt), *output})
    factor, seen = options.get("repetition_penalty", 1.0), logits[repeated]
    logits[repeated] = torch.where(seen > 0, seen / factor, seen * factor)
    for token, count in Counter(output).items():
        logits[token] -= count * options.get("frequency_penalty", 0)
        logits[token] -= options.get("presence_penalty", 0)
    return logits


def _choose(logits, options, generator):
    if not options["temperature"]:
        return logits.argmax().item()
    logits = logits / options["temperature"]
    probs = logits.softmax(-1)
    logits[probs < probs.max() * options.get("min_p", 0)] = NEVER
    if "top_k" in options:
        logits[logits < logits.topk(options["top_k"]).values[-1]] = NEVER
    if "top_p" in options:
        ranked, order = logits.softmax(-1).sort(descending=True)
        logits[order[ranked.cumsum(-1) - ranked >= options["top_p"]]] = NEVER
    # vLLM draws a token by dividing the probabilities by exponential noise.
    noise = torch.empty_like(logits).exponential_(generator=generator)
    return (logits.softmax(-1) / noise).argmax().item()
