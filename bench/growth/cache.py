"""a table whose merged chunks fit in the mount's memory, and one ten times as large"""

from dataclasses import replace
from pathlib import Path

from ..jobs import jobs_on
from ..lake import bytes_in
from ..ours import Ours
from ..readers import on_new_mount, read
from ..report import size
from ..setting import Setting
from ..timing import Cost
from ..workload import Rides
from .pair import Pair

FACTOR = 10


class Upserted:
    def __init__(self, rides: Rides, work: Path) -> None:
        upsert = jobs_on(rides)["upsert_id"]
        self.lake, self.rows = Ours(work / str(rides.rows)).lake_after(upsert, "id"), upsert.leaves()

    def read(self, reads: int) -> Cost:
        """Returns the time of the last of some reads from a new mount, and the mount's memory."""
        return on_new_mount(
            lambda folder: [read("DuckDB", folder, self.rows) for _ in range(reads)][-1], self.lake
        )


def run(setting: Setting) -> None:
    sizes = [setting.rides.rows // FACTOR, setting.rides.rows]
    pair = Pair(setting, [Upserted(replace(setting.rides, rows=rows), setting.work) for rows in sizes])
    pair.time("first DuckDB read, and the mount's memory", lambda t: t.read(1), setting.runs, FACTOR)
    pair.time("second read", lambda t: t.read(2), setting.runs, FACTOR)
    pair.note("left in the cache folder", lambda t: size(bytes_in(t.lake.folder / "_cache")))
    pair.print("Merging after a 1% upsert", (f"{rows:,} rows" for rows in sizes))
