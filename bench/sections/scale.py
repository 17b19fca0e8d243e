"""lakefs-mount at --rows and at ten times as many"""

from dataclasses import replace
from functools import partial

from ..jobs import jobs_on
from ..ours import Ours
from ..readers import first_read
from ..report import Cell, progress, times, verdict
from ..setting import Setting
from ..sizes import list_latest
from ..timing import Cost, take_turns
from .compare import CASES

FACTOR = 10
PER_ROW_LIMIT, SMALL_UPSERT_LIMIT, FLAT_MEMORY = 1.3, 2, 1.5
NAMES = ["load", "load_keyed", "load_csv", "upsert_id", "upsert_token", "upsert_10", "update", "delete"]


def run(setting: Setting) -> None:
    sizes = [setting.rides.rows, setting.rides.rows * FACTOR]
    jobs = {rows: jobs_on(replace(setting.rides, rows=rows)) for rows in sizes}
    ours = {rows: Ours(setting.work / str(rows)) for rows in sizes}
    table = []
    for name in NAMES:
        progress(f"{name} at both sizes")
        case = CASES[name]
        short = jobs[sizes[0]][case.job].short
        trials = {rows: ours[rows].trial(jobs[rows][case.job], case.key) for rows in sizes}
        small, large = take_turns(trials, setting.rounds(short)).values()
        table.append(row(name, small, large, per_row=not short))

    progress("first read at both sizes")
    upserts = {rows: jobs[rows]["upsert_id"] for rows in sizes}
    # DuckDB, because the other readers would hold the whole table in memory.
    trials = {
        rows: partial(first_read, "DuckDB", ours[rows].lake_after(job, "id"), job.leaves())
        for rows, job in upserts.items()
    }
    small, large = take_turns(trials, setting.runs).values()
    table.append(row("first DuckDB read after upsert_id, and the mount's memory", small, large, per_row=True))
    header = ["case", *(f"{rows:,} rows" for rows in sizes), "time", "target", ""]
    header += ["memory", f"at most {FLAT_MEMORY}x"]
    setting.report.table("Ten times the rows", header, table)
    list_latest(setting, {rows: ours[rows].lake_after(job, "id") for rows, job in upserts.items()})


def row(name: str, small: Cost, large: Cost, per_row: bool) -> list[Cell]:
    ratio = large.seconds / small.seconds / (FACTOR if per_row else 1)
    limit, unit = (PER_ROW_LIMIT, " a row") if per_row else (SMALL_UPSERT_LIMIT, "")
    time = [times(ratio) + unit, f"at most {limit}x", verdict(ratio <= limit)]
    memory = large.peak_bytes / small.peak_bytes
    return [name, small, large, *time, times(memory), verdict(memory <= FLAT_MEMORY)]
