"""other loads: inferred types, gzip, JSON Lines and partitions; and export as text"""

from pathlib import Path

from ..checks import checksum, expected, literal, require
from ..lake import Lake, command
from ..report import Cell, progress, size
from ..setting import Setting
from ..timing import Cost, take_turns

TYPES = ("--schema", "ts timestamp(us), dt string")


def export_text(lake: Lake, file: Path, rows: str) -> Cost:
    cost = lake.run("export", file)
    found = checksum(f"FROM read_csv({literal(file)}, types = {{dt: 'VARCHAR'}})")
    require("the exported text", found, expected(rows))
    file.unlink()
    return cost


def run(setting: Setting) -> None:
    rides, rows = setting.rides, setting.rides.csv_rows
    loads = {
        "CSV, inferring every type": (rides.csv, (), f"SELECT * REPLACE (dt::DATE AS dt) FROM ({rows})"),
        "CSV with gzip": (rides.file("rides.csv.gz", rows), TYPES, rows),
        "JSON Lines": (rides.file("rides.jsonl", rows), TYPES, rows),
        "Parquet, `--partition-by dt`": (rides.base, ("--partition-by", "dt"), rides.loaded),
    }
    progress("loading other formats")
    nothing = Lake(setting.work / "nothing")
    trials = {
        label: nothing.trial(setting.work / "loaded", command("create", file, *flags), leaves)
        for label, (file, flags, leaves) in loads.items()
    }
    table: list[list[Cell]] = [
        [f"`create` from {label}", size(loads[label][0].stat().st_size), cost]
        for label, cost in take_turns(trials, setting.runs).items()
    ]

    lake = Lake(setting.work / "text")
    lake.run("create", rides.csv, *TYPES)
    exports = {"`export` as CSV": lambda: export_text(lake, setting.work / "export.csv", rows)}
    table += [[label, "", cost] for label, cost in take_turns(exports, setting.runs).items()]
    title = f"Other formats: {expected(rows).rows:,} rows of text, and {rides.rows:,} of Parquet"
    setting.report.table(title, ["command", "input", "cost"], table)
