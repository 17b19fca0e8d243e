"""What the benchmarks share: running the binary, mounting, and reading."""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import duckdb

BINARY = Path(__file__).resolve().parent.parent / "bin" / "lakefs-mount"

# A child starts with its parent's peak memory, so a small parent starts the binary.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
output = subprocess.check_output(sys.argv[1:], text=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024, output)
"""


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int
    output: str = ""

    @staticmethod
    def of_runs(runs: "list[Cost]") -> "Cost":
        return Cost(statistics.median(run.seconds for run in runs), max(run.peak_bytes for run in runs))

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_bytes / 1e6:.0f} MB"


def measure(*args: str | Path) -> Cost:
    printed = subprocess.check_output([sys.executable, "-c", MEASURE, BINARY, *args], text=True)
    seconds, peak, output = printed.split(" ", 2)
    return Cost(float(seconds), int(peak), output)


def copy_lake(lake: Path, copy: Path) -> None:
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(lake, copy, ignore=shutil.ignore_patterns("_data"))
    shutil.copytree(lake / "_data", copy / "_data", copy_function=os.link)
    os.sync()


@contextmanager
def mounted(lake: Path, point: Path, *flags: str) -> Iterator[Path]:
    subprocess.run([BINARY, "mount", lake, point, "--daemon", *flags], check=True)
    try:
        yield point / "t" / "latest"
    finally:
        subprocess.run([BINARY, "unmount", "--lazy", point], check=True)


def read_with_duckdb(path: Path) -> object:
    pattern = str(path / "*.parquet" if path.is_dir() else path)
    with duckdb.connect() as db:
        return db.execute("SELECT sum(hash(COLUMNS(*))) FROM read_parquet(?)", [pattern]).fetchall()
