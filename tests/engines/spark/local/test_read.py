"""spark.read.parquet, with no options, gives the rows of each kind of folder."""

import datetime as dt

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import BINARY, run_plain, write_csv
from samples import every_type, people

from engines.spark.session import read, rows, spark


def test_each_kind_of_folder(lake):
    t = lake / "t"
    write_csv("create", t, "id,name,dt 1,a,007 2,b,007 3,c,x/y%z", "--key", "id", "--partition-by", "dt")
    run_plain("tag", t, "first")
    write_csv("upsert", t, "id,name,dt 2,B,007 4,d,")
    run_plain("delete", t, "--where", "id = 1")
    first = [(1, "a", "007"), (2, "b", "007"), (3, "c", "x/y%z")]
    latest = [(2, "B", "007"), (3, "c", "x/y%z"), (4, "d", None)]
    created = min(commit["time"] for commit in lake.history("t"))
    assert ":" in created
    folder = lake.mount(binary=BINARY) / "t"
    for path, expected in {
        "latest": latest,
        "v0": first,
        "tags/first": first,
        f"at/{created}": first,
        "at/2999-01-01": latest,
        "at/2999-01-01T12:00:00+01:00": latest,
        "latest/*.dt=007.*": latest[:1],
        "incremental/0..": [latest[0], latest[2]],
        f"incremental/..{created}": first,
        "changes/2..2": [],
    }.items():
        assert rows(read(folder / path), "id", "name", "dt") == expected, path
    assert rows(read(folder / "changes/0.."), "_commit_version", "id", "_change_type") == [
        (1, 2, "update_postimage"),
        (1, 2, "update_preimage"),
        (1, 4, "insert"),
        (2, 1, "delete"),
    ]
    assert rows(read(folder / "changes/2"), "id", "name", "dt") == first[:1]
    assert rows(read(folder / "latest").where("dt = '007'"), "id") == [(2,)]
    with pytest.raises(Exception, match="PATH_NOT_FOUND"):
        read(folder / "v9")
    with pytest.raises(Exception, match="Relative path in absolute URI"):
        read(folder / f"at/{created}/*.parquet")


def test_an_empty_table_has_its_columns(lake):
    run_plain("create", lake / "t", "--schema", "id int64, tags list<string>")
    frame = read(lake.mount(binary=BINARY) / "t/latest")
    assert (frame.dtypes, frame.collect()) == ([("id", "bigint"), ("tags", "array<string>")], [])


@pytest.mark.parametrize("flags", [[], ["--no-passthrough"]])
def test_merged_and_altered_files_with_filters(lake, flags):
    t, count = lake / "t", 300_000
    source = people(range(count)).append_column("n", pa.array(range(count), pa.int32()))
    run_plain("create", t, lake.file(source, row_group_size=40_000), "--key", "id")
    run_plain("delete", t, "--where", "id % 7 = 0 AND id < 100000")
    run_plain("alter", t, "--rename", 'name="full name"', "--drop", "dt", "--type", "n=int64")
    run_plain("alter", t, "--add", "dt date")
    write_csv("upsert", t, "id,n,dt 8,5000000000,2026-03-01")
    folder = lake.mount(*flags, binary=BINARY) / "t"
    for version in ("v0", "v1", "v2", "v3", "v4"):
        expected = pq.read_table(folder / version).sort_by("id")
        assert read(folder / version).toArrow().sort_by("id").cast(expected.schema).equals(expected)
    latest = read(folder / "latest")
    assert rows(latest.where("id BETWEEN 6 AND 8"), "id", "n") == [(6, 6), (8, 5_000_000_000)]
    assert rows(latest.where("dt IS NOT NULL"), "id", "dt") == [(8, dt.date(2026, 3, 1))]
    assert rows(latest.where("`full name` = 'person 299999'"), "id") == [(299_999,)]


def test_a_long_run_of_indexes_that_lost_one_row(lake):
    """Spark refuses a bit-packed run whose last group lacks its padding."""
    write_csv("create", lake / "t", "id,n " + " ".join(f"{i},{i % 1000}" for i in range(1 << 15)))
    run_plain("delete", lake / "t", "--where", "id = 5")
    latest = lake.mount(binary=BINARY) / "t/latest"
    assert sorted(rows(read(latest), "id", "n")) == [(i, i % 1000) for i in range(1 << 15) if i != 5]


def test_a_frame_keeps_its_version(lake):
    write_csv("create", lake / "t", "id 1 2", "--key", "id")
    latest = lake.mount(binary=BINARY) / "t/latest"
    frame = read(latest)
    write_csv("overwrite", lake / "t", "id 3")
    assert (rows(frame, "id"), rows(read(latest), "id")) == ([(1,), (2,)], [(3,)])


def test_each_type_is_read_exactly_or_refused(lake):
    source = every_type().append_column("float16", pa.array([1, 2, None, 0.5]).cast(pa.float16()))
    refused = [name for name in source.column_names if name.startswith(("uuid", "float16", "time_", "at ns"))]
    for i, name in enumerate(refused):
        run_plain("create", lake / f"refused{i}", lake.file(source.select(["id", name])))
    source = source.drop(refused)
    run_plain("create", lake / "t", lake.file(source))
    mount = lake.mount(binary=BINARY)

    frame = read(mount / "t/latest")
    assert frame.toArrow().sort_by("id").cast(source.schema).equals(source)
    assert {
        ("uint8", "smallint"),
        ("uint16", "int"),
        ("uint32", "bigint"),
        ("uint64", "decimal(20,0)"),
        ("duration_ms", "bigint"),
        ("at ms None", "timestamp_ntz"),
        ("at us Europe/Berlin", "timestamp"),
    } <= set(frame.dtypes)
    for i in range(len(refused)):
        folder = mount / f"refused{i}/latest"
        with pytest.raises(Exception, match="PARQUET_TYPE_ILLEGAL|UNSUPPORTED_TIME_TYPE"):
            read(folder).collect()
        assert rows(spark().read.schema("id int").parquet(str(folder)), "id") == [(0,), (1,), (2,), (3,)]
