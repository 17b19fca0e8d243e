"""Reads every column of a folder as users do, and checks the rows.

DuckDB's query is the checksum itself, which keeps it from skipping a column.
The others are checked off the clock.
"""

import os
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa

from .checks import Checksum, checksum, checksum_of_arrow, checksum_on, connect, expected, require, scan
from .cleanup import remove
from .lake import Lake
from .mount import mounted
from .timing import Cost, time_call, time_command


def query_with_duckdb(query: str) -> tuple[Cost, Checksum]:
    with connect() as db:  # a new one, which has cached nothing
        return time_call(lambda: checksum_on(db, query))


def with_cat(folder: Path) -> tuple[Cost, Checksum]:
    cost, _ = time_command("sh", "-c", 'exec cat "$0"/* >/dev/null', folder)
    return Cost(cost.seconds), checksum(scan(folder))


def with_pandas(folder: Path) -> tuple[Cost, Checksum]:
    cost, frame = time_call(lambda: pd.read_parquet(folder))
    return cost, checksum_of_arrow(pa.Table.from_pandas(frame, preserve_index=False))


def with_polars(folder: Path) -> tuple[Cost, Checksum]:
    cost, frame = time_call(lambda: pl.read_parquet(folder))
    return cost, checksum_of_arrow(frame.to_arrow())


READERS: dict[str, Callable[[Path], tuple[Cost, Checksum]]] = {
    "cat": with_cat,
    "DuckDB": lambda folder: query_with_duckdb(scan(folder)),
    "pandas": with_pandas,
    "polars": with_polars,
}


def read(reader: str, folder: Path, rows: str) -> Cost:
    """`rows` is a query of the inputs, for what the folder must hold."""
    cost, found = READERS[reader](folder)
    require(f"what {reader} read from {folder}", found, expected(rows))
    return cost


def read_part(query: str, rows: str) -> Cost:
    cost, found = query_with_duckdb(query)
    require(query, found, expected(rows))
    return cost


def on_new_mount(reading: Callable[[Path], Cost], lake: Lake, *flags: str) -> Cost:
    """Reads latest/ from a new mount with an empty cache. The peak memory is the mount's."""
    remove(lake.folder / "_cache")
    os.sync()
    with mounted(lake, *flags) as mount:
        return Cost(reading(mount.latest).seconds, mount.peak_bytes())


def first_read(reader: str, lake: Lake, rows: str, *flags: str) -> Cost:
    return on_new_mount(lambda folder: read(reader, folder, rows), lake, *flags)
