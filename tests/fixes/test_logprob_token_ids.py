"""A request gets the logprobs of the tokens that it names, and its neighbours keep their own."""

from gaudi_engine import Request, answers
from reference import answer
from tiny_model import VOCAB_SIZE, tokens


def right(request):
    if not (named := request.options.get("logprob_token_ids")):
        return answer(request)
    result = answer(Request(request.prompt, logprobs=VOCAB_SIZE))
    result.logprobs = [
        {token: position[token] for token in (sampled, *named)}
        for sampled, position in zip(result.tokens, result.logprobs, strict=True)
    ]
    return result


def test_alone_and_beside_other_logprobs():
    batch = [
        Request("first", logprob_token_ids=tokens("01")),
        Request("top", at=2, logprobs=3),
        Request("none", at=2),
        Request("more", at=3, logprob_token_ids=tokens("\0vwxyz")),
        Request("with a count", at=4, logprob_token_ids=tokens("7"), logprobs=1),
    ]
    got = answers(batch)
    assert got == [right(request) for request in batch]
    assert got[0].logprobs[0].keys() == {got[0].tokens[0], *tokens("01")}
