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
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pandas as pd

BINARY = Path(__file__).resolve().parent.parent / "bin" / "lakefs-mount"

# A child starts with its parent's peak memory, so a small parent starts the binary.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def files_of(path: Path) -> list[Path]:
    return sorted(path.iterdir()) if path.is_dir() else [path]


def read_with_cat(path: Path) -> object:
    return subprocess.run(["cat", *files_of(path)], stdout=subprocess.DEVNULL, check=True).returncode


def read_with_duckdb(path: Path) -> object:
    pattern = str(path / "*.parquet" if path.is_dir() else path)
    with duckdb.connect() as db:
        return db.execute("SELECT sum(hash(COLUMNS(*))) FROM read_parquet(?)", [pattern]).fetchall()


def read_with_pandas(path: Path) -> object:
    return pd.read_parquet(path).shape


READERS: dict[str, Callable[[Path], object]] = {
    "cat": read_with_cat,
    "DuckDB": read_with_duckdb,
    "pandas": read_with_pandas,
}


@contextmanager
def mounted(lake: Path, point: Path, *flags: str) -> Iterator[Path]:
    subprocess.run([BINARY, "mount", lake, point, "--daemon", *flags], check=True)
    try:
        yield point / "t" / "latest"
    finally:
        subprocess.run([BINARY, "unmount", "--lazy", point], check=True)


def time_loads(lake: Path, file: Path, runs: int) -> None:
    seconds, peaks = [], []
    for _ in range(runs):
        shutil.rmtree(lake, ignore_errors=True)
        command: list[str | Path] = [sys.executable, "-c", MEASURE, BINARY, "create", lake / "t", file]
        took, peak = map(float, subprocess.check_output(command).split())
        seconds.append(took)
        peaks.append(peak)
    print(f"load: {statistics.median(seconds):.2f} s, peak memory {max(peaks) / 1e6:.0f} MB\n")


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
