"""Patching a project's dependencies: the wiring, the build backend and the wheel writer."""
