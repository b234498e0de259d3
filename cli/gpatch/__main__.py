"""The `gpatch` program, and `python -m gpatch`."""

import gc
import sys


def main() -> None:
    # A command builds many objects and few cycles, so looking for them often is wasted time.
    gc.set_threshold(200_000)
    try:
        from gpatch.commands.main import run

        code = run(sys.argv[1:])
        gc.freeze()  # spares the collection at exit
        sys.exit(code)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
