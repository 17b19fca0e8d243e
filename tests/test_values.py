"""Values that table formats get wrong come back as they went in, or are refused."""

import datetime as dt
import json
import time
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from harness import assert_reads_like, assert_refused, glob, query, rows_of, run, run_plain


def test_awkward_partition_values(lake):
    values = [
        "a/b",
        "a b",
        "50%",
        "%41",
        "..",
        "*",
        "é",
        "x" * 300,
        "x" * 299 + "y",
        "",
        None,
        "NULL",
        "007",
        "7",
        "a=b",
    ]
    values.append("__HIVE_DEFAULT_PARTITION__")
    file = lake.file(pa.table({"id": range(len(values)), "p": values}))
    run("create", lake / "t", file, "--partition-by", "p")
    folder = lake.mount() / "t/latest"
    assert_reads_like(folder, file, "id")
    assert len({name.name.split(".")[1] for name in folder.iterdir()}) == len(values)


@pytest.mark.parametrize("rows_before", [2, 40_000])
@pytest.mark.parametrize(
    ("declared", "good", "bad", "kind", "shown"),
    [
        ("int32", 2.0, 2.75, pa.float64(), '"2.75" does not fit int32'),
        ("int32", 1, 3_000_000_000, pa.int64(), '"3000000000" does not fit int32'),
        ("uint8", 1, -1, pa.int8(), '"-1" does not fit uint8'),
        ("float64", 1, 2**53 + 1, pa.int64(), '"9007199254740993" does not fit float64'),
        ("float32", 1, 123456790, pa.int64(), '"123456790" does not fit float32'),
        ("float32", Decimal("0.1"), Decimal(123456790), pa.decimal128(12, 2), '"123456790.00" does not fit'),
        ("int64", 2.0**62, float("nan"), pa.float64(), '"NaN" does not fit int64'),
        ("float32", 0.5, 0.1, pa.float64(), '"0.1" does not fit float32'),
        ("timestamp(us)", 1000, 1001, pa.timestamp("ns"), '"1970-01-01T00:00:00.000001001"'),
        ("date", dt.datetime(2026, 3, 1), dt.datetime(2026, 3, 1, 1), pa.timestamp("us"), "T01:00:00"),
        ("decimal(4,2)", 99, 100, pa.int32(), '"100" does not fit decimal(4,2)'),
        ("string", b"a", b"\xff", pa.binary(), "not UTF-8"),
        ("int64 not null", 1, None, pa.int64(), "not null"),
        ("list<int8>", [1, 2], [3, 300], pa.list_(pa.int64()), '"300" does not fit int8'),
    ],
)
def test_a_value_that_would_change(lake, rows_before, declared, good, bad, kind, shown):
    run_plain("create", lake / "t", "--schema", f"v {declared}")
    run_plain("append", lake / "t", lake.file(pa.table({"v": pa.array([good], kind)})))
    table = pa.table({"v": pa.array([good] * rows_before + [bad, good], kind)})
    file = lake.file(table, row_group_size=max(2, rows_before * 9 // 16), data_page_size=100)
    assert_refused(lake, [file], f'row {rows_before + 1}, column "v', shown)


@pytest.mark.parametrize("copies", [1, 6000])
def test_statistics_never_hide_a_row(lake, copies):
    prefix = "é" * 100
    table = pa.table(
        {
            "f": [1.0, float("nan"), 100.0],
            "z": [0.0, 0.0, 0.0],
            "s": [prefix + "a", prefix + "b", "\U0010ffff" * 50],
            "t": ["", prefix + "b", prefix + "c"],
            "u": pa.array([1, 2**63 + 1, 5], pa.uint64()),
            "d": pa.array([-5, 2, None], pa.decimal128(30, 2)),
        }
    )
    table = pa.concat_tables([table] * copies)
    plain = lake.file(table, write_statistics=False)
    run("create", lake / "t", lake.file(table))
    folder = lake.mount() / "t/latest"
    for where in [
        "f > 50",
        "f < 50",
        "z <= 0",
        f"s = '{prefix}b'",
        f"t = '{prefix}c'",
        "t = ''",
        "u > 6",
        "d < 0",
        "d IS NULL",
    ]:
        count = f"SELECT count(*) AS n FROM {{}} WHERE {where}"
        expected = query(count.format(f"'{plain}'"))
        assert expected["n"][0].as_py() > 0
        assert query(count.format(f"'{glob(folder)}'")) == expected, where
        assert (
            pl.scan_parquet(folder)
            .sql(count.format("self"))
            .collect()
            .equals(pl.scan_parquet(plain).sql(count.format("self")).collect())
        ), where
    extremes = "SELECT min(s), max(s), min(t), max(t), max(u), min(d) FROM '{}'"
    assert query(extremes.format(glob(folder))) == query(extremes.format(plain))


@pytest.fixture(params=["UTC", "America/St_Johns", "Pacific/Kiritimati"])
def local_zone(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        yield
    time.tzset()


def test_timestamps_do_not_depend_on_the_local_zone(lake, local_zone):
    """The first wall-clock time does not exist in St John's, and the zoned ones are one reading in Berlin."""
    twice = [1_792_888_200_000_000_001, 1_792_891_800_000_000_001]
    table = pa.table(
        {
            "wall": pa.array([1_772_937_000_000_000_001, 1_772_937_000_000_000_002], pa.timestamp("ns")),
            "named": pa.array(twice, pa.timestamp("ns", "Europe/Berlin")),
            "offset": pa.array(twice, pa.timestamp("ns", "-08:00")),
            "far": pa.array([dt.datetime.min, dt.datetime.max], pa.timestamp("us")),
            "far_utc": pa.array([dt.datetime.min, dt.datetime.max], pa.timestamp("us", "UTC")),
        }
    )
    file = lake.file(table)
    run("create", lake / "t", file, "--key", "named", "--partition-by", "wall")
    assert_reads_like(lake.mount() / "t/latest", file, "wall")
    assert json.loads(run("show", lake / "t", "--json").stdout)[0] == {
        "wall": "2026-03-08T02:30:00.000000001",
        "named": "2026-10-25T00:30:00.000000001Z",
        "offset": "2026-10-25T00:30:00.000000001Z",
        "far": "0001-01-01T00:00:00",
        "far_utc": "0001-01-01T00:00:00Z",
    }


def test_keys_and_precombine_values_compare_by_type(lake):
    high = 2**63

    def file(ids, stamps, v, id_type="uint64"):
        return lake.file(pa.table({"id": pa.array(ids, id_type), "ts": pa.array(stamps, "uint64"), "v": v}))

    run("create", lake / "t", file([7, high + 1], [high + 1, 1], ["a", "a"]), "--key=id", "--precombine=ts")
    run("upsert", lake / "t", file([7, high + 1, high + 2], [high - 1, high, 0], ["b", "b", "b"]))
    run("upsert", lake / "t", file([7], [high + 2], ["c"], "int32"))
    prices = [pa.array([Decimal("1.5")], pa.decimal128(*digits)) for digits in [(5, 2), (30, 1)]]
    run("create", lake / "d", lake.file(pa.table({"p": prices[0], "v": ["a"]})), "--key", "p")
    run("upsert", lake / "d", lake.file(pa.table({"p": prices[1], "v": ["b"]})))

    mount = lake.mount()
    expected = [(7, high + 2, "c"), (high + 1, high, "b"), (high + 2, 0, "b")]
    assert rows_of(mount / "t/latest", ["id", "ts", "v"]) == expected
    assert_reads_like(mount / "t/latest", file(*map(list, zip(*expected, strict=True))), "id")
    assert rows_of(mount / "d/latest", ["p", "v"]) == [(Decimal("1.50"), "b")]


@pytest.mark.parametrize("merge", ["on-read", "on-write"])
def test_nested_nulls_stay_distinct_after_a_delete(lake, merge):
    structs = [{"a": "x", "b": 1.5}, None, {"a": None, "b": None}, {"a": "y", "b": None}, None]
    lists = [["x"], [], None, [None], []]
    table = pa.table({"id": range(5), "s": structs, "l": lists})
    run("create", lake / "t", lake.file(table), "--key", "id", "--merge", merge)
    run("delete", lake / "t", "--keys", lake.file(pa.table({"id": [0, 4]})))
    folder = lake.mount() / "t/latest"
    assert_reads_like(folder, lake.file(table.slice(1, 3)))
    assert pl.read_parquet(folder).rows() == list(zip(range(5), structs, lists, strict=True))[1:4]


def test_pandas_dtypes(lake):
    frame = pd.DataFrame(
        {
            "plain": [1, 2],
            "masked": pd.array([2**60 + 1, 3], dtype="Int64"),
            "flag": pd.array([True, None], dtype="boolean"),
            "zoned": pd.to_datetime(["2026-03-01", "2026-08-01"]).tz_localize("America/New_York"),
            "text": ["a", None],
        }
    )
    frame.assign(kind=pd.Categorical(["x", "y"]), nothing=None).set_axis([7, 3]).to_parquet(
        lake.work / "a.pq"
    )
    assert "an index with no name" in run("create", lake / "a", lake.work / "a.pq").stderr
    read = pd.read_parquet(lake.mount() / "a/v0")
    assert list(read.pop("kind")) == ["x", "y"]
    assert read.pop("nothing").isna().all()
    assert list(read.pop("index")) == [7, 3]
    pd.testing.assert_frame_equal(read, frame)


@pytest.mark.parametrize(
    ("index", "name"),
    [([5, 1, 9], "id"), (range(10, 0, -3), "id"), (range(7, 100_000, 2), "id"), (range(3), 0)],
)
def test_a_named_index_is_a_column(lake, index, name):
    """pandas keeps a range only in the footer's metadata."""
    frame = pd.DataFrame({"v": 1.5}, index=pd.Index(index, name=name))
    frame.attrs = {"mean": float("nan")}  # which makes that metadata invalid as JSON
    frame.to_parquet(lake.work / "in.parquet", row_group_size=20_000)
    run("create", lake / "t", lake.work / "in.parquet")
    expected = frame.reset_index()[["v", name]].set_axis(["v", str(name)], axis="columns")
    pd.testing.assert_frame_equal(pd.read_parquet(lake.mount() / "t/v0"), expected)


def test_an_index_with_the_name_of_a_column_gets_a_notice(lake):
    pd.DataFrame({"id": [7]}, index=pd.RangeIndex(5, 6, name="ID")).to_parquet(lake.work / "in.parquet")
    assert 'left out the pandas index "ID"' in run("create", lake / "t", lake.work / "in.parquet").stderr
