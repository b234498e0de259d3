"""Parsing patches, placing hunks, and telling which fixes a tree has. It does no I/O."""
