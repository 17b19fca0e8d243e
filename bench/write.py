"""Time copying a file into write/append beside the append command, on generated rides.

    .tools/python/bin/python bench/write.py FOLDER [--rows N] [--runs N]

It needs bin/lakefs-mount, which scripts/test builds, and about 2 GB in FOLDER for the
default 5 million rows. The two ways take turns at going first, on a new table each time,
with a warm page cache, and the median counts. Every result is checked.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
from measure import BINARY, mounted
from upsert import write_rides


def seconds_of(*command: str | Path) -> float:
    os.sync()
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def time_both(work: Path, empty: Path, file: Path, rows: int, order: int) -> list[float]:
    lake = work / "lake"
    subprocess.run([BINARY, "create", lake / "t", empty], check=True, stdout=subprocess.DEVNULL)
    with mounted(lake, work / "mnt") as latest:
        table = latest.parent
        ways: list[list[str | Path]] = [
            [BINARY, "append", lake / "t", file],
            ["cp", file, table / "write/append"],
        ]
        times = [seconds_of(*way) for way in ways[::order]][::order]
        found = json.loads((table / "table.json").read_text())
    if (found["version"], found["rows"]) != (2, 2 * rows):
        sys.exit(f"two appends of {file} left {found['rows']} rows in v{found['version']}")
    shutil.rmtree(lake)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--runs", type=int, default=10)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        work = Path(folder)
        empty = write_rides(work / "empty.parquet", "FROM range(0)")
        large = write_rides(work / "large.parquet", f"FROM range({args.rows})")
        small = write_rides(work / "small.parquet", "FROM range(10)")
        for file in (large, small):
            duckdb.read_parquet(str(file)).write_csv(str(file.with_suffix(".csv")))
        for suffix in (".parquet", ".csv"):
            for file, rows in ((large.with_suffix(suffix), args.rows), (small.with_suffix(suffix), 10)):
                runs = [time_both(work, empty, file, rows, (-1) ** run) for run in range(args.runs)]
                by_command, by_copy = (statistics.median(times) for times in zip(*runs, strict=True))
                print(
                    f"{rows} rows of {suffix[1:]}, {file.stat().st_size / 1e6:.0f} MB: "
                    f"append {by_command:.3f} s, cp {by_copy:.3f} s, {by_copy / by_command:.2f}x"
                )


if __name__ == "__main__":
    main()
