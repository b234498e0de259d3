"""The server under test, named with --url."""

import json
import os
import re
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

# Greedy, whatever defaults the model's generation_config.json brings.
PLAIN = {
    "prompt": "The capital of France is",
    "max_tokens": 12,
    "temperature": 0,
    "top_k": -1,
    "top_p": 1,
    "repetition_penalty": 1,
    "return_token_ids": True,
    "return_tokens_as_token_ids": True,
}


def pytest_addoption(parser):
    parser.addoption("--url", help="a running vLLM server, such as http://127.0.0.1:8000")


class NotServed(OSError):
    pass


class Server:
    def __init__(self, url):
        self.url = url.rstrip("/").removesuffix("/v1")
        self.model = self.call("/v1/models")["data"][0]["id"]

    def call(self, path, **body):
        return json.loads(self.read(path, **body))

    def read(self, path, **body):
        data = json.dumps({"model": self.model, **body}).encode() if body else None
        request = Request(self.url + path, data, {"Content-Type": "application/json"})
        if key := os.environ.get("VLLM_API_KEY"):
            request.add_header("Authorization", f"Bearer {key}")
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=600) as response:
                return response.read().decode()
        except HTTPError as error:
            kind = NotServed if error.code == 404 else OSError
            raise kind(f"{path} answered {error.code}: {error.read().decode()}") from None

    def serves(self, path):
        """vLLM has a route only for the tasks of its model. An invalid request finds out."""
        try:
            self.call(path, input=None, prompt=None)
        except OSError as error:
            return not isinstance(error, NotServed)
        return True

    def complete(self, **options):
        return self.call("/v1/completions", **PLAIN | options)["choices"][0]

    def generate(self, **options):
        return self.complete(**options)["token_ids"]

    def shortfall(self, choice, **options):
        """How far a greedy answer's worst token lies below the best, when read as a prompt."""
        prompt, said = choice["prompt_token_ids"], choice["token_ids"]
        scored = self.complete(prompt=prompt + said, prompt_logprobs=1, max_tokens=1, **options)
        return max(
            max(entry["logprob"] for entry in position.values()) - position[str(token)]["logprob"]
            for token, position in zip(said, scored["prompt_logprobs"][len(prompt) :], strict=True)
        )

    def accepted_drafts(self):
        """The number so far, or None if the server's metrics show no speculation."""
        name = "vllm:spec_decode_num_accepted_tokens_total"
        counts = re.findall(rf"(?m)^{name}\b.* (\S+)$", self.read("/metrics"))
        return sum(map(float, counts)) if counts else None

    def tokenize(self, text):
        return self.call("/tokenize", prompt=text, add_special_tokens=False)["tokens"]

    def detokenize(self, tokens):
        return self.call("/detokenize", tokens=tokens)["prompt"]


@pytest.fixture(scope="session")
def any_server(pytestconfig):
    url = pytestconfig.getoption("--url", None)
    if not url:
        pytest.skip("needs a running server: run `pytest tests/live --url URL`")
    try:
        return Server(url)
    except (OSError, ValueError) as error:
        pytest.exit(f"no vLLM server answers at {url}: {error}", returncode=2)


@pytest.fixture(scope="session")
def server(any_server):
    if not any_server.serves("/v1/completions"):
        pytest.skip("the server's model does not generate text")
    return any_server
