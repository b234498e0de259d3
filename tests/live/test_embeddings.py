"""An embedding server gives a text the same vector, whatever it has cached or is busy with."""

import random
from math import dist, hypot

import pytest

ROUNDING = 0.1  # between unit vectors, in bfloat16. It is a cosine of 0.995.


@pytest.fixture(scope="module")
def embed(any_server):
    if not any_server.serves("/v1/embeddings"):
        pytest.skip("the server's model does not make embeddings")

    def unit_vectors(*texts):
        rows = any_server.call("/v1/embeddings", input=texts)["data"]
        vectors = [row["embedding"] for row in sorted(rows, key=lambda row: row["index"])]
        return [[value / length for value in v] for v in vectors for length in [hypot(*v)]]

    return unit_vectors


@pytest.fixture(scope="module")
def new_text(any_server):
    """Makes lists of tokens that the server has never seen, so that it has not cached them."""
    tokens = any_server.tokenize("Pack my box with five dozen liquor jugs, said a quick brown fox.")
    return lambda length: random.choices(tokens, k=length)


@pytest.mark.parametrize("length", [5, 140, 450])
def test_a_repeated_text_gets_the_same_vector(embed, new_text, length):
    text = new_text(length)
    [first], [second] = embed(text), embed(text)
    assert dist(first, second) < ROUNDING


def test_a_text_gets_the_same_vector_in_a_crowd_as_alone(embed, new_text):
    """Together they overflow a step of 8,192 tokens, and half of them share a beginning."""
    beginning = new_text(140)
    texts = [new_text(300) for _ in range(16)] + [beginning + new_text(160) for _ in range(16)]
    vectors = embed(*texts)
    for text, vector in zip(texts, vectors, strict=True):
        [alone] = embed(text)
        assert dist(vector, alone) < ROUNDING
        assert min(vectors, key=lambda other: dist(other, alone)) == vector
