"""Time upserts and the reads after them, on a table of generated rides.

    .tools/python/bin/python bench/upsert.py FOLDER [--rows N] [--runs N]

It needs bin/lakefs-mount, which scripts/test builds, and about 2 GB in FOLDER for
the default 5 million rows. Each write is timed as a whole command on a fresh copy
of its table, with a warm page cache, and the median counts. Every result is checked.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import duckdb
from measure import Cost, copy_lake, measure, mounted, read_with_duckdb

KEYS = {"ordered integer key": "id", "random string key": "token"}


def write_rides(path: Path, ids: str, changed: str = "false") -> Path:
    """Write a ride for each id of a query. One that has changed has a higher fare."""
    duckdb.sql(f"""
        COPY (
            SELECT id, md5(id::VARCHAR) AS token,
                TIMESTAMP '2026-01-01' + to_seconds(id // 2) AS started, (started::DATE)::VARCHAR AS day,
                'rider-' || hash(id, 1) % 200000 AS rider, 'driver-' || hash(id, 2) % 20000 AS driver,
                (hash(id, 3) % 10000 + if({changed}, 100, 0)) / 100 AS fare, hash(id, 4) % 5000 / 100 AS km,
                ['done', 'cancelled', 'no show'][1 + (hash(id, 5) % 3)::INT] AS status,
                'meet at gate ' || hash(id, 6) % 4000 AS note
            FROM ({ids}) ids(id) ORDER BY id
        ) TO '{path}'
    """)
    return path


def write_changes(path: Path, rows: int, count: int) -> Path:
    """Write updates of rides from all over the table, and a fifth as many new ones."""
    updates = f"FROM range({rows}) ORDER BY hash(range, 7) LIMIT {count * 4 // 5}"
    return write_rides(path, f"({updates}) UNION ALL FROM range({rows}, {rows + count // 5})", "true")


def bytes_in(lake: Path) -> int:
    return sum(path.stat().st_size for path in lake.rglob("*") if path.is_file())


class Bench:
    def __init__(self, work: Path, rows: int, runs: int) -> None:
        self.work, self.rows, self.runs = work, rows, runs
        self.loaded, self.copy = work / "loaded", work / "copy"

    def load(self, file: Path, key: str) -> Cost:
        shutil.rmtree(self.loaded, ignore_errors=True)
        os.sync()
        return measure("create", self.loaded / "t", file, "--key", key)

    def write(self, command: str, file: Path, expected: str, runs: int) -> Cost:
        costs = []
        for _ in range(runs):
            copy_lake(self.loaded, self.copy)
            costs.append(measure(command, self.copy / "t", file))
            if expected not in costs[-1].output:
                sys.exit(f"{command} of {file} printed {costs[-1].output!r}, not {expected!r}")
        return Cost.of_runs(costs)

    def first_read(self) -> str:
        native = self.work / "native.parquet"
        native.unlink(missing_ok=True)
        measure("export", self.copy / "t", native)
        expected = read_with_duckdb(native)
        merging: list[float] = []
        plain: list[float] = []
        for _ in range(min(self.runs, 5)):
            shutil.rmtree(self.copy / "_cache", ignore_errors=True)
            with mounted(self.copy, self.work / "mnt") as latest:
                for path, seconds in ((latest, merging), (native, plain)):
                    start = time.perf_counter()
                    if read_with_duckdb(path) != expected:
                        sys.exit(f"{path} holds other rows")
                    seconds.append(time.perf_counter() - start)
        first, usual = statistics.median(merging), statistics.median(plain)
        return f"{first:.2f} s, {first / usual:.1f}x native"

    def run(self, key: str) -> dict[str, str]:
        results, small, share = {}, {}, self.rows // 100
        for rows in (1000, self.rows):
            results["load"] = str(
                self.load(write_rides(self.work / "base.parquet", f"FROM range({rows})"), key)
            )
            ten = write_changes(self.work / "ten.parquet", rows, 10)
            small[rows] = self.write("upsert", ten, "2 inserted, 8 updated", 3 * self.runs).seconds
        results["10-row upsert, 1,000-row table"] = f"{small[1000] * 1000:.1f} ms"
        results["10-row upsert"] = f"{small[self.rows] * 1000:.1f} ms, {small[self.rows] / small[1000]:.2f}x"

        changes = write_changes(self.work / "changes.parquet", self.rows, share)
        results["1% upsert"] = str(self.write("upsert", changes, f"{share * 4 // 5} updated", self.runs))
        before = bytes_in(self.loaded)
        results["bytes that it adds"] = f"{bytes_in(self.copy) / before - 1:.2%} of {before / 1e6:.0f} MB"
        results["first DuckDB read after it"] = self.first_read()

        every = f"FROM range({2 * self.rows})"
        large = write_rides(self.work / "large.parquet", every, "true")
        label = f"upsert of twice the rows ({large.stat().st_size / 1e6:.0f} MB)"
        results[label] = str(self.write("upsert", large, f"{self.rows} inserted, {self.rows} updated", 1))
        dump = write_rides(self.work / "large.parquet", f"FROM range({self.rows})", "id % 100 = 0")
        results["overwrite in which 1% differ"] = str(self.write("overwrite", dump, f" {share} updated", 1))

        gone = write_rides(
            self.work / "large.parquet", f"FROM range({self.rows}) WHERE hash(range, 8) % 10 = 0"
        )
        measure("delete", self.loaded / "t", "--keys", gone)
        aged = self.write("upsert", ten, " updated", 3 * self.runs).seconds
        added = bytes_in(self.copy / "_data") - bytes_in(self.loaded / "_data")
        results["10-row upsert after deleting 10%"] = f"{aged * 1000:.1f} ms, {added:,} bytes"
        return results


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=5_000_000, help="a multiple of 500")
    parser.add_argument("--runs", type=int, default=7)
    args = parser.parse_args()
    duckdb.sql("SET enable_progress_bar = false")
    with tempfile.TemporaryDirectory(dir=args.folder) as work:
        columns = [Bench(Path(work), args.rows, args.runs).run(key) for key in KEYS.values()]
    print("| |", *(f"{name} |" for name in KEYS), "\n|---|---|---|")
    for label in columns[0]:
        print(f"| {label} |", *(f"{column[label]} |" for column in columns))


if __name__ == "__main__":
    main()
