"""A column of only nulls takes the type of its first values, and fits any type as an input."""

import json
from datetime import date

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from harness import BINARY, Table, query, run_plain


def columns(lake):
    return {
        f["name"]: f["type"] for f in json.loads(run_plain("info", lake / "t", "--json").stdout)["schema"]
    }


def shown(lake):
    return sorted(
        json.loads(run_plain("show", lake / "t", "--json", "--limit", "20000").stdout), key=lambda r: r["id"]
    )


def create_untyped(lake, *flags):
    run_plain("create", lake / "t", lake.file(pa.table({"id": [1], "n": pa.nulls(1)})), *flags)


def test_parquet_gives_the_type_and_readers_follow(lake):
    create_untyped(lake)
    delta = lake.work / "delta"
    run_plain("export", lake / "t", delta, "--format", "delta")
    run_plain("append", lake / "t", lake.file(pa.table({"id": [2], "n": pa.nulls(1, pa.float64())})))
    run_plain("append", lake / "t", lake.file(pa.table({"id": [3, 4], "n": pa.array([9, 10], pa.int16())})))
    assert columns(lake)["n"] == "int16"
    run_plain("export", lake / "t", delta, "--format", "delta")
    assert DeltaTable(delta).to_pyarrow_dataset().to_table().sort_by("id")["n"].to_pylist() == [
        None,
        None,
        9,
        10,
    ]


@pytest.mark.parametrize("rows", [2, 20_000])
def test_an_all_null_column_fits_any_type_and_widens_none(lake, rows):
    schema = "id int64, n int8, d date, l list<int8>, s struct<a bool, b int8>, e list<date>"
    run_plain("create", lake / "t", "--schema", schema)
    before = columns(lake)
    table = {
        "id": range(rows),
        "n": pa.nulls(rows, pa.float64()),
        "d": pa.nulls(rows, pa.struct([("x", pa.int8())])),
        "l": pa.nulls(rows, pa.string()),
        "s": pa.array([{"b": 1}] * rows, pa.struct([("a", pa.string()), ("b", pa.int8())])),
        "e": pa.array([[None]] * rows, pa.list_(pa.float64())),
    }
    file = lake.work / "nulls.parquet"
    pq.write_table(pa.table(table), file, write_statistics=False)
    run_plain("append", lake / "t", file, "--merge-schema")
    assert columns(lake) == before
    assert shown(lake)[-1] == {
        "id": rows - 1,
        "n": None,
        "d": None,
        "l": None,
        "s": {"a": None, "b": 1},
        "e": [None],
    }

    late = lake.file(
        pa.table({"id": range(rows), "n": [None] * (rows - 1) + ["x"]}), row_group_size=rows // 2
    )
    assert "is string in the input but int8" in run_plain("append", lake / "t", late, status=1).stderr


def test_a_type_that_a_writer_makes_up_gives_way(lake):
    (source := lake.work / "blank.csv").write_text("id,a,b,c\n1,,,\n")
    files = {name: lake.work / f"{name}.parquet" for name in ("pandas", "polars", "duckdb")}
    pd.read_csv(source).to_parquet(files["pandas"])
    pl.read_csv(source).write_parquet(files["polars"])
    duckdb.read_csv(source).write_parquet(str(files["duckdb"]))
    for file in files.values():
        run_plain("create", lake / "t", file, "--key", "id")
        assert columns(lake)["a"] == ("float64" if file.stem == "pandas" else "string")
        table = pa.table({"id": [2], "a": [9], "b": [date(2026, 1, 2)], "c": [1.5]})
        run_plain("upsert", lake / "t", lake.file(table))
        assert columns(lake) == {"id": "int64", "a": "int64", "b": "date", "c": "float64"}
        assert [list(row.values()) for row in shown(lake)] == [
            [1, None, None, None],
            [2, 9, "2026-01-02", 1.5],
        ]
        run_plain("drop", lake / "t")

    select = f"SELECT id, a, coalesce(b, 0.5) AS b FROM '{files['pandas']}' WHERE id > 0 OR c > 5"
    run_plain("sql", lake.dir, f"CREATE TABLE t AS {select}; INSERT INTO t VALUES (2, 'x', 2)")
    assert columns(lake) == {"id": "int64", "a": "string", "b": "float64"}


def test_a_chosen_type_from_parquet_stays_unless_another_file_has_values(lake):
    nulls = pa.table({"id": [1], "a": pa.nulls(1, pa.int8()), "b": pa.nulls(1, pa.date32())})
    run_plain("create", lake / "t", lake.file(nulls), lake.file(pa.table({"id": [2], "b": ["x"]})))
    no_rows = pa.table({"id": pa.nulls(0, pa.int64()), "c": pa.nulls(0, pa.string())})
    run_plain("append", lake / "t", lake.file(pa.table({"id": [3]})), lake.file(no_rows), "--merge-schema")
    run_plain("append", lake / "t", "-", "--format", "csv", input="id,a,c\n4,9,9\n")
    assert columns(lake) == {"id": "int64", "a": "int8", "b": "string", "c": "string"}


def test_a_string_or_float_that_pyarrow_was_given_stays(lake):
    nulls = pa.table({"id": [1], "zip": pa.nulls(1, pa.string()), "rate": pa.nulls(1, pa.float64())})
    run_plain("create", lake / "t", lake.file(nulls))
    for row in "2,10115,5", "3,02134,2.5":
        run_plain("append", lake / "t", "-", "--format", "csv", input=f"id,zip,rate\n{row}\n")
    assert [(row["zip"], row["rate"]) for row in shown(lake)] == [(None, None), ("10115", 5), ("02134", 2.5)]


@pytest.mark.parametrize("by", ["--where", "--keys"])
def test_a_purge_keeps_the_types_of_a_waiting_file(lake, by):
    empty = lake.file(pa.table({name: pa.nulls(0) for name in ("id", "n", "s")}))
    run_plain("create", lake / "t", empty, "--key", "id")
    write = lake.mount(binary=BINARY) / "t/write"
    rows = [{"id": 1, "n": 9, "s": {"a": [1]}}, {"id": 2, "n": 10, "s": {"a": [2]}}]
    pq.write_table(pa.Table.from_pylist(rows), write / "staging/a.parquet")
    run_plain(
        "purge", lake / "t", by, "n > 9" if by == "--where" else lake.file(pa.table({"id": [2]})), "--yes"
    )
    (write / "staging/a.parquet").rename(write / "append/a.parquet")
    assert shown(lake) == rows[:1]


@pytest.mark.parametrize(
    ("statement", "kind", "values"),
    [
        ("INSERT INTO t VALUES (2, NULL), (3, 9), (4, 10)", "int64", [None, None, 9, 10]),
        ("INSERT INTO t VALUES (2, 9), (3, 1.5), (4, 10.25)", "float64", [None, 9, 1.5, 10.25]),
        ("INSERT INTO t SELECT 2, {'a': [true]}", "struct<a list<bool>>", [None, {"a": [True]}]),
        ("UPDATE t SET n = NULL::DATE; UPDATE t SET n = 1.5", "float64", [1.5]),
        ("UPDATE t SET n = '9'", "string", ["9"]),
        (
            "MERGE INTO t USING (FROM range(1, 3) r(id)) s ON t.id = s.id "
            "WHEN MATCHED THEN UPDATE SET n = DATE '2026-01-01' "
            "WHEN NOT MATCHED THEN INSERT VALUES (s.id, NULL)",
            "date",
            ["2026-01-01", None],
        ),
    ],
)
def test_a_statement_gives_the_type(lake, statement, kind, values):
    create_untyped(lake, "--key", "id")
    run_plain("sql", lake.dir, statement)
    assert (columns(lake)["n"], [row["n"] for row in shown(lake)]) == (kind, values)


def test_the_mount_takes_words_where_pandas_made_up_a_float(lake):
    frame = pa.Table.from_pandas(pd.DataFrame({"id": [1], "n": [float("nan")]}))
    run_plain("create", lake / "t", lake.file(frame), "--key", "id")
    (lake.mount(binary=BINARY) / "t/write/upsert/a.csv").write_text("id,n\n2,9\n3,word\n")
    assert [row["n"] for row in shown(lake)] == [None, "9", "word"]


def test_the_mount_gives_the_type_and_reads_a_nested_op(lake):
    create_untyped(lake, "--key", "id")
    table = Table(lake.mount(binary=BINARY))
    (table / "append/a.csv").write_text("id,n\n2,9\n3,10\n")
    job = table / "staging/job"
    job.mkdir()
    (job / "a.jsonl").write_text('{"id": 1, "_cdc": {"op": "X", "at": 5}}\n')
    (job / "_commit.json").write_text('{"op_column": "_cdc.op", "op_values": ["X=delete"]}')
    job.rename(table / "upsert/job")
    totals = query(f"SELECT max(n) AS most, count(*) AS count FROM '{table.mount / 't/latest'}/*.parquet'")
    assert totals.to_pylist() == [{"most": 10, "count": 2}]
    assert pd.read_parquet(table.mount / "t/v0")["n"].isna().tolist() == [True]
    changes = pd.read_parquet(table.mount / "t/changes/..2")["n"]
    assert (changes.dtype, changes.max(), changes.isna().sum()) == ("Int64", 10, 2)
