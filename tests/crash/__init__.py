"""Kills the binary at random moments, and holds what is left against a model. scripts/crash runs it."""
