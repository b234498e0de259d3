"""The `gpatch` program, and `python -m gpatch`."""

import sys

from gpatch.commands.main import run


def main() -> None:
    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
