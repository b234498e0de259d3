"""The `gpatch` program, and `python -m gpatch`."""

import sys

from gpatch.errors import UnavailableError


def main() -> None:
    if sys.platform == "win32":
        print("error: gpatch does not run on Windows itself", file=sys.stderr)
        print("hint: Run it in WSL. A project that it has patched installs here.", file=sys.stderr)
        sys.exit(UnavailableError.exit_code)
    from gpatch.app.main import run  # it loads fcntl, which Windows lacks

    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
