"""Comparing output with a stored file. UPDATE_SNAPSHOTS=1 rewrites the file."""

import os


def assert_snapshot(file, text):
    if os.environ.get("UPDATE_SNAPSHOTS"):
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
    assert text == file.read_text(), "If this change is intended, rerun with UPDATE_SNAPSHOTS=1."
