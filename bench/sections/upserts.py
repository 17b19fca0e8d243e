"""more on keys: the space that they take, large upserts, overwrites and deleted rows"""

from dataclasses import replace
from pathlib import Path

from ..checks import scan
from ..jobs import UPDATED, jobs_on
from ..lake import Lake, bytes_in, command
from ..ours import Ours
from ..report import Cell, progress, size
from ..setting import Setting
from ..timing import take_turns
from ..workload import ids

KEYS = {"ordered integer key": "id", "random string key": "token"}
SMALL_TABLE = 1000


def run(setting: Setting) -> None:
    rides, ours = setting.rides, Ours(setting.work)
    load = jobs_on(rides)["load"]
    loaded = [ours.lake_after(load, key) for key in KEYS.values()]
    table: list[list[Cell]] = [["the table's size", *(size(bytes_in(lake.folder)) for lake in loaded)]]

    def measure(
        label: str, starts: list[Lake], verb: str, file: Path, rows: str, short: bool = False
    ) -> None:
        progress(label)
        copies = {start: start.folder.with_name(f"copy-{start.folder.name}") for start in starts}
        trials = {start: start.trial(copies[start], command(verb, file), rows, short) for start in starts}
        table.append([label, *take_turns(trials, setting.rounds(short)).values()])
        added = (bytes_in(copies[start] / "_data") - bytes_in(start.folder / "_data") for start in starts)
        table.append(["... adds to _data", *map(size, added)])

    measure("1% upsert", loaded, "upsert", rides.one_percent, rides.upserted(rides.one_percent))
    twice = rides.file("twice.parquet", rides.query(ids(0, 2 * rides.rows, revision="1")))
    measure("upsert of twice the rows, half of them updates", loaded, "upsert", twice, scan(twice))
    dump = rides.file("dump.parquet", rides.query(ids(0, rides.rows, revision=f"({UPDATED})::INT")))
    measure("`overwrite` in which 1% of the rows differ", loaded, "overwrite", dump, scan(dump))

    ten = rides.ten_changes
    measure("10-row upsert", loaded, "upsert", ten, rides.upserted(ten), short=True)

    few, small_ours = replace(rides, rows=SMALL_TABLE), Ours(setting.work / "small")
    small = [small_ours.lake_after(jobs_on(few)["load"], key) for key in KEYS.values()]
    label = f"10-row upsert into {SMALL_TABLE:,} rows"
    measure(label, small, "upsert", few.ten_changes, few.upserted(few.ten_changes), short=True)

    gone = rides.file("gone.parquet", f"SELECT id, token {rides.loaded} WHERE hash(token) % 10 = 0")
    for lake in loaded:
        lake.run("delete", "--keys", gone)
    kept = f"{rides.loaded} ANTI JOIN ({scan(gone)}) USING (id) ANTI JOIN ({scan(ten)}) USING (id)"
    label = "10-row upsert after deleting 10% of the rows"
    measure(label, loaded, "upsert", ten, f"{kept} UNION ALL {scan(ten)}", short=True)
    setting.report.table("Upserts", ["", *KEYS], table)
