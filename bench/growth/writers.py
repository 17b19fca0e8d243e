"""32 writers, on one table and on a table each"""

import json
import os
import subprocess
import time
from contextlib import ExitStack

from .. import Failure
from ..checks import require
from ..cleanup import remove
from ..lake import API, Lake
from ..report import Cell, duration, progress, times
from ..setting import Setting
from ..timing import Cost, take_turns
from ..workload import BATCH, commit_ids, newest

WRITERS, COMMITS = 32, 1600  # the writers share the commits


class Team:
    """Processes that each upsert rows of their own through the Go API, as fast as they can."""

    def __init__(self, setting: Setting, writers: int, commits: int, shared: bool) -> None:
        self.rides, self.each, self.folder = setting.rides, commits // writers, setting.work / "lake"
        self.tables = [Lake(self.folder, "t" if shared else f"t{writer}") for writer in range(writers)]
        own = commit_ids(0, self.each, updating=True)
        self.ids = [
            f"SELECT id + {n * self.each * BATCH} AS id, revision FROM ({own})" for n in range(writers)
        ]
        self.inputs = [self.rides.file("commits.csv", self.rides.query(ids)).read_bytes() for ids in self.ids]
        self.worst_wait = 0.0

    def run(self) -> Cost:
        remove(self.folder)
        for table in set(self.tables):
            table.run("create", self.rides.empty, "--key", "id")
        os.sync()
        cost = self.write()
        for table in set(self.tables):
            written = [ids for ids, target in zip(self.ids, self.tables, strict=True) if target == table]
            require(
                f"the number of commits to {table.name}", table.info()["version"], len(written) * self.each
            )
            table.verify(self.rides.query(newest(" UNION ALL ".join(written))))
        return cost

    def write(self) -> Cost:
        with ExitStack() as stack:
            processes = []
            for table, text in zip(self.tables, self.inputs, strict=True):
                command = [str(API), str(table.table), "upsert", str(BATCH)]
                process = stack.enter_context(
                    subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
                )
                stack.callback(process.kill)
                processes.append(process)
                assert process.stdin
                process.stdin.write(text)
                process.stdin.flush()
            start = time.perf_counter()
            for process in processes:  # each begins at the end of its input
                assert process.stdin
                process.stdin.close()
            failed = [process for process in processes if process.wait() != 0]
            seconds = time.perf_counter() - start
            if failed:
                raise Failure(f"{len(failed)} of {len(processes)} writers failed")
            waits = [json.load(process.stdout)["slowest"] for process in processes if process.stdout]
        self.worst_wait = max(self.worst_wait, *waits)
        return Cost(seconds)


def run(setting: Setting) -> None:
    writers = setting.shrunk(WRITERS)
    commits = setting.shrunk(COMMITS, least=2 * writers) // writers * writers
    teams = {
        "1 writer": Team(setting, 1, commits, shared=True),
        f"{writers} writers, one table": Team(setting, writers, commits, shared=True),
        f"{writers} writers, a table each": Team(setting, writers, commits, shared=False),
    }
    progress("writers")
    costs = take_turns({label: team.run for label, team in teams.items()}, setting.runs)
    alone = costs["1 writer"].seconds
    table: list[list[Cell]] = [
        [
            label,
            cost,
            f"{commits / cost.seconds:,.0f}",
            times(alone / cost.seconds),
            duration(teams[label].worst_wait),
        ]
        for label, cost in costs.items()
    ]
    header = ["processes", "time", "commits a second", "against 1 writer", "slowest commit"]
    setting.report.table(f"{commits:,} upserts of {BATCH} rows, with none lost", header, table)
