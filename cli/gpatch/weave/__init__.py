"""Hunks, selections, placing and states. Standard library only, and no I/O."""
