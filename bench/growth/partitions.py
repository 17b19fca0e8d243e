"""10,000 partitions"""

import os
from contextlib import ExitStack
from dataclasses import replace

from ..checks import literal, require, scan
from ..jobs import jobs_on
from ..lake import Lake, command
from ..mount import Mount, mounted
from ..ours import Ours
from ..readers import first_read, read_part
from ..setting import Setting
from ..timing import Cost, Trial, time_call
from ..workload import BATCH, ids
from .pair import Pair

PARTITIONS, FACTOR = 10_000, 100
ROWS_EACH = 100
ZONE = 1  # the partition of the steps that take one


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

    def read_one(self, mount: Mount) -> Cost:
        files = literal(mount.latest / f"*.zone={ZONE}.*.parquet")
        return read_part(f"FROM read_parquet({files})", f"{scan(self.rides.base)} WHERE zone = {ZONE}")


def run(setting: Setting) -> None:
    large = setting.shrunk(PARTITIONS, least=4)
    sizes, runs, rounds = [max(large // FACTOR, 2), large], setting.runs, setting.rounds(short=True)
    grows = large / sizes[0]
    pair = Pair(setting, [Partitioned(setting, partitions) for partitions in sizes])
    pair.time_trials("`create`", lambda p: p.ours.trial(p.jobs["load"], "id"), runs, grows)
    pair.time_trials("10-row append", Partitioned.append, rounds)
    pair.time_trials("10-row upsert", lambda p: p.ours.trial(p.jobs["upsert_10"], "id"), rounds)
    pair.time_trials("`overwrite --partitions` of one", Partitioned.overwrite_one, rounds)
    pair.time("SQL on one partition", lambda p: p.lake.count(f"t WHERE zone = {ZONE}", ROWS_EACH), rounds)
    pair.time("listing `latest/` on a new mount", Partitioned.list_first, runs, grows)
    with ExitStack() as stack:
        mounts = {p: stack.enter_context(mounted(p.lake)) for p in pair.subjects}
        pair.time("listing it again", lambda p: p.list_latest(mounts[p]), rounds, grows)
        pair.time("DuckDB on one partition of the mount", lambda p: p.read_one(mounts[p]), rounds)
    label = "DuckDB on all of a new mount, and the mount's memory"
    pair.time(label, lambda p: first_read("DuckDB", p.lake, p.rides.loaded), runs, grows)
    pair.time_trials("`compact` after a 1% upsert", Partitioned.compact, runs, grows)
    pair.print(f"Partitions of {ROWS_EACH} rows", (f"{partitions:,} partitions" for partitions in sizes))
