"""A series on disk: series.toml, series.lock and the patch files."""
