"""Git work trees, and writing them back to patch files."""
