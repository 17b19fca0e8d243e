"""restore, check, backup, purge, compact and vacuum"""

from ..checks import expected, require, scan
from ..jobs import jobs_on
from ..lake import Lake
from ..ours import Ours
from ..report import Cell, progress
from ..setting import Setting
from ..timing import Word

PURGED = "id = 7"


def run(setting: Setting) -> None:
    rides, upsert = setting.rides, jobs_on(setting.rides)["upsert_id"]
    lake, backup = Ours(setting.work).lake_after(upsert, "id"), Lake(setting.work / "backup")
    upserted = upsert.leaves()
    purged, purged_v0 = f"FROM ({upserted}) WHERE NOT {PURGED}", rides.without(PURGED)
    keys = rides.file("keys.csv", f"SELECT id {rides.loaded} WHERE {PURGED}")
    # Each step starts from what the one before has left.
    steps: list[tuple[str, str, list[Word], str]] = [
        ("`restore` of v0", "restore", ["0"], rides.loaded),
        ("`restore` of v1 again", "restore", ["1"], upserted),
        ("`check`", "check", [], upserted),
        ("`backup`", "backup", [backup.folder], upserted),
        ("`backup` again", "backup", [backup.folder], upserted),
        ("`purge` of one key", "purge", ["--keys", keys, "--yes"], purged),
        ("`compact`", "compact", [], purged),
        ("`compact --sort-by rider`", "compact", ["--sort-by", "rider"], purged),
        ("`restore` of v0 after that, which compares all rows", "restore", ["0"], purged_v0),
        ("`vacuum --retain 0`", "vacuum", ["--retain", "0"], purged_v0),
    ]
    checked = {"`check`": lake.check, "`compact`": lake.compact, "`vacuum --retain 0`": lake.vacuum}
    changes = expected(f"{scan(rides.one_percent)} WHERE NOT {PURGED}").rows
    table: list[list[Cell]] = []
    for label, command, args, rows in steps:
        progress(label)
        cost, answer = (checked[label](), {}) if label in checked else lake.ask(command, *args)
        (backup if command == "backup" else lake).verify(rows)
        if rows == purged_v0 and command == "restore":
            require(
                "the number of rows that the restore changed", answer["updated"] + answer["deleted"], changes
            )
        if "--sort-by" in args:
            lake.count("(SELECT rider, lag(rider) OVER () AS before FROM t) WHERE before > rider", 0)
        table.append([label, cost])
    setting.report.table(
        "Maintenance of a table with a key after a 1% upsert, in single runs", ["command", "cost"], table
    )
