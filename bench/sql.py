"""Time an update and a delete by predicate, on tables of generated rides.

    .tools/python/bin/python bench/sql.py FOLDER [--rows N...] [--runs N]

It needs bin/lakefs-mount, which scripts/test builds, and about 250 bytes in FOLDER for
each row. Each write is timed as a whole command on a fresh copy of its table, with a warm
page cache, and the median counts. Every result is checked against DuckDB's on the input.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

import duckdb
from measure import Cost, copy_lake, measure
from upsert import write_rides

TOTALS = "SELECT count(*)::VARCHAR AS n, sum(hash(id, note, fare))::VARCHAR AS digest FROM"
LONGER = "note || '-x'"
# The command's words, and a query of the input that gives the rows which it should leave.
CASES = {
    "update 1%": (
        ["update", "--set", f"note = {LONGER}", "--where", "id % 100 = 0"],
        f"SELECT * REPLACE (if(id % 100 = 0, {LONGER}, note) AS note) FROM rides",
    ),
    "delete 1%": (["delete", "--where", "id % 100 = 1"], "FROM rides WHERE id % 100 <> 1"),
    "update one row by id": (
        ["update", "--set", f"note = {LONGER}", "--where", "id = 777"],
        f"SELECT * REPLACE (if(id = 777, {LONGER}, note) AS note) FROM rides",
    ),
    "update all rows": (
        ["update", "--set", f"note = {LONGER}"],
        f"SELECT * REPLACE ({LONGER} AS note) FROM rides",
    ),
}


def time_case(loaded: Path, file: Path, case: str, runs: int) -> Cost:
    (command, *flags), expected = CASES[case]
    costs, copy = [], loaded.with_name("copy")
    for _ in range(1 if case == "update all rows" else runs):
        copy_lake(loaded, copy)
        costs.append(measure(command, copy / "t", *flags))
    (found,) = json.loads(measure("sql", copy, "--json", f"{TOTALS} t").output)
    if tuple(found.values()) != duckdb.sql(f"WITH rides AS (FROM '{file}') {TOTALS} ({expected})").fetchone():
        sys.exit(f"{case} left other rows")
    shutil.rmtree(copy)
    return Cost.of_runs(costs)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[5_000_000, 50_000_000])
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    duckdb.sql("SET enable_progress_bar = false")
    print("| rows | key |", *(f"{case} |" for case in CASES), "\n|" + "---|" * (2 + len(CASES)))
    with tempfile.TemporaryDirectory(dir=args.folder) as work:
        loaded = Path(work) / "loaded"
        for rows in args.rows:
            file = write_rides(Path(work) / "rides.parquet", f"FROM range({rows})")
            for key in ("none", "id"):
                measure("create", loaded / "t", file, *(["--key", key] if key != "none" else []))
                costs = [time_case(loaded, file, case, args.runs) for case in CASES]
                print(f"| {rows:,} | {key} |", *(f"{cost} |" for cost in costs), flush=True)
                shutil.rmtree(loaded)


if __name__ == "__main__":
    main()
