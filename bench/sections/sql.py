"""updates of one row and of all rows, MERGE against upsert, and lookups by key"""

from functools import partial
from pathlib import Path

from ..checks import connect, literal, require, scan
from ..jobs import NEW_NOTE, jobs_on
from ..lake import BINARY, Lake, command
from ..ours import Ours
from ..report import Cell, progress, times, verdict
from ..setting import Setting
from ..timing import Cost, take_turns, time_command
from ..workload import ids

UPDATES = {"one row by `id`": "id = 777", "all rows": "true"}
KEYS = {"no key": "", "key `id`": "id"}
MERGE_TARGET = 1.5  # times the upsert's time, and its memory
UPSERTS = "THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
# Each form leaves the rows that an upsert of its source does.
MERGES = {
    "`UPDATE SET *`": f"WHEN MATCHED {UPSERTS}",
    "conditions on the source": f"WHEN MATCHED AND s.fare < 0 THEN DELETE WHEN MATCHED {UPSERTS}",
    "a condition on the table": f"WHEN MATCHED AND s.ts > t.ts {UPSERTS}",
}


def run(setting: Setting) -> None:
    ours, load = Ours(setting.work), jobs_on(setting.rides)["load"]
    lakes = {key: ours.lake_after(load, key) for key in ("", "id", "token")}
    updates(setting, lakes)
    merges(setting, lakes)
    lookups(setting, lakes)


def updates(setting: Setting, lakes: dict[str, Lake]) -> None:
    table: list[list[Cell]] = []
    for label, where in UPDATES.items():
        progress(f"updating {label}")
        update = command("update", "--set", f"note = {NEW_NOTE}", "--where", where)
        rows = setting.rides.updated(NEW_NOTE, where)
        trials = {key: lakes[key].trial(setting.work / "copy", update, rows) for key in KEYS.values()}
        table.append([label, *take_turns(trials, setting.runs).values()])
    setting.report.table("Updates", ["update of", *KEYS], table)


def merge(source: Path, key: str, clauses: str, lake: Lake) -> Cost:
    statement = f"MERGE INTO t USING {literal(source)} s ON t.{key} = s.{key} {clauses}"
    return time_command(BINARY, "sql", lake.folder, statement)[0]


def merges(setting: Setting, lakes: dict[str, Lake]) -> None:
    rides, copy = setting.rides, setting.work / "copy"
    new = rides.rows // 5
    whole = rides.file("whole.parquet", rides.query(ids(new, new + rides.rows, revision="1")))
    table: list[list[Cell]] = []
    for size, source in {"1%": rides.one_percent, "100%": whole}.items():
        for key in ("id", "token"):
            progress(f"merging {size} by {key}")
            writes = {"upsert": command("upsert", source)}
            writes |= {form: partial(merge, source, key, clauses) for form, clauses in MERGES.items()}
            rows = rides.upserted(source)
            trials = {name: lakes[key].trial(copy, write, rows) for name, write in writes.items()}
            costs = take_turns(trials, setting.runs)
            upsert = costs.pop("upsert")
            for form, cost in costs.items():
                ratios = (cost.seconds / upsert.seconds, cost.peak_bytes / upsert.peak_bytes)
                met = verdict(max(ratios) <= MERGE_TARGET)
                table.append([size, f"`{key}`", form, cost, upsert, *map(times, ratios), met])
    header = ["source", "key", "form", "MERGE", "upsert", "time", "memory", f"both within {MERGE_TARGET}x"]
    setting.report.table("MERGE", header, table)


def select(token: str, wanted: int, lake: Lake) -> Cost:
    cost, rows = lake.ask("sql", f"SELECT * FROM t WHERE token = '{token}'")
    require("the ids of a token", [row["id"] for row in rows], [wanted])
    return cost


def lookups(setting: Setting, lakes: dict[str, Lake]) -> None:
    progress("looking up a token")
    wanted = setting.rides.rows // 2
    with connect() as db:
        ((token,),) = db.execute(
            f"SELECT token FROM ({scan(setting.rides.base)}) WHERE id = {wanted}"
        ).fetchall()
    trials = {key: partial(select, token, wanted, lakes[key]) for key in ("", "token")}
    scanned, indexed = take_turns(trials, setting.runs).values()
    row: list[Cell] = ["one row by `token`", scanned, indexed, verdict(indexed.seconds < scanned.seconds / 2)]
    setting.report.table("Lookups", ["select", "no key", "key `token`", "under half a scan"], [row])
