"""Carrying fixes to another release: the merge ladder and its guards."""
