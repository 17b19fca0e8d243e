"""PostgreSQL and S3 at 30 ms a round trip: bytes fetched after an upsert, and tables of many small files"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

from .. import Failure
from ..checks import checksum, expected, require, scan
from ..cleanup import remove
from ..delay import Link, delaying
from ..lake import BINARY, Lake
from ..mount import mounted
from ..readers import read, read_part
from ..report import Cell, progress, size, verdict
from ..setting import Setting
from ..timing import Cost, output_of, summarize, time_command
from ..workload import BATCH
from .shared import fetched_bytes, new_lake

DELAY = 0.030
UPSERTED_ROWS = 19
SHARE_OF_RIDES = 77 / 281  # the default rides take 281 MB
COMMAND_FILES, MOUNTED_FILES = 200, 400
TARGETS = {"sql": 2, "export": 3, "check": 10, "ls -l": 1, "DuckDB, cold": 8, "DuckDB, warm": 1.5}


@dataclass(frozen=True)
class Distance:
    postgres: Link
    s3: Link

    def lake_like(self, local: Lake, folder: Path) -> Lake:
        """Copies a lake to the servers, and returns a folder that reaches it through the proxies."""
        near = new_lake(folder.with_suffix(".near"))[0]
        output_of(BINARY, "backup", local.folder, near.folder)
        settings = json.loads((near.folder / "lake.json").read_text())
        meta = settings["meta"].replace(f":{self.postgres.server_port}/", f":{self.postgres.port}/")
        output_of(BINARY, "init", folder, "--meta", meta, "--data", settings["data"])
        return Lake(folder)

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Leads the commands that start meanwhile to S3's proxy."""
        with mock.patch.dict(os.environ, AWS_ENDPOINT_URL=f"http://127.0.0.1:{self.s3.port}"):
            yield

    def counted(self, trial: Callable[[], Cost]) -> tuple[Cost, list[Cell]]:
        self.postgres.reset()
        self.s3.reset()
        cost = trial()
        return cost, [str(count) for count in (self.postgres.trips, self.s3.trips, self.s3.most_at_once)]


Runs = dict[str, list[tuple[Cost, list[Cell]]]]


def run(setting: Setting) -> None:
    if "LAKEFS_MOUNT_TEST_S3" not in os.environ:
        raise Failure("latency needs servers; run it through scripts/bench")
    ports = [
        urlsplit(os.environ[name]).port or 0 for name in ("LAKEFS_MOUNT_TEST_POSTGRES", "AWS_ENDPOINT_URL")
    ]
    delay = DELAY / setting.shrink
    with delaying(ports[0], delay) as postgres, delaying(ports[1], delay) as s3:
        fetch_after_upsert(setting, Distance(postgres, s3))
        small_files(setting, Distance(postgres, s3))


def list_long(folder: Path, files: int | None = None) -> Cost:
    cost, lines = time_command("ls", "-l", folder)
    sizes = [int(line.split()[4]) for line in lines.splitlines()[1:]]
    require(f"the files in {folder}", (len(sizes), min(sizes) > 1), (files or len(sizes), True))
    return Cost(cost.seconds)


def fetch_after_upsert(setting: Setting, distance: Distance) -> None:
    rides = replace(setting.rides, rows=int(setting.rides.rows * SHARE_OF_RIDES))
    local, changes = Lake(setting.work / "large"), rides.changes(UPSERTED_ROWS)
    local.run("create", rides.base, "--key", "id")
    stored = sum(path.stat().st_size for path in local.export(setting.work / "native").iterdir())
    lake = distance.lake_like(local, setting.work / "large-far")
    selections = {"ls -l": "", "count(*)": "count(*)", "one column": "fare"}

    def fetched_by(selection: str, rows: str) -> int:
        progress(f"fetching for {selection or 'ls -l'}")
        remove(lake.folder / "_cache")
        with mounted(lake, "--metrics", "0") as mount:
            if selection:
                read_part(
                    f"SELECT {selection} FROM ({scan(mount.latest)})", f"SELECT {selection} FROM ({rows})"
                )
            else:
                list_long(mount.latest)
            return fetched_bytes(mount)

    with distance.kept():
        before = [fetched_by(selection, rides.loaded) for selection in selections.values()]
        require("whether a column takes more bytes than a count", before[2] >= before[1] > 0, True)
        distance.s3.reset()
        lake.run("upsert", changes)
        bitmaps = distance.s3.bitmap_bytes
        after = [fetched_by(selection, rides.upserted(changes)) for selection in selections.values()]
    table: list[list[Cell]] = [
        [name, size(old), size(new), verdict(new <= 2 * old + bitmaps)]
        for name, old, new in zip(selections, before, after, strict=True)
    ]
    header = ["a new mount", "before", "after", f"within 2x, plus {size(bitmaps)} of bitmaps"]
    setting.report.table(
        f"Bytes fetched around a {UPSERTED_ROWS}-row upsert of {size(stored)}", header, table
    )


def small_files(setting: Setting, distance: Distance) -> None:
    """Each file is a commit to a table with a key, so it also has an index run and entries of its own."""
    local, rides = Lake(setting.work / "small"), setting.rides
    few, many = setting.shrunk(COMMAND_FILES), setting.shrunk(MOUNTED_FILES, least=3)
    batches = rides.batches(many)
    local.run("create", rides.empty, "--key", "id", "--set", "auto-compact=false")
    table: list[list[Cell]] = []
    for first, files, measure in [(0, few, run_commands), (few, many, run_mount)]:
        progress(f"a table of {files} files")
        for batch in batches[first:files]:
            local.run("append", batch)
        lake = distance.lake_like(local, setting.work / f"small-{files}")
        runs: Runs = {}
        with distance.kept():
            for _ in range(setting.runs):
                measure(distance, lake, files, rides.new_rows(files * BATCH), runs)
        for name, each in runs.items():
            cost, target = summarize([cost for cost, _ in each]), TARGETS[name]
            table.append(
                [name, str(files), cost, *each[-1][1], f"{target} s", verdict(cost.seconds <= target)]
            )
    header = ["case", "files", "time", "database trips", "S3 requests", "most at once", "target", "verdict"]
    setting.report.table(
        f"Many small files, at {distance.s3.seconds * 1000:.3g} ms a round trip", header, table
    )


def run_commands(distance: Distance, lake: Lake, files: int, rows: str, runs: Runs) -> None:
    exported = lake.folder.with_suffix(".export")

    def sql() -> Cost:
        query = "SELECT count(*) AS n, sum(length(note))::BIGINT AS letters FROM "
        cost, answer = lake.ask("sql", query + lake.name)
        found = f"SELECT {answer[0]['n']}::BIGINT, {answer[0]['letters']}::BIGINT"
        require("the query's result", checksum(found), expected(f"{query}({rows})"))
        return cost

    def export() -> Cost:
        remove(exported)
        cost = lake.run("export", exported)
        found = len(os.listdir(exported)), checksum(scan(exported))
        require("the export", found, (files, expected(rows)))
        return cost

    for name, trial in {"sql": sql, "export": export, "check": lake.check}.items():
        remove(lake.folder / "_cache")
        runs.setdefault(name, []).append(distance.counted(trial))


def run_mount(distance: Distance, lake: Lake, files: int, rows: str, runs: Runs) -> None:
    """`ls -l` and the cold query each get a new mount."""
    remove(lake.folder / "_cache")
    with mounted(lake) as mount:
        runs.setdefault("ls -l", []).append(distance.counted(lambda: list_long(mount.latest, files)))
    with mounted(lake) as mount:
        for name in ("DuckDB, cold", "DuckDB, warm"):
            runs.setdefault(name, []).append(distance.counted(lambda: read("DuckDB", mount.latest, rows)))
