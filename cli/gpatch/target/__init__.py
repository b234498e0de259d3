"""Finding, reading and changing the files of a target. Standard library only."""
