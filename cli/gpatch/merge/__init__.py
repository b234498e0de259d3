"""Merging one fix from one tree into another, in memory. Start at `tree.merge_fix`."""
