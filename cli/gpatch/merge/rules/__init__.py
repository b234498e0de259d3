"""The rules that resolve what a three-way merge leaves in conflict. `run.by_rules` runs them."""
