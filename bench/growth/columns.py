"""500 columns, and sparse upserts on 3,000"""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from ..checks import scan
from ..jobs import jobs_on
from ..lake import Lake, command
from ..mount import mounted
from ..ours import Ours
from ..readers import read_part
from ..report import Cell, progress, times, verdict
from ..setting import Setting
from ..timing import Cost, Trial, take_turns
from .pair import Pair
from .sparse import time_sparse_upserts

GROUPS = 50  # of ten columns
LOAD_TARGET, PEAK_TARGET = 1.5, 256e6  # against ten columns, per byte; in bytes


class Shaped:
    """A table with as many values as --rows rides have, in more columns and fewer rows."""

    def __init__(self, setting: Setting, groups: int) -> None:
        self.rides = replace(setting.rides, rows=setting.rides.rows // groups, columns=10 * groups)
        self.jobs = jobs_on(self.rides)
        self.ours = Ours(setting.work / str(groups))

    @property
    def lake(self) -> Lake:
        return self.ours.lake_after(self.jobs["load"])

    def trial(self, job: str, key: str = "") -> Trial:
        return self.ours.trial(self.jobs[job], key)

    def load(self, kind: str, *flags: str) -> tuple[Trial, int]:
        """Returns a trial that loads a file of a format, and the file's size."""
        rides, rows = self.rides, self.rides.loaded
        file = rides.base
        if kind != "parquet":
            rows = rides.csv_rows
            file = rides.file(f"rides.{kind}", rows)
            suffixes = [str(group or "") for group in range(rides.columns // 10)]
            flags += ("--schema", ", ".join(f"ts{n} timestamp(us), dt{n} string" for n in suffixes))
        nothing = Lake(self.ours.work / "nothing")
        trial = nothing.trial(self.ours.work / "loaded", command("create", file, *flags), rows)
        return trial, file.stat().st_size


def time_loads(setting: Setting, subjects: list[Shaped]) -> None:
    loads = {
        "Parquet": ["parquet"],
        "Parquet, with a key": ["parquet", "--key", "id"],
        "CSV": ["csv"],
        "JSON Lines": ["jsonl"],
    }
    rows: list[list[Cell]] = []
    for label, words in loads.items():
        progress(f"loading {label}")
        trials, sizes = zip(*(shaped.load(*words) for shaped in subjects), strict=True)
        narrow, wide = take_turns(dict(enumerate(trials)), setting.runs).values()
        ratio = wide.seconds / sizes[1] / (narrow.seconds / sizes[0])
        met = ratio <= LOAD_TARGET and wide.peak_bytes < PEAK_TARGET
        rows.append([label, narrow, wide, times(ratio), verdict(met)])
    widths = [f"{shaped.rides.columns} columns" for shaped in subjects]
    header = ["input", *widths, "ratio per byte", f"at most {LOAD_TARGET}x, under {PEAK_TARGET / 1e6:.0f} MB"]
    setting.report.table("Loading the same number of values in more columns", header, rows)


def run(setting: Setting) -> None:
    groups, runs = setting.shrunk(GROUPS), setting.runs
    subjects = [Shaped(setting, 1), Shaped(setting, groups)]
    time_loads(setting, subjects)
    pair = Pair(setting, subjects)
    pair.time_trials(
        "10-row upsert", lambda s: s.trial("upsert_10", "id"), setting.rounds(short=True), groups
    )
    pair.time_trials("1% upsert", lambda s: s.trial("upsert_id", "id"), runs)
    # An update stores whole rows, and so as many values in both tables.
    pair.time_trials("update of one column in 1% of the rows", lambda s: s.trial("update"), runs)
    with ExitStack() as stack:
        mounts = {shaped: stack.enter_context(mounted(shaped.lake)) for shaped in pair.subjects}

        def read(columns: str, shaped: Shaped) -> Cost:
            select = f"SELECT {columns}"
            return read_part(f"{select} {scan(mounts[shaped].latest)}", f"{select} {shaped.rides.loaded}")

        pair.time("DuckDB on one column of the mount", partial(read, "fare"), runs, 1 / groups)
        pair.time("DuckDB on all columns", partial(read, "*"), runs)
    sizes = (f"{s.rides.columns} columns, {s.rides.rows:,} rows" for s in pair.subjects)
    pair.print("The same number of values in more columns", sizes)
    time_sparse_upserts(setting)
