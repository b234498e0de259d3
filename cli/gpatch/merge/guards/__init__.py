"""The guards, which refuse a merged file that looks wrong. `check.check` runs them."""
