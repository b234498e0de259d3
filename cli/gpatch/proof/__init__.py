"""Test environments, test runs and verdicts."""
