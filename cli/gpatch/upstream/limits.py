"""How much an upstream may hold. Each bound is well above real use."""

from gpatch.errors import InputError

MAX_FILE_BYTES = 256 << 20  # of a file that is read into memory
MAX_UNPACKED_BYTES = 8 << 30
MAX_ENTRIES = 2_000_000


def check_fits_in_memory(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB, the most that gpatch reads",
            "Leave this file out of your fixes.",
        )


def check_tree_size(name: str, files: int, size: int) -> None:
    if size > MAX_UNPACKED_BYTES or files > MAX_ENTRIES:
        raise InputError(
            f"{name} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB "
            f"or {MAX_ENTRIES:,} files, the most that gpatch takes",
            "Use an archive of just the part that you patch.",
        )
