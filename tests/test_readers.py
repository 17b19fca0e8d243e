"""pandas, DuckDB, polars and pyarrow read from the mount what went in."""

import json
import random
import shutil
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from harness import assert_reads_like, glob, query, run
from samples import every_type, people


@pytest.mark.parametrize("partitioning", [[], ["--partition-by", "dt"]])
def test_every_version(lake, partitioning):
    run("create", lake / "t", lake.file(people([])), *partitioning)
    mount = lake.mount()
    run("append", lake / "t", lake.file(people(range(10))))
    run("append", lake / "t", lake.file(people(range(10, 40_000))), lake.file(people([40_000])))
    run("overwrite", lake / "t", lake.file(people(range(5, 8))))
    run("overwrite", lake / "t", lake.file(people([])), "--allow-empty")
    for version, ids in enumerate([[], range(10), range(40_001), range(5, 8), []]):
        expected = lake.file(people(ids))
        assert_reads_like(mount / f"t/v{version}", expected, "id")
        shutil.copytree(mount / f"t/v{version}", lake.work / f"copy{version}")
        assert_reads_like(lake.work / f"copy{version}", expected, "id")
    assert_reads_like(mount / "t/latest", lake.file(people([])))


def test_overwriting_partitions_leaves_the_others(lake):
    run("create", lake / "t", lake.file(people(range(9))), "--partition-by", "dt")
    run("overwrite", lake / "t", lake.file(people([20, 21], "20260301")), "--partitions")
    expected = pa.concat_tables([people([1, 2, 4, 5, 7, 8]), people([20, 21], "20260301")])
    mount = lake.mount()
    assert_reads_like(mount / "t/latest", lake.file(expected), "id")
    selected = query(f"SELECT id FROM '{mount.point}/t/latest/*.dt=20260301.*.parquet'")
    assert selected["id"].to_pylist() == [20, 21]


@pytest.mark.parametrize(
    ("copies", "options"),
    [
        (1, {}),
        (5000, {}),  # large enough to be adopted
        (5000, {"compression": "zstd", "data_page_version": "2.0", "data_page_size": 500}),
        (5000, {"compression": "brotli", "use_dictionary": False, "store_decimal_as_integer": True}),
        (50, {"compression": "none", "row_group_size": 7}),
    ],
)
def test_every_type(lake, copies, options):
    file = lake.file(pa.concat_tables([every_type()] * copies).combine_chunks(), **options)
    run("create", lake / "t", file)
    assert_reads_like(lake.mount() / "t/v0", file)


def test_every_type_through_json_and_a_declared_schema(lake):
    file = lake.file(every_type())
    run("create", lake / "t", file)
    columns = json.loads(run("info", lake / "t", "--json").stdout)["schema"]
    declared = ", ".join(f'"{column["name"]}" {column["type"]}' for column in columns)
    lines = run("show", lake / "t", "--json").stdout.splitlines()[1:-1]
    rows = "\n".join(line.removesuffix(",") for line in lines)
    run("create", lake / "copy", "-", "--format", "jsonl", "--schema", declared, input=rows)
    assert_reads_like(lake.mount() / "copy/latest", file)


def test_types_nested_to_the_limit(lake):
    value, kind = "deep", pa.string()
    for _ in range(32):
        value, kind = [value], pa.list_(kind)
    file = lake.file(pa.table({"x": pa.array([value, None], kind), "d": pa.array([1, 2], pa.duration("ms"))}))
    run("create", lake / "t", file)
    folder = lake.mount() / "t/latest"
    assert pq.read_table(folder)["x"].to_pylist() == [value, None]
    assert pl.read_parquet(folder)["x"].to_list() == [value, None]
    deeper = lake.file(pa.table({"x": pa.array([[value]], pa.list_(kind))}))
    assert "nested more than 32 deep" in run("create", lake / "u", deeper, status=1).stderr


@pytest.mark.parametrize(
    "encodings",
    [
        {"n": "DELTA_BINARY_PACKED", "s": "DELTA_BYTE_ARRAY", "f": "BYTE_STREAM_SPLIT"},
        {"n": "BYTE_STREAM_SPLIT", "s": "DELTA_LENGTH_BYTE_ARRAY", "f": "PLAIN"},
    ],
)
def test_rare_encodings(lake, encodings):
    rng = random.Random(1)
    numbers = [rng.getrandbits(rng.randrange(1, 65)) - 2**63 for _ in range(30_000)]
    table = pa.table({"n": numbers, "s": [f"{n:x}" for n in sorted(numbers)], "f": list(map(float, numbers))})
    run("create", lake / "t", lake.file(table, use_dictionary=False, column_encoding=encodings))
    assert_reads_like(lake.mount() / "t/v0", lake.file(table))


def test_files_from_duckdb_and_polars(lake):
    sql = """SELECT range AS id, range::VARCHAR AS s, [range, NULL] AS l, {'a': range / 2} AS st,
        (range / 7)::DECIMAL(20, 3) AS d, uuid() AS u, to_timestamp(range) AS tz FROM range(50000)"""
    from_duckdb, from_polars = lake.work / "duckdb.parquet", lake.work / "polars.parquet"
    duckdb.sql(f"COPY ({sql}) TO '{from_duckdb}'")
    frame = pl.read_parquet(from_duckdb).with_columns(took=pl.duration(milliseconds="id"))
    frame.write_parquet(from_polars)
    run("create", lake / "duckdb", from_duckdb)
    run("create", lake / "polars", from_polars)
    mount = lake.mount()
    assert_reads_like(mount / "duckdb/v0", from_duckdb)
    assert pl.read_parquet(mount / "polars/v0").equals(frame)
    assert pl.read_parquet(mount / "polars/v0").schema == frame.schema


def test_the_first_null_does_not_turn_integers_into_floats(lake):
    big = 2**60 + 1
    run("create", lake / "t", lake.file(pa.table({"n": [big]})))
    mount = lake.mount()
    (listed,) = (mount / "t/latest").iterdir()
    before = listed.read_bytes()
    assert "first null" in run("append", lake / "t", lake.file(pa.table({"n": [None, big]}))).stderr

    assert pd.read_parquet(mount / "t/v0")["n"].dtype == "int64"
    expected = pd.Series([big, None, big], dtype="Int64", name="n")
    pd.testing.assert_series_equal(pd.read_parquet(mount / "t/v1")["n"], expected)
    first, second = (pq.read_schema(file) for file in sorted((mount / "t/v1").iterdir()))
    assert first.equals(second, check_metadata=True)
    assert listed.read_bytes() == before
    assert pl.read_parquet(mount / "t/v1")["n"].to_list() == [big, None, big]
    assert query(f"FROM '{glob(mount / 't/v1')}'")["n"].to_pylist() == [big, None, big]


@pytest.mark.parametrize("rows", [6, 60_000])
def test_folders_become_columns(lake, rows):
    table = pa.table({"id": range(rows), "code": ["007", "a/b c", None] * (rows // 3), "year": [2026] * rows})
    ds.write_dataset(
        table, lake.work / "in", format="parquet", partitioning=["code", "year"], partitioning_flavor="hive"
    )
    (lake.work / "in/_SUCCESS").touch()
    (lake.work / "in/.part.crc").write_text("x")
    run("create", lake / "t", lake.work / "in", "--partition-by", "code")
    assert_reads_like(lake.mount() / "t/v0", lake.file(table), "id")


def test_nested_fields_match_by_name(lake):
    declared = "id int64 not null, items list<struct<a int64, b string, c list<int64>>>"
    run("create", lake / "t", "--schema", declared)
    narrow = pa.list_(pa.struct([("C", pa.list_(pa.int8())), ("a", pa.float32())]))
    items = [[{"C": [1, 2], "a": 2.0}, None, {"C": []}], [], None] * 6000
    ids = pa.array(range(len(items)), pa.uint16())
    run("append", lake / "t", lake.file(pa.table({"items": pa.array(items, narrow), "ID": ids})))
    read = pq.read_table(lake.mount() / "t/latest")
    first = [{"a": 2, "b": None, "c": [1, 2]}, None, {"a": None, "b": None, "c": []}]
    assert read["items"].to_pylist() == [first, [], None] * 6000
    assert read["id"].to_pylist() == ids.to_pylist()


@pytest.mark.parametrize(
    ("a", "b", "both"),
    [
        (pa.array([1], pa.int8()), pa.array([200], pa.uint8()), pa.int64()),
        (pa.array([1], pa.uint8()), pa.array([-200], pa.int16()), pa.int16()),
        (pa.array([-1]), pa.array([2**63], pa.uint64()), pa.decimal128(20, 0)),
        (pa.array([100_000]), pa.array([Decimal("1.5")]), pa.decimal128(21, 1)),
        (pa.array([1.25]), pa.array([Decimal("1.5")]), pa.float64()),
        (pa.array([1], pa.date32()), pa.array([1], pa.timestamp("ms")), pa.timestamp("ms")),
        (pa.array([None]), pa.array([[1]]), pa.list_(pa.int64())),
    ],
)
def test_a_new_table_holds_the_types_of_all_its_files(lake, a, b, both):
    for name, columns in {"ab": [a, b], "ba": [b, a]}.items():
        run("create", lake / name, *(lake.file(pa.table({"v": column})) for column in columns))
        read = pq.read_table(lake.mount() / name / "v0")["v"]
        assert read.equals(pa.chunked_array(column.cast(both) for column in columns))


def test_a_type_of_the_writers_own_gets_a_notice(lake):
    pd.DataFrame({"p": pd.period_range("2026-01", periods=2, freq="M")}).to_parquet(lake.work / "in.pq")
    assert '"p" has the type pandas.period' in run("create", lake / "t", lake.work / "in.pq").stderr


def test_export_needs_no_mount(lake):
    run("create", lake / "t", lake.file(people(range(30))), "--partition-by", "dt")
    run("append", lake / "t", lake.file(people([30])))
    run("export", lake / "t/v0", lake.work / "folder")
    run("export", lake / "t", lake.work / "one.parquet")
    assert_reads_like(lake.work / "folder", lake.file(people(range(30))), "id")
    assert_reads_like(lake.work / "one.parquet", lake.file(people(range(31))), "id")
    served = {file.name: file.read_bytes() for file in (lake.mount() / "t/v0").iterdir()}
    assert {file.name: file.read_bytes() for file in (lake.work / "folder").iterdir()} == served
