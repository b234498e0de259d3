"""Whether Python files compile. Another interpreter may run this file's source."""

from __future__ import annotations

import marshal
import sys
import warnings


def syntax_error(source: bytes) -> str | None:
    """`LINE: cause`, if the source does not compile."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(source, "<patched>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"{error.lineno or 1}: {error.msg}"
    except (ValueError, RecursionError, MemoryError) as error:
        return f"1: {error}"
    return None


def syntax_errors(sources: list[bytes], python: str | None = None) -> list[str | None]:
    """Each source's syntax error, if it has one, under `python` or else this interpreter."""
    if not python or not sources:
        return [syntax_error(source) for source in sources]
    from gpatch.target.interpreter import run_module

    return list(run_module(python, __name__, stdin=marshal.dumps(sources, 2)))


if __name__ == "__main__":
    print("\n" + ascii(tuple(syntax_errors(marshal.load(sys.stdin.buffer)))))
