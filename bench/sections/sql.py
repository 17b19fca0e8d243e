"""updates of one row and of all rows, MERGE against upsert, and lookups by key"""

from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ..checks import connect, literal, require, scan
from ..jobs import NEW_NOTE, jobs_on
from ..lake import BINARY, Lake, command
from ..ours import Ours
from ..report import Cell, progress, times, verdict
from ..setting import Setting
from ..timing import Cost, take_turns, time_command
from ..workload import Rides, ids

UPDATES = {"one row by `id`": "id = 777", "all rows": "true"}
KEYS = {"no key": "", "key `id`": "id"}
MERGE_TARGET = 1.5  # times the upsert's time, and its memory
UPSERT = "THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"


class Form(NamedTuple):
    """A MERGE, and the upsert that does the same."""

    label: str
    source: Path
    clauses: str
    leaves: str  # a query of the table's rows afterwards
    upsert_flags: tuple[str, ...] = ()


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


def forms_of(rides: Rides, source: Path) -> list[Form]:
    changes, upserted = scan(source), rides.upserted(source)
    feed = rides.file("feed.parquet", f"SELECT *, if(id % 10 = 0, 'D', 'U') AS op FROM ({changes})")
    applies = "WHEN MATCHED AND op = 'D' THEN DELETE WHEN MATCHED THEN UPDATE SET *"
    applies += " WHEN NOT MATCHED AND op <> 'D' THEN INSERT *"
    fed = f"FROM ({upserted}) WHERE id NOT IN (SELECT id FROM ({scan(feed)}) WHERE op = 'D')"
    return [
        Form("`UPDATE SET *`", source, f"WHEN MATCHED {UPSERT}", upserted),
        Form("a feed with deletes", feed, applies, fed, ("--op-column", "op")),
        Form("only newer rows", source, f"WHEN MATCHED AND s.ts > t.ts {UPSERT}", upserted),
    ]


def named_columns(rides: Rides, source: Path, key: str) -> Form:
    fares = rides.file("fares.parquet", f"SELECT {key}, fare FROM ({scan(source)}) WHERE id < {rides.rows}")
    joined = f"({rides.loaded}) t LEFT JOIN ({scan(fares)}) s USING ({key})"
    leaves = f"SELECT t.* REPLACE (coalesce(s.fare, t.fare) AS fare) FROM {joined}"
    return Form("one named column", fares, "WHEN MATCHED THEN UPDATE SET fare = s.fare", leaves)


def merge(form: Form, key: str, lake: Lake) -> Cost:
    statement = f"MERGE INTO t USING {literal(form.source)} s ON t.{key} = s.{key} {form.clauses}"
    return time_command(BINARY, "sql", lake.folder, statement)[0]


def merges(setting: Setting, lakes: dict[str, Lake]) -> None:
    rides, copy = setting.rides, setting.work / "copy"
    new = rides.rows // 5
    whole = rides.file("whole.parquet", rides.query(ids(new, new + rides.rows, revision="1")))
    table: list[list[Cell]] = []
    for (size, source), key in product({"1%": rides.one_percent, "100%": whole}.items(), ("id", "token")):
        for form in (*forms_of(rides, source), named_columns(rides, source, key)):
            progress(f"merging {size} by {key}: {form.label}")
            writes = (partial(merge, form, key), command("upsert", form.source, *form.upsert_flags))
            trials = {write: lakes[key].trial(copy, write, form.leaves, short=True) for write in writes}
            merged, upserted = take_turns(trials, setting.runs).values()
            ratios = (merged.seconds / upserted.seconds, merged.peak_bytes / upserted.peak_bytes)
            met = verdict(max(ratios) <= MERGE_TARGET)
            table.append([size, f"`{key}`", form.label, merged, upserted, *map(times, ratios), met])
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
