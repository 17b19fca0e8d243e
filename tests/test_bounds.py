"""After a delete, a served file's statistics mislead no reader, and it keeps no value of a deleted row."""

import operator

import bounds
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from bounds import COLUMNS, GROUPS, HIGHEST, LOWEST, VALUES, as_text, low_value
from harness import BINARY, query
from pages import pages_of

COMPARISONS = {"<=": operator.le, ">": operator.gt}


def conditions(column, value, is_null):
    return [is_null(column), ~is_null(column), *(compare(column, value) for compare in COMPARISONS.values())]


def with_duckdb(path):
    """Each aggregate is a query of its own, as DuckDB answers from statistics only if it can for all."""
    with duckdb.connect() as db:
        db.execute("SET parquet_metadata_cache = true")
        for name in COLUMNS:
            for aggregate in "min", "max", "count":
                yield name, aggregate, db.execute(f"SELECT {aggregate}({name}) FROM '{path}'").fetchall()
            for test in "IS NULL", "IS NOT NULL", "<= $1", "> $1":
                values = [low_value(name)] if "$1" in test else []
                yield (
                    name,
                    test,
                    db.execute(f"SELECT count(*) FROM '{path}' WHERE {name} {test}", values).fetchall(),
                )


def with_polars(path):
    rows = pl.scan_parquet(path)
    for name in COLUMNS:
        column = pl.col(name)
        plans = [rows.select(total) for total in (column.min(), column.max(), column.count())]
        plans += [
            rows.filter(test).select(pl.len())
            for test in conditions(column, low_value(name), pl.Expr.is_null)
        ]
        yield name, [plan.collect().item() for plan in plans]


def with_pyarrow(path):
    rows = ds.dataset(path)
    for name, (type, *_) in COLUMNS.items():
        tests = conditions(pc.field(name), pa.scalar(low_value(name), type), pc.Expression.is_null)
        yield name, [rows.count_rows(filter=test) for test in tests]


def with_pandas(path):
    """pandas filters as pyarrow does, so one column of each kind will do."""
    for name in (name for name in COLUMNS if name.startswith("int64")):
        tests = conditions(pc.field(name), low_value(name), pc.Expression.is_null)
        yield name, [len(pd.read_parquet(path, columns=[name], filters=test)) for test in tests]


def check_statistics(file):
    """Bounds and null counts may be missing, and bounds may be loose unless they are marked exact.

    Returns the row groups and columns with two exact bounds.
    """
    parquet = pq.ParquetFile(pa.BufferReader(file.read_bytes()))
    assert parquet.num_row_groups == GROUPS
    flags = query(
        f"SELECT min_is_exact, max_is_exact FROM parquet_metadata('{file}') ORDER BY row_group_id, column_id"
    )
    flags, exact_chunks = iter(flags.to_pylist()), set()
    for group in range(GROUPS):
        rows = parquet.read_row_group(group)
        for i, name in enumerate(rows.column_names):
            stats, exact = parquet.metadata.row_group(group).column(i).statistics, next(flags)
            if stats and stats.has_null_count:
                assert stats.null_count == rows[name].null_count, (group, name)
            values = pc.unique(rows[name]).drop_null().to_pylist()
            if stats and stats.has_min_max:
                assert all(stats.min <= value <= stats.max for value in values), (group, name)
                assert not exact["min_is_exact"] or stats.min in values, (group, name)
                assert not exact["max_is_exact"] or stats.max in values, (group, name)
                if all(exact.values()):
                    exact_chunks.add((group, name))
    return exact_chunks


def lost_values_in(file):
    """Returns the deleted values whose bytes are in the file, as it is or in a decompressed page."""
    data = file.read_bytes()
    texts, found = [data, *pages_of(data)], set()
    for name, (type, values) in VALUES.items():
        for value in values[LOWEST], values[HIGHEST]:
            if value == value and any(stored_bytes(value, type) in text for text in texts):
                found.add((name, value))
    return found


def stored_bytes(value, type):
    if pa.types.is_string(type):
        return value.replace(bounds.LONG, "").encode()
    data = pa.array([value], type).buffers()[1].to_pybytes()[: type.byte_width]
    if pa.types.is_decimal(type):
        return data[:4] if type.precision <= 9 else data[::-1]
    return data


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """What each reader finds in a file of the rows that are left, with no statistics."""
    plain = tmp_path_factory.mktemp("bounds") / "plain.parquet"
    pq.write_table(bounds.rows()[1], plain, write_statistics=False)
    return {
        reader: as_text(reader(plain)) for reader in (with_duckdb, with_polars, with_pyarrow, with_pandas)
    }


@pytest.mark.parametrize(("codec", "dictionaries"), [("snappy", False), ("zstd", True)])
def test_statistics_after_a_delete(lake, answers, codec, dictionaries):
    bounds.create(lake, compression=codec, use_dictionary=dictionaries)
    table = lake.mount(binary=BINARY) / "t"
    (loaded,), (served,) = (table / "v0").iterdir(), (table / "latest").iterdir()

    for reader, expected in answers.items():
        assert as_text(reader(served)) == expected, reader.__name__
    assert pq.read_metadata(loaded).row_group(1).column(0).compression == codec.upper()
    plain_types = [f"{name}_lost_bounds" for name in ("int32", "int64", "text", "decimal30", "time")]
    assert check_statistics(loaded) >= {(group, name) for group in range(GROUPS) for name in plain_types}
    assert check_statistics(served) >= {(0, name) for name in plain_types}
    assert len(lost_values_in(loaded)) == 2 * len(VALUES) - 1  # all but the NaN
    assert lost_values_in(served) == set()
