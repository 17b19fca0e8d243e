"""readers on the mount against native files, also right after an upsert"""

import os
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .. import sizes
from ..checks import scan
from ..jobs import DELETED, NEW_NOTE, UPDATED, jobs_on
from ..lake import Lake
from ..mount import mounted
from ..ours import Ours
from ..readers import READERS, first_read, on_new_mount, read, read_part
from ..report import Cell, progress, size, times, verdict
from ..setting import Setting
from ..timing import Cost, take_turns

WITH_PASSTHROUGH, WITHOUT_PASSTHROUGH = 1.05, 1.3
MEMORY_LIMIT = 512e6


class Case(NamedTuple):
    summary: str
    limit: float = 0  # for a first read, as a multiple of its time on native files
    reader: str = "DuckDB"
    query: str = ""  # of {rows}, in which {id} is one; if there is none, the reader reads everything


FIRST_READS = {
    "first_count": Case("DuckDB, count(*)", 2, query="SELECT count(*) FROM ({rows})"),
    "first_column": Case("DuckDB, one column", 2.5, query="SELECT round(sum(fare) * 100) FROM ({rows})"),
    "first_id": Case("DuckDB, one id", 2, query="FROM ({rows}) WHERE id = {id}"),
    "first_duckdb": Case("DuckDB, all columns", 1.5),
    "first_pandas": Case("pandas, all columns", 1.25, "pandas"),
    "first_polars": Case("polars, all columns", 2.5, "polars"),
}
CASES = {
    "warm": Case("four readers, once the kernel has cached the files"),
    **{
        name: case._replace(summary=f"the first read after a 1% upsert: {case.summary}")
        for name, case in FIRST_READS.items()
    },
    "max": Case("DuckDB's max() on a freshly loaded table", 2, query="SELECT max(id) FROM ({rows})"),
    "ls": Case("ls -l after a 1% upsert, which must need no data page"),
    "du": Case("du and find -ls over a table with history, which must write no cache"),
    "copy_size": Case("a copy of latest/ against the export, also with zstd and long repeated strings"),
}


def run(setting: Setting, names: Collection[str]) -> None:
    rides, jobs, ours = setting.rides, jobs_on(setting.rides), Ours(setting.work)
    upserted = partial(ours.lake_after, jobs["upsert_id"], "id")
    if "warm" in names:
        read_stored(setting, ours.lake_after(jobs["load"]), rides.loaded)
    if cases := [case for name, case in FIRST_READS.items() if name in names]:
        native, rows = upserted().export(setting.work / "native"), jobs["upsert_id"].leaves()
        read_first(setting, "The first read after a 1% upsert", cases, upserted(), native, rows)
    if "max" in names:
        lake = ours.lake_after(jobs["load"])
        read_first(
            setting, "A loaded table against its input", [CASES["max"]], lake, rides.base, rides.loaded
        )
    if "ls" in names:
        sizes.list_latest(setting, {rides.rows: upserted()})
    if "du" in names:
        lake = upserted().copy_to(setting.work / "history")
        lake.run("upsert", rides.ten_changes)
        lake.run("update", "--set", f"note = {NEW_NOTE}", "--where", UPDATED)
        lake.run("delete", "--where", DELETED)
        sizes.walk_history(setting, lake)
    if "copy_size" in names:
        tables = {
            "the rides": (upserted(), jobs["upsert_id"].leaves()),
            "zstd, long repeated strings": sizes.repetitive_lake(setting),
        }
        sizes.copy_latest(setting, tables)


def judged(cost: Cost, native: Cost, limit: float) -> list[Cell]:
    ratio = cost.seconds / native.seconds
    return [times(ratio), verdict(ratio <= limit)]


def read_stored(setting: Setting, lake: Lake, rows: str) -> None:
    table: list[list[Cell]] = []
    with mounted(lake) as direct, mounted(lake, "--no-passthrough") as served:
        folders = {"native": lake.export(setting.work / "native"), "served": served.latest}
        if direct.has_passthrough():
            folders["direct"] = direct.latest
        os.sync()
        for reader in READERS:
            progress(f"reading with {reader}")
            trials = {name: partial(read, reader, folder, rows) for name, folder in folders.items()}
            take_turns(trials, rounds=1)  # fills the page cache
            costs = take_turns(trials, setting.rounds(short=True))  # as a twentieth must show
            native = costs["native"]
            passed: list[Cell] = ["not available: it needs root, Linux 6.9 and 512 KiB", ""]
            if "direct" in costs:
                passed = judged(costs["direct"], native, WITH_PASSTHROUGH)
            warm = judged(costs["served"], native, WITHOUT_PASSTHROUGH)
            trials = {
                "native": trials["native"],
                "first": partial(first_read, reader, lake, rows, "--no-passthrough"),
            }
            again, first = take_turns(trials, setting.runs).values()
            table.append([reader, native, *passed, *warm, times(first.seconds / again.seconds)])
    header = ["reader", "native files", "passthrough", f"at most {WITH_PASSTHROUGH}x"]
    header += ["no passthrough", f"at most {WITHOUT_PASSTHROUGH}x", "the same on a new mount"]
    setting.report.table("Reading through the mount, once the kernel has cached the files", header, table)


def reading(case: Case, rows: str, one_id: int) -> Callable[[Path], Cost]:
    if not case.query:
        return lambda path: read(case.reader, path, rows)
    query = partial(case.query.format, id=one_id)
    return lambda path: read_part(query(rows=scan(path)), query(rows=rows))


def read_first(setting: Setting, title: str, cases: list[Case], lake: Lake, files: Path, rows: str) -> None:
    table: list[list[Cell]] = []
    for case in cases:
        progress(case.summary)
        read_from = reading(case, rows, setting.rides.rows // 2)
        read_from(files)  # fills the page cache
        trials = {"native": partial(read_from, files), "first": partial(on_new_mount, read_from, lake)}
        native, first = take_turns(trials, setting.rounds(short=bool(case.query))).values()
        ratio, met = judged(first, native, case.limit)
        memory = [size(first.peak_bytes), verdict(first.peak_bytes < MEMORY_LIMIT)]
        table.append(
            [case.summary, native, first._replace(peak_bytes=0), ratio, f"{case.limit:g}x", met, *memory]
        )
    header = ["query", "native files", "the mount", "ratio", "at most", ""]
    header += ["the mount's peak memory", f"under {size(MEMORY_LIMIT)}"]
    setting.report.table(f"{title}, on a new mount with an empty cache", header, table)
