"""Parsing patches, placing hunks, and telling which fixes a tree has, without any I/O.

docs/engine.md describes how the modules work together.
"""
