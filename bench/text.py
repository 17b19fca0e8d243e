"""Times loading a CSV file, beside DuckDB turning it into Parquet.

python bench/text.py FILE.csv [--runs N]
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import duckdb
from measure import BINARY, Cost, measure, read_with_duckdb


def convert_with_duckdb(source: Path, out: Path) -> float:
    with duckdb.connect(config={"preserve_insertion_order": False}) as db:
        db.execute("SET enable_progress_bar = false")
        start = time.perf_counter()
        db.execute(
            "COPY (FROM read_csv($1)) TO $2 (FORMAT parquet, COMPRESSION snappy)", [str(source), str(out)]
        )
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--runs", type=int, default=7)
    args = parser.parse_args()
    creates, appends, peers = [], [], []
    with tempfile.TemporaryDirectory(dir=args.file.parent) as scratch:
        work = Path(scratch)
        for _ in range(args.runs):
            shutil.rmtree(work / "lake", ignore_errors=True)
            creates.append(measure("create", work / "lake/t", args.file))
            peers.append(convert_with_duckdb(args.file, work / "peer.parquet"))
            appends.append(measure("append", work / "lake/t", args.file))
        measure("export", work / "lake/t/v0", work / "ours.parquet")
        if read_with_duckdb(work / "ours.parquet") != read_with_duckdb(work / "peer.parquet"):
            raise SystemExit(f"{BINARY} and DuckDB read other rows")
    peer = statistics.median(peers)
    print(f"DuckDB: {peer:.2f} s")
    for name, runs in {"create": creates, "append": appends}.items():
        cost = Cost.of_runs(runs)
        print(f"{name}: {cost}, {cost.seconds / peer:.2f} of DuckDB's time")


if __name__ == "__main__":
    main()
