"""The payloads of git's binary patches: deflated bytes in base 85, whole or as a delta."""

from __future__ import annotations

import zlib
from base64 import b85decode, b85encode

from gpatch.engine.diff.blob import MAX_FILE_BYTES

_LENGTHS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


def apply_payload(payload: list[bytes], data: bytes) -> bytes:
    """The bytes that a payload makes of `data`. Raises ValueError if it is damaged."""
    kind, size = payload[0].split()
    if not 0 <= int(size) <= MAX_FILE_BYTES:
        raise ValueError("it is larger than the limit for a file")
    packed = b"".join(b85decode(line[1:-1])[: _LENGTHS.index(line[0]) + 1] for line in payload[1:])
    try:
        content = zlib.decompressobj().decompress(packed, int(size) + 1)
        if len(content) != int(size):
            raise ValueError("it is not of the size that it states")
        return content if kind == b"literal" else _apply_delta(content, data)
    except (zlib.error, IndexError) as error:
        raise ValueError(str(error)) from None


def literal_payload(data: bytes) -> list[bytes]:
    # Stored blocks are the same bytes with every zlib, so that a refresh is too.
    packed = b"\x78\x01"
    starts = range(0, max(len(data), 1), 0xFFFF)
    for start in starts:
        block = data[start : start + 0xFFFF]
        sizes = len(block).to_bytes(2, "little") + (len(block) ^ 0xFFFF).to_bytes(2, "little")
        packed += bytes([start == starts[-1]]) + sizes + block
    packed += zlib.adler32(data).to_bytes(4, "big")
    rows = (packed[at : at + len(_LENGTHS)] for at in range(0, len(packed), len(_LENGTHS)))
    body = [b"%c%s\n" % (_LENGTHS[len(row) - 1], b85encode(row, pad=True)) for row in rows]
    return [b"literal %d\n" % len(data), *body]


def _apply_delta(delta: bytes, source: bytes) -> bytes:
    at = 0
    for _ in ("source size", "result size"):
        while delta[at] & 0x80:
            at += 1
        at += 1
    result = bytearray()
    while at < len(delta):
        command = delta[at]
        at += 1
        if command & 0x80:
            fields = 0  # four bytes of offset, then three of size, each given only if not zero
            for place in range(7):
                if command >> place & 1:
                    fields |= delta[at] << 8 * place
                    at += 1
            offset, size = fields & 0xFFFFFFFF, fields >> 32 or 0x10000
            result += source[offset : offset + size]
        else:
            result += delta[at : at + command]
            at += command
        if len(result) > MAX_FILE_BYTES:
            raise ValueError("it makes a file larger than the limit")
    return bytes(result)
