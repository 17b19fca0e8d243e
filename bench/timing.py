"""Times commands and calls, and lets contenders take turns."""

import shlex
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

from . import REPO, Failure

STOPWATCH = REPO / "bin" / "bench" / "stopwatch"
LONG_RUN_SECONDS = 10
HICCUP_SECONDS, HICCUP_RUNS = 0.1, 3

Name = TypeVar("Name", bound=Hashable)
Result = TypeVar("Result")
Word = str | Path


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int = 0  # 0 if it was not measured
    runs: int = 1
    cut_off: bool = False  # if so, the work takes more than `seconds`


Trial = Callable[[], Cost]


class CutOff(Failure):
    """A command was ended by the alarm that it had set."""


def output_of(*command: Word, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=REPO)
    if done.returncode == -signal.SIGALRM:
        raise CutOff(f"{command[0]} took too long")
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
    seconds, peak_bytes = average(cost.seconds for cost in costs), max(cost.peak_bytes for cost in costs)
    return Cost(seconds, peak_bytes, len(costs), any(cost.cut_off for cost in costs))


def outrun(costs: Mapping[Name, list[Cost]]) -> set[Name]:
    """Returns those that cannot be the fastest: twice as slow after one run, 1.5 times after two, and so on.

    A hiccup can make a short run many times as long, so the first few runs are allowed one.
    """
    best = {name: min(cost.seconds for cost in runs) for name, runs in costs.items()}
    return {
        name
        for name, runs in costs.items()
        if best[name] > min(best.values()) * (1 + 1 / len(runs)) + HICCUP_SECONDS * (len(runs) < HICCUP_RUNS)
    }


def take_turns(
    trials: Mapping[Name, Trial],
    rounds: int,
    average: Callable[[Iterable[float]], float] = statistics.median,
    rivals: Collection[Name] = (),
) -> dict[Name, Cost]:
    """Runs each trial once a round, so that a machine whose speed drifts treats them all alike.

    Of the `rivals`, only the fastest matters, so one that is far behind it is not run again.
    """
    costs: dict[Name, list[Cost]] = {name: [] for name in trials}
    order = list(trials)
    for _ in range(rounds):
        for name in order:
            if not any(cost.seconds > LONG_RUN_SECONDS for cost in costs[name]):
                costs[name].append(trials[name]())
        behind = outrun({name: costs[name] for name in rivals})
        order = [name for name in order[1:] + order[:1] if name not in behind]
    return {name: summarize(runs, average) for name, runs in costs.items()}
