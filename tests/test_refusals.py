"""Bad Parquet input is refused by name, and nothing changes."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pytest
from harness import run
from samples import people


def assert_refused(lake, files, *phrases):
    before = lake.contents()
    error = run("append", lake / "t", *files, status=1).stderr
    for phrase in (files[-1].name, *phrases):
        assert phrase in error
    assert lake.contents() == before


def test_an_extra_column_shows_both_schemas(lake):
    run("create", lake / "t", lake.file(people([1])))
    assert_refused(
        lake,
        [lake.file(people([2])), lake.file(people([3]).append_column("email", [["a@example.com"]]))],
        'no column "email"',
        "table schema: id int64, name string, dt string\n",
        "input schema: id int64, name string, dt string, email string\n",
    )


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
    run("create", lake / "t", "--schema", f"v {declared}")
    run("append", lake / "t", lake.file(pa.table({"v": pa.array([good], kind)})))
    table = pa.table({"v": pa.array([good] * rows_before + [bad, good], kind)})
    file = lake.file(table, row_group_size=max(2, rows_before * 9 // 16), data_page_size=100)
    assert_refused(lake, [file], f'row {rows_before + 1}, column "v', shown)


def test_a_wrong_type(lake):
    run("create", lake / "t", "--schema", "id int64, at timestamptz, tags list<string>")
    assert_refused(lake, [lake.file(pa.table({"id": ["1"]}))], '"id" is string in the input but int64')
    assert_refused(lake, [lake.file(pa.table({"at": [dt.datetime(2026, 3, 1)]}))], "timestamp(us, UTC)")
    assert_refused(lake, [lake.file(pa.table({"tags": ["a"]}))], "list<string> in the table")
    assert_refused(lake, [lake.file(pa.table({"id": [1], "ID": [2]}))], "have the same name")


@pytest.mark.parametrize("rows", [100, 100_000])
def test_truncated_and_corrupt_files(lake, rows):
    run("create", lake / "t", lake.file(people([1])))
    whole = lake.file(people(range(rows)), write_page_checksum=True).read_bytes()
    flipped = bytearray(whole)
    flipped[200] ^= 1
    for damaged, cause in [
        (whole[: len(whole) // 2], "truncated"),
        (b"", "only 0 bytes"),
        (b"id,name\n1,this is not Parquet\n", "does not start with PAR1"),
        (flipped, "checksum"),
        (whole[:4] + bytes(300) + whole[304:], "page header is corrupt"),
        (whole[:-40] + b"\xff" * 32 + whole[-8:], "footer is corrupt"),
    ]:
        (lake.work / "bad.parquet").write_bytes(damaged)
        assert_refused(
            lake, [lake.file(people([2])), lake.work / "bad.parquet"], "not a valid Parquet file", cause
        )


def test_a_failed_first_create_leaves_no_lake(lake):
    good = lake.file(people(range(100_000)))
    bad = lake.work / "bad.parquet"
    bad.write_bytes(good.read_bytes()[:4] + bytes(300) + good.read_bytes()[304:])
    run("create", lake / "t", good, bad, status=1)
    assert not lake.dir.exists()
