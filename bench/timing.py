"""Times commands and calls, and lets contenders take turns."""

import shlex
import statistics
import subprocess
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

from . import REPO, Failure

STOPWATCH = REPO / "bin" / "bench" / "stopwatch"
LONG_RUN_SECONDS = 10

Name = TypeVar("Name", bound=Hashable)
Result = TypeVar("Result")
Word = str | Path


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int = 0  # 0 if it was not measured
    runs: int = 1


Trial = Callable[[], Cost]


def output_of(*command: Word, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=REPO)
    if done.returncode != 0:
        words = shlex.join(map(str, command[:12]))
        raise Failure(f"{words} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}".rstrip())
    return done.stdout


def time_command(*command: Word, stdin: str = "") -> tuple[Cost, str]:
    """Returns the cost of a whole process, and what it printed."""
    output, figures = output_of(STOPWATCH, *command, stdin=stdin).rstrip().rpartition("\n")[::2]
    seconds, peak_bytes = figures.split()
    return Cost(float(seconds), int(peak_bytes)), output


def time_call(call: Callable[[], Result]) -> tuple[Cost, Result]:
    start = time.perf_counter()
    result = call()
    return Cost(time.perf_counter() - start), result


def summarize(costs: list[Cost], average: Callable[[Iterable[float]], float] = statistics.median) -> Cost:
    return Cost(average(cost.seconds for cost in costs), max(cost.peak_bytes for cost in costs), len(costs))


def take_turns(
    trials: Mapping[Name, Trial],
    rounds: int,
    average: Callable[[Iterable[float]], float] = statistics.median,
) -> dict[Name, Cost]:
    """Runs each trial once a round, so that a machine whose speed drifts treats them all alike."""
    costs: dict[Name, list[Cost]] = {name: [] for name in trials}
    order = list(trials)
    for _ in range(rounds):
        for name in order:
            if not any(cost.seconds > LONG_RUN_SECONDS for cost in costs[name]):
                costs[name].append(trials[name]())
        order = order[1:] + order[:1]
    return {name: summarize(runs, average) for name, runs in costs.items()}
