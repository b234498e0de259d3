"""The `gpatch` program, and `python -m gpatch`."""

import sys

from gpatch.app.main import run


def main() -> None:
    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
