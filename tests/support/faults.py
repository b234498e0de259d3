"""Running gpatch in a child process that meets a fault at its Nth change to the file system.

The changes are seen through Python's audit events, so the code under test has no hook for this
and cannot leave one out. A write counts twice: as the file is opened, and three bytes into it.
"""

import errno
import os
import resource
import signal
import sys

from support.project import gpatch

FAULTS = ("sigkill", "sigterm", "full-disk", "permission")
_TAKING_SPACE = {"open", "write", "os.mkdir", "os.link", "os.symlink"}
_OTHERS = {"os.rename", "os.remove", "os.rmdir", "os.chmod", "os.chown", "os.utime"}
_NEVER_REACHED = 99


def run_with_fault(fault, step, *arguments, cwd, inside):
    """The exit code, negative for a signal. None if it makes fewer changes `inside` a directory."""
    child = os.fork()
    if not child:
        code = 70
        try:
            saboteur = _Saboteur(fault, step, str(inside))
            sys.addaudithook(saboteur.hear)
            code = gpatch(*arguments, cwd=cwd, code=None).code
            code = code if saboteur.left <= 0 or code else _NEVER_REACHED
        finally:
            os._exit(code)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return None if code == _NEVER_REACHED else code


class _Saboteur:
    """A full disk stays full and a permission stays denied, so clearing up meets them too."""

    def __init__(self, fault, step, inside):
        self.left = step
        self._fault = fault
        self._inside = inside

    def hear(self, event, arguments):
        if event not in _TAKING_SPACE and event not in _OTHERS:
            return
        path = arguments[event == "os.symlink"]
        if event == "open" and (isinstance(path, int) or not arguments[2] & os.O_ACCMODE):
            return
        if isinstance(path, int) or os.fsdecode(path).startswith(self._inside):
            self._step(event, path)
            if event == "open":
                self._step("write", path)

    def _step(self, event, path):
        self.left -= 1
        if self.left > 0:
            return
        if event == "write" and self._fault in ("sigkill", "full-disk"):
            if self._fault == "sigkill":
                signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # as sudden as SIGKILL
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (3, 3))
        elif self._fault == "permission":
            raise OSError(errno.EACCES, os.strerror(errno.EACCES), str(path))
        elif self._fault == "full-disk":
            if event in _TAKING_SPACE or not self.left:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        elif not self.left:
            signal.raise_signal(signal.Signals[self._fault.upper()])
