"""The cases of growth. Each has a function `run`, which prints a small and a large size side by side."""
