"""Measures what the sizes of served files cost to find, and how large those files are."""

import os
from collections.abc import Mapping
from pathlib import Path

import pyarrow.parquet as pq

from .checks import checksum, connect, expected, literal, require, scan
from .cleanup import remove
from .lake import Lake, bytes_in
from .mount import mounted
from .report import Cell, size, times, verdict
from .setting import Setting
from .timing import Cost, Word, output_of, take_turns, time_command

COPY_LIMIT = 1.5


class Visit:
    """Runs a command on a new mount with an empty cache, and keeps what the mount did for it."""

    def __init__(self, lake: Lake, folder: str, *command: Word) -> None:
        self.lake, self.folder, self.command = lake, folder, command
        self.bytes_read = self.bytes_cached = 0

    def __call__(self) -> Cost:
        cache = self.lake.folder / "_cache"
        remove(cache)
        with mounted(self.lake) as mount:
            before = mount.counter("io", "rchar")
            cost, _ = time_command(self.command[0], mount.table / self.folder, *self.command[1:])
            self.bytes_read = max(self.bytes_read, mount.counter("io", "rchar") - before)
            self.bytes_cached = max(self.bytes_cached, bytes_in(cache))
            return Cost(cost.seconds, mount.peak_bytes())


def listed_sizes(lake: Lake) -> dict[str, int]:
    remove(lake.folder / "_cache")
    with mounted(lake) as mount:
        return {file.name: file.stat().st_size for file in mount.latest.iterdir()}


def without_pages(lake: Lake, folder: Path) -> Lake:
    """Returns a copy whose data files have their footers, and zeros in place of all their pages."""
    copy = lake.copy_to(folder)
    for file in (folder / "_data").rglob("*.parquet"):
        with file.open("rb") as stored:
            start = stored.seek(-pq.read_metadata(file).serialized_size - 8, os.SEEK_END)
            footer = stored.read()
        file.unlink()  # it is a link to the original
        with file.open("wb") as blank:
            blank.write(b"PAR1")
            blank.seek(start)
            blank.write(footer)
    return copy


def list_latest(setting: Setting, lakes: Mapping[int, Lake]) -> None:
    """`lakes` are by their number of rows. Pages are not needed if the sizes are the same without them."""
    table: list[list[Cell]] = []
    for rows, lake in lakes.items():
        visit = Visit(lake, "latest/", "ls", "-l")
        (cost,) = take_turns({"ls": visit}, setting.runs).values()
        same = listed_sizes(without_pages(lake, setting.work / "blank")) == listed_sizes(lake)
        table.append([f"{rows:,}", cost, size(visit.bytes_read), verdict(same)])
    header = ["rows", "time, and the mount's memory", "the mount reads", "the same with all pages zeroed"]
    setting.report.table("`ls -l` after a 1% upsert, on a new mount", header, table)


def walk_history(setting: Setting, lake: Lake) -> None:
    table: list[list[Cell]] = []
    for command in ("du", "-s"), ("find", "-ls"):
        visit = Visit(lake, "", *command)
        cost = visit()
        cached = [size(visit.bytes_cached), verdict(visit.bytes_cached == 0)]
        table.append([f"`{' '.join(command)}`", cost, size(visit.bytes_read), *cached])
    header = [
        "command",
        "time, and the mount's memory",
        "the mount reads",
        "it writes to the cache",
        "nothing",
    ]
    title = (
        f"Walking {lake.info()['version'] + 1} versions of a lake of {size(bytes_in(lake.folder / '_data'))}"
    )
    setting.report.table(title, header, table)


def repetitive_lake(setting: Setting) -> tuple[Lake, str]:
    """Returns a zstd table of long strings after a 1% upsert, and a query of its rows.

    Its pages compress very well, which is the worst case for a size that is set without reading them.
    """
    rides, lake = setting.rides, Lake(setting.work / "repetitive")
    columns = "id, fare, repeat(note || ' ', 40) AS terms, repeat(status || ' ', 80) || id AS message"

    def shaped(rows: str) -> str:
        return f"SELECT {columns} FROM ({rows}) WHERE id < {rides.rows // 10}"

    file = setting.work / "repetitive.parquet"
    for rows, command in (rides.loaded, ["create", "--key", "id"]), (scan(rides.one_percent), ["upsert"]):
        with connect() as db:
            db.execute(f"COPY ({shaped(rows)}) TO {literal(file)} (COMPRESSION zstd)")
        lake.run(*command, file)
    return lake, shaped(rides.upserted(rides.one_percent))


def copy_latest(setting: Setting, tables: Mapping[str, tuple[Lake, str]]) -> None:
    """`tables` have a lake, and a query of the rows that it must hold."""
    table: list[list[Cell]] = []
    for name, (lake, rows) in tables.items():
        copy = setting.work / "copy"
        with mounted(lake) as mount:
            output_of("cp", "-r", "--no-preserve=mode", mount.latest, copy)
        require(f"the copy of {name}", checksum(scan(copy)), expected(rows))
        copied, exported = bytes_in(copy), bytes_in(lake.export(setting.work / "native"))
        remove(copy)
        ratio = copied / exported
        table.append([name, size(exported), size(copied), times(ratio), verdict(ratio <= COPY_LIMIT)])
    header = ["table", "its export", "a copy of latest/", "ratio", f"at most {COPY_LIMIT}x"]
    setting.report.table("The size of served files after a 1% upsert", header, table)
