"""10,000 partitions"""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..checks import expected, literal, require, scan
from ..jobs import jobs_on
from ..lake import Lake, command
from ..mount import Mount, mounted
from ..ours import Ours
from ..readers import first_read, on_new_mount, read_part
from ..report import Cell, duration, progress, verdict
from ..setting import Setting
from ..timing import Cost, Trial, take_turns, time_call
from ..workload import BATCH, ids
from .pair import Pair

PARTITIONS, FACTOR = 10_000, 100
ROWS_EACH = 100
ZONE = 1  # the partition of the steps that take one
# The rows of that partition, as a ride starts every half second.
IN_ZONE_BY_TIME = "ts BETWEEN '2024-01-01 00:00:50' AND '2024-01-01 00:01:39'"
TARGET = 0.15  # seconds for a filter on one partition


class Partitioned:
    """A table with a key, and the same number of rows in each partition."""

    def __init__(self, setting: Setting, partitions: int) -> None:
        self.partitions = partitions
        self.rides = replace(setting.rides, rows=partitions * ROWS_EACH, rows_per_zone=ROWS_EACH)
        self.jobs = jobs_on(self.rides)
        self.ours = Ours(setting.work / str(partitions), "--partition-by", "zone")
        self.copy = self.ours.work / "copy"

    @property
    def lake(self) -> Lake:
        return self.ours.lake_after(self.jobs["load"], "id")

    def append(self) -> Trial:
        write = command("append", self.rides.ten_new)
        return self.lake.trial(self.copy, write, self.rides.appended(BATCH), short=True)

    def overwrite_one(self) -> Trial:
        revised = ids(ZONE * ROWS_EACH, (ZONE + 1) * ROWS_EACH, revision="1")
        file = self.rides.file("zone.parquet", self.rides.query(revised))
        write = command("overwrite", file, "--partitions")
        return self.lake.trial(self.copy, write, self.rides.upserted(file), short=True)

    def compact(self) -> Trial:
        upsert = self.jobs["upsert_id"]
        return self.ours.lake_after(upsert, "id").trial(self.copy, Lake.compact, upsert.leaves())

    def list_latest(self, mount: Mount) -> Cost:
        cost, names = time_call(lambda: os.listdir(mount.latest))
        require("the number of files", len(names), self.partitions)
        return cost

    def list_first(self) -> Cost:
        with mounted(self.lake) as mount:
            return self.list_latest(mount)

    def read_one(self, latest: Path) -> Cost:
        files = literal(latest / f"*.zone={ZONE}.*.parquet")
        return read_part(f"FROM read_parquet({files})", f"{scan(self.rides.base)} WHERE zone = {ZONE}")

    def count_where(self, condition: str) -> Cost:
        rows = expected(f"{scan(self.rides.base)} WHERE {condition}").rows
        return self.lake.count(f"t WHERE {condition}", rows)

    def scan_one(self) -> Cost:
        cost, rows = self.lake.call_api("scan", "zone", str(ZONE))
        require("the rows of one partition", rows, ROWS_EACH)
        return cost

    def delete_one(self) -> Trial:
        delete = command("delete", "--where", IN_ZONE_BY_TIME)
        rest = f"{scan(self.rides.base)} WHERE zone <> {ZONE}"
        return self.lake.trial(self.copy, delete, rest, short=True)


def time_filters(setting: Setting, subjects: list[Partitioned]) -> None:
    """Times a filter on one partition by each route."""
    rows: list[list[Cell]] = []

    def time(label: str, trial_for: Callable[[Partitioned], Trial], has_target: bool = True) -> None:
        progress(label)
        trials = dict(enumerate(map(trial_for, subjects)))
        small, large = take_turns(trials, setting.rounds(short=True) if has_target else setting.runs).values()
        rows.append([label, small, large, verdict(large.seconds <= TARGET) if has_target else ""])

    time("SQL, by the partition column", lambda p: partial(p.count_where, f"zone = {ZONE}"))
    time("SQL, by a time", lambda p: partial(p.count_where, IN_ZONE_BY_TIME))
    time("`delete`, by a time", Partitioned.delete_one)
    time("Go API", lambda p: p.scan_one)
    with ExitStack() as stack:
        latest = {p: stack.enter_context(mounted(p.lake)).latest for p in subjects}
        time("DuckDB on the mount, by a pattern", lambda p: partial(p.read_one, latest[p]))
    time("the same, on a new mount", lambda p: partial(on_new_mount, p.read_one, p.lake), has_target=False)
    header = ["route", *(f"{p.partitions:,} partitions" for p in subjects), f"within {duration(TARGET)}"]
    setting.report.table("A filter on one partition", header, rows)


def run(setting: Setting) -> None:
    large = setting.shrunk(PARTITIONS, least=4)
    sizes, runs, rounds = [max(large // FACTOR, 2), large], setting.runs, setting.rounds(short=True)
    grows = large / sizes[0]
    subjects = [Partitioned(setting, partitions) for partitions in sizes]
    pair = Pair(setting, subjects)
    pair.time_trials("`create`", lambda p: p.ours.trial(p.jobs["load"], "id"), runs, grows)
    pair.time_trials("10-row append", Partitioned.append, rounds)
    pair.time_trials("10-row upsert", lambda p: p.ours.trial(p.jobs["upsert_10"], "id"), rounds)
    pair.time_trials("`overwrite --partitions` of one", Partitioned.overwrite_one, rounds)
    pair.time("listing `latest/` on a new mount", Partitioned.list_first, runs, grows)
    with ExitStack() as stack:
        mounts = {p: stack.enter_context(mounted(p.lake)) for p in pair.subjects}
        pair.time("listing it again", lambda p: p.list_latest(mounts[p]), rounds, grows)
    label = "DuckDB on all of a new mount, and the mount's memory"
    pair.time(label, lambda p: first_read("DuckDB", p.lake, p.rides.loaded), runs, grows)
    pair.time_trials("`compact` after a 1% upsert", Partitioned.compact, runs, grows)
    pair.print(f"Partitions of {ROWS_EACH} rows", (f"{partitions:,} partitions" for partitions in sizes))
    time_filters(setting, subjects)
