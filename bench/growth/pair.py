"""Times the same steps on a small and a large subject."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Generic, TypeVar

from ..report import Cell, progress, times
from ..setting import Setting
from ..timing import Cost, Trial, take_turns

Subject = TypeVar("Subject")


class Pair(Generic[Subject]):
    def __init__(self, setting: Setting, subjects: Sequence[Subject]) -> None:
        self.setting, self.subjects = setting, subjects
        self.rows: list[list[Cell]] = []

    def time(
        self,
        label: str,
        step: Callable[[Subject], Cost],
        rounds: int,
        grows: float = 1,
        average: Callable[[Iterable[float]], float] = statistics.median,
    ) -> None:
        """`grows` is how many times as much the step has to do for the large subject."""
        self.time_trials(label, lambda subject: partial(step, subject), rounds, grows, average)

    def time_trials(
        self,
        label: str,
        trial_for: Callable[[Subject], Trial],
        rounds: int,
        grows: float = 1,
        average: Callable[[Iterable[float]], float] = statistics.median,
    ) -> None:
        progress(label)
        small, large = take_turns(dict(enumerate(map(trial_for, self.subjects))), rounds, average).values()
        ratio = large.seconds / small.seconds
        self.rows.append([label, small, large, times(ratio), f"{grows:.4g}x", times(ratio / grows)])

    def note(self, label: str, describe: Callable[[Subject], str]) -> None:
        self.rows.append([label, *map(describe, self.subjects), "", "", ""])

    def print(self, title: str, sizes: Iterable[str]) -> None:
        header = ["step", *sizes, "ratio", "the job grows", "ratio for the same work"]
        self.setting.report.table(title, header, self.rows)
