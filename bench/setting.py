"""What every section is given."""

from dataclasses import dataclass
from pathlib import Path

from .peers import Peer
from .report import Report
from .workload import Rides


@dataclass(frozen=True)
class Setting:
    rides: Rides
    runs: int
    shrink: int
    peers: list[Peer]
    report: Report
    work: Path  # an empty folder, which is removed after the section

    def rounds(self, short: bool) -> int:
        """Times of a few milliseconds scatter more, and cost little to repeat."""
        return 1 + (self.runs - 1) * 5 if short else self.runs

    def shrunk(self, count: int, least: int = 2) -> int:
        return max(count // self.shrink, least)
