"""gpatch, a patch-series manager.

Every module here is private. The public interface is the command line, its JSON, its exit codes
and the files that it stores.
"""

__version__ = "0.1.0"
