"""Bad Parquet input is refused by name, and nothing changes."""

import datetime as dt

import pyarrow as pa
import pytest
from harness import assert_refused, run
from samples import people


def test_an_extra_column_shows_both_schemas(lake):
    run("create", lake / "t", lake.file(people([1])))
    assert_refused(
        lake,
        [lake.file(people([2])), lake.file(people([3]).append_column("email", [["a@example.com"]]))],
        'no column "email"',
        "table schema: id int64, name string, dt string\n",
        "input schema: id int64, name string, dt string, email string\n",
    )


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
