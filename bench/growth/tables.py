"""1,000 tables"""

import os
from collections.abc import Callable
from contextlib import ExitStack

from ..checks import require, scan
from ..lake import Lake, command
from ..mount import Mount, mounted
from ..report import progress
from ..setting import Setting
from ..timing import Cost, Trial, time_call
from ..workload import BATCH, ids
from .pair import Pair

TABLES, FACTOR = 1000, 100


class Crowd:
    """A lake of small tables, each with two versions."""

    def __init__(self, setting: Setting, tables: int) -> None:
        self.rides, self.tables = setting.rides, tables
        self.lake, self.copy = Lake(setting.work / str(tables)), setting.work / "copy"
        self.file = self.rides.file("ten.parquet", self.rides.query(ids(0, BATCH)))
        progress(f"making {tables:,} tables")
        for name in [self.lake.name, *(f"other{n}" for n in range(1, tables))]:
            table = Lake(self.lake.folder, name)
            table.run("create", self.rides.empty)
            table.run("append", self.file)

    def create(self) -> Trial:
        another = Lake(self.lake.folder, "another")
        return another.trial(self.copy, command("create", self.file), scan(self.file), short=True)

    def commit(self) -> Trial:
        rows = f"{scan(self.file)} UNION ALL {scan(self.rides.ten_new)}"
        return self.lake.trial(self.copy, command("append", self.rides.ten_new), rows, short=True)

    def on_all(self, tend: Callable[[Lake, int], Cost]) -> Trial:
        return self.lake.trial(self.copy, lambda copy: tend(copy, self.tables), scan(self.file))

    def list_tables(self) -> Cost:
        cost, tables = self.lake.ask("tables")
        require("the rows of the listed tables", sum(table["rows"] for table in tables), self.tables * BATCH)
        return cost

    def list_root(self, mount: Mount) -> Cost:
        cost, names = time_call(lambda: os.listdir(mount.table.parent))
        require("the number of tables in the mount", len(names), self.tables)
        return cost


def run(setting: Setting) -> None:
    large = setting.shrunk(TABLES)
    sizes, rounds = [max(large // FACTOR, 1), large], setting.rounds(short=True)
    grows = large / sizes[0]
    pair = Pair(setting, [Crowd(setting, tables) for tables in sizes])
    pair.time_trials("`create` of one more", Crowd.create, rounds)
    pair.time_trials("a commit", Crowd.commit, rounds)
    pair.time("SQL on one", lambda crowd: crowd.lake.count("t", BATCH), rounds)
    pair.time("`tables`", Crowd.list_tables, rounds, grows)
    with ExitStack() as stack:
        mounts = {crowd: stack.enter_context(mounted(crowd.lake)) for crowd in pair.subjects}
        pair.time("listing the mount's root", lambda crowd: crowd.list_root(mounts[crowd]), rounds, grows)
    pair.time_trials("`check`", lambda crowd: crowd.on_all(Lake.check), setting.runs, grows)
    pair.time_trials("`vacuum --retain 0`", lambda crowd: crowd.on_all(Lake.vacuum), setting.runs, grows)
    pair.print("Many tables", (f"{tables:,} in the lake" for tables in sizes))
