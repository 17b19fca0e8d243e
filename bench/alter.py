"""Time changes of schema and the reads after them, on a table of generated rides.

    .tools/python/bin/python bench/alter.py FOLDER [--rows N] [--runs N] [--file PARQUET]

It needs bin/lakefs-mount, which scripts/test builds, and about 2 GB in FOLDER for the
default 5 million rows. Each alter is timed as a whole command. Each read through a mount
is paired with one of the same files, exported to the same disk. The page cache is warm,
the median counts, and every result is checked.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
from measure import Cost, measure, mounted, read_with_duckdb
from upsert import write_rides

READERS: dict[str, Callable[[Path], object]] = {
    "DuckDB": read_with_duckdb,
    "polars": lambda path: pl.read_parquet(path).null_count().row(0),
    "pandas": lambda path: pd.read_parquet(path).shape,
}


class Bench:
    def __init__(self, work: Path, runs: int) -> None:
        self.work, self.runs = work, runs
        self.lake, self.native = work / "lake", work / "native"

    def alter(self, *flags: str) -> Cost:
        cost = measure("alter", self.lake / "t", *flags, "--json")
        if '"unchanged"' in cost.output:
            sys.exit(f"{flags} changed nothing")
        return cost

    def pair(self, read: Callable[[Path], object], latest: Path) -> tuple[float, float]:
        seconds, results = [], []
        for path in (latest, self.native):
            start = time.perf_counter()
            results.append(read(path))
            seconds.append(time.perf_counter() - start)
        if results[0] != results[1]:
            sys.exit(f"{latest} holds other rows")
        return seconds[0], seconds[1]

    def report_reads(self, after: str) -> None:
        shutil.rmtree(self.native, ignore_errors=True)
        measure("export", self.lake / "t", self.native)
        os.sync()
        for name, read in READERS.items():
            read(self.native)
            first, again = [], []
            for _ in range(self.runs):
                shutil.rmtree(self.lake / "_cache", ignore_errors=True)
                with mounted(self.lake, self.work / "mnt") as latest:
                    first.append(self.pair(read, latest))
                    again.append(self.pair(read, latest))
            for which, pairs in (("first", first), ("later", again)):
                seconds = statistics.median(ours for ours, _ in pairs)
                ratio = statistics.median(ours / native for ours, native in pairs)
                print(
                    f"| {which} {name} read after {after} | {seconds:.2f} s, {ratio:.2f}x native |",
                    flush=True,
                )

    def run(self, file: Path) -> None:
        measure("create", self.lake / "t", file, "--key", "id")
        os.sync()
        adding = []
        for _ in range(3 * self.runs):
            adding.append(self.alter("--add", "email string"))
            self.alter("--drop", "email")
        print(f"| | |\n|---|---|\n| add a column | {Cost.of_runs(adding).seconds * 1000:.1f} ms |")
        self.alter("--add", "email string")
        self.report_reads("adding")
        widening = self.alter("--type", "id=decimal(21,2)")
        print(f"| widen the key to decimal(21,2) | {widening.seconds * 1000:.1f} ms |")
        self.report_reads("widening")
        print(f"| convert a column to string | {self.alter('--type', 'fare=string')} |")
        print(f"| convert the key to string | {self.alter('--type', 'id=string')} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--file", type=Path, help="rides to use instead, with an int64 id and a fare")
    args = parser.parse_args()
    duckdb.sql("SET enable_progress_bar = false")
    with tempfile.TemporaryDirectory(dir=args.folder) as name:
        work = Path(name)
        Bench(work, args.runs).run(
            args.file or write_rides(work / "base.parquet", f"FROM range({args.rows})")
        )


if __name__ == "__main__":
    main()
