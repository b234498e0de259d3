"""What an interpreter has installed. That interpreter runs this file's source."""

import glob
import os
import sys
from importlib.util import find_spec

if __name__ == "__main__":
    folders = [glob.escape(folder) for folder in sys.path if folder]
    records = sorted(path for folder in folders for path in glob.glob(folder + "/*-info"))
    installed = [(path, os.lstat(path).st_mtime_ns) for path in records]
    print("\n" + ascii((bool(find_spec("pytest")), sys.version, folders, installed)))
