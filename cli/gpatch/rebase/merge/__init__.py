"""Carry one fix from one tree to another, in memory. `climb.carry` is the way in."""
