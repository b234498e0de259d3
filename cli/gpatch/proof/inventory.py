"""What an interpreter has installed. That interpreter runs this file's source."""

import glob
import os
import sys
from importlib.util import find_spec

if __name__ == "__main__":
    directories = [glob.escape(directory) for directory in sys.path if directory]
    records = sorted(path for directory in directories for path in glob.glob(directory + "/*-info"))
    installed = [(path, os.lstat(path).st_mtime_ns) for path in records]
    print("\n" + ascii((bool(find_spec("pytest")), sys.version, directories, installed)))
