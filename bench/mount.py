"""Time loading a Parquet file, and reading it through the mount against reading it natively.

    .tools/python/bin/python bench/mount.py FILE [--runs N]

It needs bin/lakefs-mount, which scripts/test builds, and root for passthrough. Reads
take turns between the native file and the mounts, with a warm page cache, and the
median counts. Every result is checked against the native one.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from measure import Cost, measure, mounted, read_with_duckdb


def files_of(path: Path) -> list[Path]:
    return sorted(path.iterdir()) if path.is_dir() else [path]


def read_with_cat(path: Path) -> object:
    return subprocess.run(["cat", *files_of(path)], stdout=subprocess.DEVNULL, check=True).returncode


def read_with_pandas(path: Path) -> object:
    return pd.read_parquet(path).shape


READERS: dict[str, Callable[[Path], object]] = {
    "cat": read_with_cat,
    "DuckDB": read_with_duckdb,
    "pandas": read_with_pandas,
}


def time_loads(lake: Path, file: Path, runs: int) -> None:
    costs = []
    for _ in range(runs):
        shutil.rmtree(lake, ignore_errors=True)
        costs.append(measure("create", lake / "t", file))
    print(f"load: {Cost.of_runs(costs)}\n")


def time_reads(name: str, paths: list[Path], runs: int) -> None:
    read = READERS[name]
    expected = read(paths[0])
    seconds: dict[Path, list[float]] = {path: [] for path in paths}
    for run in range(runs + 1):
        turn = run % len(paths)
        for path in paths[turn:] + paths[:turn]:
            start = time.perf_counter()
            result = read(path)
            seconds[path].append(time.perf_counter() - start)
            if result != expected:
                sys.exit(f"{name} read {result} from {path}, but {expected} from {paths[0]}")
    native, *others = (statistics.median(seconds[path][1:]) for path in paths)
    print(f"| {name} | {native:.3f} s |", *(f"{other / native:.2f}x |" for other in others))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path)
    parser.add_argument("--runs", type=int, default=15)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.file.parent) as scratch:
        work = Path(scratch)
        lake = work / "lake"
        time_loads(lake, args.file, min(args.runs, 5))
        with mounted(lake, work / "a") as direct, mounted(lake, work / "b", "--no-passthrough") as served:
            print("| reader | native | passthrough | no passthrough |\n|---|---|---|---|")
            for name in READERS:
                time_reads(name, [args.file, direct, served], args.runs)


if __name__ == "__main__":
    main()
