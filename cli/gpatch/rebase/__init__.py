"""Rebasing fixes onto another release, and what builds on that: pick, forecast and bisect."""
