"""The benchmark that scripts/bench runs. The peers' environments import this file, so it needs no library."""

from pathlib import Path

REPO = Path(__file__).resolve().parent.parent


class Failure(Exception):
    """A wrong result or a failed command, which ends the benchmark."""
