"""A zip writer that copies members from another zip file without compressing them again.

`zipfile` cannot do that, and compressing takes most of the time for a large wheel. New members are
stored as they are, so the bytes written do not depend on this machine's zlib.
"""

from __future__ import annotations

import struct
import zlib
from typing import IO
from zipfile import ZIP_STORED, ZipInfo

CHUNK_BYTES = 1 << 20
_MAX_32, _MAX_16 = 0xFFFFFFFF, 0xFFFF  # a field with this value is given again in zip64 form
_MADE_ON_UNIX = 3 << 8
_PLAIN_VERSION, _ZIP64_VERSION = 20, 45
_UTF8_NAME = 0x800
_FIRST_OF_1980 = 0x21


class ZipWriter:
    """Writes members to an empty stream, all with one date. Call `finish` after the last."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._directory: list[bytes] = []

    def add(self, name: str, data: bytes, mode: int) -> None:
        self._start(name, mode, ZIP_STORED, zlib.crc32(data), len(data), len(data))
        self._stream.write(data)

    def copy(self, name: str, source: IO[bytes], info: ZipInfo, mode: int) -> None:
        """Copy the member `info` of the zip file `source`, under a name of its own."""
        source.seek(info.header_offset + 26)
        source.seek(sum(struct.unpack("<2H", source.read(4))), 1)  # past its name and extra field
        self._start(name, mode, info.compress_type, info.CRC, info.compress_size, info.file_size)
        for done in range(0, info.compress_size, CHUNK_BYTES):
            self._stream.write(source.read(min(CHUNK_BYTES, info.compress_size - done)))

    def finish(self) -> None:
        start, count = self._stream.tell(), len(self._directory)
        self._stream.writelines(self._directory)
        end, write = self._stream.tell(), self._stream.write
        if count >= _MAX_16 or end >= _MAX_32:
            fields = (_ZIP64_VERSION, _ZIP64_VERSION, 0, 0, count, count, end - start, start)
            write(struct.pack("<4sQ2H2L4Q", b"PK\6\6", 44, *fields))
            write(struct.pack("<4sLQL", b"PK\6\7", 0, end, 1))
        count, start, size = min(count, _MAX_16), min(start, _MAX_32), end - start
        write(struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, count, count, size, start, 0))

    def _start(self, name: str, mode: int, method: int, crc: int, packed: int, size: int) -> None:
        """Write a member's header, and keep its entry for the central directory."""
        offset, path = self._stream.tell(), name.encode()
        version, local_extra, central_extra = _PLAIN_VERSION, b"", b""
        if max(size, packed, offset) >= _MAX_32:
            version = _ZIP64_VERSION
            local_extra = struct.pack("<2H2Q", 1, 16, size, packed)
            central_extra = struct.pack("<2H3Q", 1, 24, size, packed, offset)
            size = packed = offset = _MAX_32
        shared = struct.pack(
            "<5H3LH", version, _UTF8_NAME, method, 0, _FIRST_OF_1980, crc, packed, size, len(path)
        )
        self._stream.write(
            b"PK\3\4" + shared + struct.pack("<H", len(local_extra)) + path + local_extra
        )
        self._directory.append(
            struct.pack("<4sH", b"PK\1\2", _MADE_ON_UNIX | version)
            + shared
            + struct.pack("<4H2L", len(central_extra), 0, 0, 0, mode << 16, offset)
            + path
            + central_extra
        )
