"""Tells whether a result has the rows that the inputs call for."""

import functools
from pathlib import Path
from typing import NamedTuple

import duckdb
import pyarrow as pa

from . import Failure


class Checksum(NamedTuple):
    rows: int
    digest: int  # of every value, with the rows in any order


def connect() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect()
    db.execute("SET enable_progress_bar = false")
    return db


def literal(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def scan(path: Path) -> str:
    """Returns a query of a Parquet file, or of a folder of them."""
    return f"FROM read_parquet({literal(path / '*.parquet' if path.is_dir() else path)})"


def checksum_on(db: duckdb.DuckDBPyConnection, query: str) -> Checksum:
    ((rows, digest),) = db.execute(f"SELECT count(*), sum(hash(*COLUMNS(*))) FROM ({query})").fetchall()
    return Checksum(rows, digest or 0)


def checksum(query: str) -> Checksum:
    with connect() as db:
        return checksum_on(db, query)


def checksum_of_arrow(table: pa.Table) -> Checksum:
    with connect() as db:
        db.register("result", table)
        return checksum_on(db, "FROM result")


@functools.cache
def expected(query: str) -> Checksum:
    """The query may read only inputs, which never change."""
    return checksum(query)


def require(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Failure(f"wrong result: {what} is {found}, but the inputs call for {wanted}")
