"""The `gpatch` program, and `python -m gpatch`."""

import sys


def main() -> None:
    try:
        from gpatch.commands.main import run

        sys.exit(run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
