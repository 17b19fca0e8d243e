"""The sections on one table of rides. Each has a function `run`, which prints its tables."""
