import os
from pathlib import Path

import pytest

from gpatch.errors import InputError
from gpatch.target.files import read_limited


def test_an_oversized_file_and_an_endless_device_are_refused(tmp_path):
    file = tmp_path / "series.lock"
    for data in (b"", b"format = 1\n"):
        file.write_bytes(data)
        assert read_limited(file) == data
    os.truncate(file, 1 << 40)  # sparse, and more than could be read
    for path in (file, Path("/dev/zero")):
        with pytest.raises(InputError, match="larger than the limit of 64 MiB"):
            read_limited(path)
