"""a lake on PostgreSQL and SeaweedFS: cold and warm reads, what one column fetches, writes"""

import os
import re
import secrets
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import pyarrow.parquet as pq

from .. import Failure
from ..checks import require, scan
from ..cleanup import remove
from ..jobs import Job, jobs_on
from ..lake import BINARY, Lake
from ..mount import Mount, mounted
from ..readers import READERS, first_read, read, read_part
from ..report import Cell, progress, size, times, verdict
from ..setting import Setting
from ..timing import Cost, output_of, take_turns, time_command
from .reads import judged

COLD, WARM, ONE_COLUMN = 1.3, 1.1, 0.25
COLUMNS = ["id", "token", "ts", "dt", "rider", "driver", "fare", "distance", "status", "note"]


def run(setting: Setting) -> None:
    if "LAKEFS_MOUNT_TEST_S3" not in os.environ:
        raise Failure("shared needs servers; run it through scripts/bench")
    job, local = jobs_on(setting.rides)["load"], Lake(setting.work / "local")
    local.run("create", setting.rides.base)
    lake, data = new_lake(setting.work / "shared")
    output_of(BINARY, "backup", local.folder, lake.folder)
    objects = sorted((local.folder / "_data").glob("*/*.parquet"))
    urls = [f"{data}/{path.parent.name}/{path.name}" for path in objects]
    native = local.export(setting.work / "native")
    read_cold(setting, lake, urls, native, job.leaves())
    read_warm(setting, lake, native, job.leaves())
    read_columns(setting, lake, sum(path.stat().st_size for path in objects), job.leaves())
    write(setting)


def new_lake(folder: Path) -> tuple[Lake, str]:
    """Also returns the HTTP address of its files."""
    name = f"bench{secrets.token_hex(8)}"
    meta, data = (
        f"{os.environ['LAKEFS_MOUNT_TEST_POSTGRES']}?schema={name}",
        f"{os.environ['LAKEFS_MOUNT_TEST_S3']}/{name}",
    )
    remove(folder)
    output_of(BINARY, "init", folder, "--meta", meta, "--data", data)
    return Lake(folder), f"{os.environ['AWS_ENDPOINT_URL']}/{data.removeprefix('s3://')}"


def download(urls: list[str], folder: Path, like: Path) -> Cost:
    """Fetches all the objects at once, each into a file."""
    remove(folder)
    folder.mkdir()
    os.sync()
    user = f"user = {os.environ['AWS_ACCESS_KEY_ID']}:{os.environ['AWS_SECRET_ACCESS_KEY']}"
    signed = [
        "--aws-sigv4",
        "aws:amz:us-east-1:s3",
        "--header",
        "x-amz-content-sha256: UNSIGNED-PAYLOAD",
        "--config",
        "-",
    ]
    curl = ["curl", "--fail", "--silent", "--noproxy", "*", "--parallel", "--parallel-immediate", *signed]
    cost, _ = time_command(*curl, "--output-dir", folder, "--remote-name-all", *urls, stdin=user)
    got, wanted = (sorted(path.stat().st_size for path in each.iterdir()) for each in (folder, like))
    require("the sizes of what curl has fetched", got, wanted)
    return Cost(cost.seconds)


def read_cold(setting: Setting, lake: Lake, urls: list[str], native: Path, rows: str) -> None:
    fetched = setting.work / "fetched"

    def download_and_read(reader: str) -> Cost:
        cost = download(urls, fetched, native)
        return cost if reader == "cat" else Cost(cost.seconds + read(reader, fetched, rows).seconds)

    table: list[list[Cell]] = []
    for reader in READERS:
        progress(f"cold read with {reader}")
        trials = {
            "direct": partial(download_and_read, reader),
            "cold": partial(first_read, reader, lake, rows),
        }
        take_turns(trials, rounds=1)  # fills the server's caches
        direct, cold = take_turns(trials, setting.rounds(short=reader == "cat")).values()
        table.append([reader, direct, cold, *judged(cold, direct, COLD)])
    header = [
        "reader",
        "curl, and but for cat, a read of its files",
        "a new mount",
        "ratio",
        f"at most {COLD}x",
    ]
    setting.report.table("Reading from S3 with an empty cache", header, table)


def read_warm(setting: Setting, lake: Lake, native: Path, rows: str) -> None:
    table: list[list[Cell]] = []
    with mounted(lake) as mount, mounted(lake, "--read-only") as unwritable:
        read("cat", mount.latest, rows)
        os.sync()
        folders = native, mount.latest, unwritable.latest
        kind = "passthrough" if mount.has_passthrough() else "the mount (passthrough is not available)"
        for reader in READERS:
            progress(f"warm read with {reader}")
            trials = {folder: partial(read, reader, folder, rows) for folder in folders}
            take_turns(trials, rounds=1)  # fills the page cache
            own, warm, plain = take_turns(trials, setting.rounds(short=True)).values()
            table.append([reader, own, *judged(warm, own, WARM), *judged(plain, own, WARM)])
    target = f"at most {WARM}x"
    header = ["reader", "native files", kind, target, "the same with --read-only", target]
    setting.report.table("Reading from the cache", header, table)


def fetched_bytes(mount: Mount) -> int:
    connection = HTTPConnection("127.0.0.1", int(re.findall(r":(\d+)/metrics", mount.log.read_text())[0]))
    connection.request("GET", "/metrics")
    counts = re.findall(
        r's3_bytes_total\{direction="fetched"} (\d+)', connection.getresponse().read().decode()
    )
    return sum(map(int, counts))  # the counter appears with its first byte


def read_columns(setting: Setting, lake: Lake, stored: int, rows: str) -> None:
    table: list[list[Cell]] = []
    for column in COLUMNS[: setting.shrunk(len(COLUMNS))]:
        progress(f"reading the column {column}")
        remove(lake.folder / "_cache")
        with mounted(lake, "--metrics", "0") as mount:
            cost = read_part(f"SELECT {column} FROM ({scan(mount.latest)})", f"SELECT {column} FROM ({rows})")
            fetched = fetched_bytes(mount)
        own = column_bytes(setting.work / "native", column)
        shares: list[Cell] = [f"{own / stored:.1%}", size(fetched), f"{fetched / stored:.1%}"]
        table.append([column, cost, *shares, verdict(fetched < ONE_COLUMN * stored)])
    header = [
        "column",
        "time",
        "its share of the files",
        "fetched",
        f"of {size(stored)}",
        f"under {ONE_COLUMN:.0%}",
    ]
    setting.report.table("DuckDB on one column, with an empty cache", header, table)


def column_bytes(folder: Path, name: str) -> int:
    footers = [pq.read_metadata(file) for file in folder.iterdir()]
    return sum(
        footer.row_group(group).column(footer.schema.names.index(name)).total_compressed_size
        for footer in footers
        for group in range(footer.num_row_groups)
    )


def write(setting: Setting) -> None:
    jobs, folder = jobs_on(setting.rides), setting.work / "written"

    def trial(job: Job, is_shared: bool) -> Cost:
        remove(folder)
        lake = new_lake(folder)[0] if is_shared else Lake(folder)
        os.sync()
        cost = lake.run("create", setting.rides.base, "--key", "id")
        if job.after:
            os.sync()
            cost = lake.run("upsert", *job.files())
        lake.verify(job.leaves())
        return cost

    table: list[list[Cell]] = []
    for name in ("load", "upsert_id", "upsert_10"):
        progress(f"{name} on both kinds of lake")
        trials = {is_shared: partial(trial, jobs[name], is_shared) for is_shared in (False, True)}
        local, shared = take_turns(trials, setting.runs).values()
        table.append([name, local, shared, times(shared.seconds / local.seconds)])
    setting.report.table("Writing to a table with a key", ["case", "local", "on servers", "ratio"], table)
