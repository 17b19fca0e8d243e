"""Time a table with a long history against one with a short one, and the upkeep of a large table.

    .tools/python/bin/python bench/upkeep.py FOLDER [--commits N] [--rows N]

It needs bin/lakefs-mount, which scripts/test builds, and about 3 GB in FOLDER. Every result is checked.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import duckdb
from measure import BINARY, measure, mounted, read_with_duckdb
from upsert import write_changes, write_rides

SHORT, TRIALS = 100, 64


class History:
    """A table that grows by ten rows a commit. With a key, two more rows of each update older ones."""

    def __init__(self, lake: Path, keyed: bool) -> None:
        self.table, self.keyed, self.commits = lake / "t", keyed, 0
        self.verb = "upsert" if keyed else "append"
        schema = ["--schema", "id int64, name string, score int64"]
        subprocess.check_output([BINARY, "create", self.table, *schema, *(["--key", "id"] * keyed)])

    def next_rows(self) -> str:
        first, self.commits = 10 * self.commits, self.commits + 1
        ids = [*range(first, first + 10), *([first // 2, first // 3] if self.keyed else [])]
        return "id,name,score\n" + "".join(f"{id},rider-{id},{self.commits}\n" for id in ids)

    def commit(self) -> None:
        command: list[str | Path] = [BINARY, self.verb, self.table, "-", "--format", "csv"]
        subprocess.run(command, input=self.next_rows(), text=True, check=True, stdout=subprocess.DEVNULL)

    def copy_in(self, latest: Path) -> None:
        (latest.parent / "write" / self.verb / "rows.csv").write_text(self.next_rows())

    def check(self, latest: Path) -> None:
        counted = duckdb.execute("SELECT count(*) FROM read_parquet(?)", [f"{latest}/*"]).fetchall()
        if counted != [(10 * self.commits,)]:
            sys.exit(f"{self.commits} commits leave {counted} rows")


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def open_oldest_file(folder: Path) -> None:
    os.close(os.open(folder / min(os.listdir(folder)), os.O_RDONLY))


def compare_histories(work: Path, commits: int, keyed: bool) -> dict[str, str]:
    """Take turns on the two tables. Means count, so that the commits which fold do too."""
    histories = [History(work / f"{length}-{keyed}", keyed) for length in (SHORT, commits)]
    for history, length in zip(histories, (SHORT, commits), strict=True):
        while history.commits < length:
            history.commit()
    times: dict[str, list[list[float]]] = {}
    files: list[list[int]] = [[], []]
    with ExitStack() as mounts:
        points = [mounts.enter_context(mounted(h.table.parent, work / f"m{h.commits}")) for h in histories]
        for trial in range(TRIALS):
            for i, (history, latest) in enumerate(zip(histories, points, strict=True)):
                files[i].append(len(os.listdir(latest)))
                old = latest.parent / f"v{(SHORT, commits)[i] * (trial + 1) // (TRIALS + 1)}"
                steps: dict[str, Callable[[], object]] = {
                    "a commit, as a command": history.commit,
                    "a commit through the mount": partial(history.copy_in, latest),
                    "listing `latest/` after it": partial(os.listdir, latest),
                    "opening an old version, and listing it": partial(os.listdir, old),
                    "then opening its oldest file": partial(open_oldest_file, old),
                }
                for label, step in steps.items():
                    times.setdefault(label, [[], []])[i].append(seconds_of(step))
        for history, latest in zip(histories, points, strict=True):
            history.check(latest)
    results = {"files in `latest/`": f"{files[0][0]}, then {files[1][0]} (at most {max(files[1])})"}
    for label, pair in times.items():
        short, long = map(statistics.mean, pair)
        results[label] = f"{short * 1000:.2f}, then {long * 1000:.2f} ms: {long / short:.2f}x"
    for command in (["check"], ["compact"], ["vacuum", "--retain", "0"]):
        results[f"`{' '.join(command)}` of the long one"] = str(measure(*command, histories[1].table))
    return results


def tend(work: Path, rows: int) -> dict[str, str]:
    lake, table, keys = work / "large", work / "large" / "t", work / "keys.csv"
    base = write_rides(work / "base.parquet", f"FROM range({rows})")
    changes = write_changes(work / "changes.parquet", rows, rows // 100)
    keys.write_text("id\n7\n")
    measure("create", table, base, "--key", "id")
    measure("upsert", table, changes)
    steps: dict[str, list[str | Path]] = {
        "`restore` of v0, after a 1% upsert": ["restore", table, "0"],
        "`restore` of v1 again": ["restore", table, "1"],
        "`check`": ["check", lake],
        "`backup`": ["backup", lake, work / "backup"],
        "`backup` again": ["backup", lake, work / "backup"],
        "`purge` of one key": ["purge", table, "--keys", keys, "--yes"],
        "`compact`": ["compact", table],
        "`compact --sort-by rider`": ["compact", table, "--sort-by", "rider"],
        "`restore` of v0 after that": ["restore", table, "0"],
        "`vacuum --retain 0`": ["vacuum", lake, "--retain", "0"],
    }
    results = {label: str(measure(*command)) for label, command in steps.items()}
    measure("export", table, work / "end.parquet")
    expected = write_rides(work / "expected.parquet", f"FROM range({rows}) WHERE range <> 7")
    restore = json.loads(measure("history", table, "--json").output)[0]
    if read_with_duckdb(work / "end.parquet") != read_with_duckdb(expected):
        sys.exit("the table ends with other rows")
    if restore["updated"] + restore["deleted"] > rows // 100:
        sys.exit(f"the restore counts too many changes: {restore}")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--commits", type=int, default=10_000)
    parser.add_argument("--rows", type=int, default=5_000_000, help="a multiple of 500")
    args = parser.parse_args()
    duckdb.sql("SET enable_progress_bar = false")
    with tempfile.TemporaryDirectory(dir=args.folder) as work:
        plain, keyed = (compare_histories(Path(work), args.commits, keyed) for keyed in (False, True))
        print(f"| after {SHORT} commits, then {args.commits:,} | appends | upserts |\n|---|---|---|")
        for label in plain:
            print(f"| {label} | {plain[label]} | {keyed[label]} |")
        print(f"\n| {args.rows:,} rows | cost |\n|---|---|")
        for label, cost in tend(Path(work), args.rows).items():
            print(f"| {label} | {cost} |")


if __name__ == "__main__":
    main()
