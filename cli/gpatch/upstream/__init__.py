"""Fetching upstream code from git, PyPI and archives, and caching it."""
