"""The hashes in the RECORD of a wheel or an installed package."""

from base64 import urlsafe_b64encode
from collections.abc import Iterable
from hashlib import sha256


def record_digest(chunks: Iterable[bytes]) -> str:
    digest = sha256()
    for chunk in chunks:
        digest.update(chunk)
    return "sha256=" + urlsafe_b64encode(digest.digest()).decode().rstrip("=")
