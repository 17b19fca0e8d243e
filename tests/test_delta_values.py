"""What writers store in ways of their own: the old calendar, defaults, nanoseconds, and cut bounds."""

import json
import shutil
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, Schema, write_deltalake
from foreign import assert_all_readers_count, assert_history, read
from harness import BINARY, glob, query, run_plain

INSTANT = pa.timestamp("us", "UTC")
OLD_CALENDAR = {
    "org.apache.spark.version": "3.4.0",
    "org.apache.spark.legacyDateTime": "",
    "org.apache.spark.legacyINT96": "",
    "org.apache.spark.timeZone": "America/Los_Angeles",
}
# Midnight of 1582-01-01 in Los Angeles, as Spark stores it in the old calendar and as it reads that.
JULIAN_DAY, DAY = -141704, date(1582, 1, 1)
JULIAN_MICROS, AT = -12243196799876544, datetime(1582, 1, 1, 7, 52, 58, 123456, UTC)


def write(path, table, footer=None, **options):
    path.parent.mkdir(exist_ok=True)
    with pq.ParquetWriter(path, table.schema, store_schema=False, **options) as writer:
        writer.write_table(table, row_group_size=1)
        writer.add_key_value_metadata(footer or {})
    return path


def commit(source, version, *files, schema=None, kind="add", stats=None):
    actions = [
        {kind: {"path": f.name, "size": f.stat().st_size, "dataChange": True, "stats": stats}} for f in files
    ]
    if schema:
        columns = Schema.from_arrow(schema).to_json()
        actions.append({"protocol": {"minReaderVersion": 1, "minWriterVersion": 4}})
        actions.append({"metaData": {"id": "x", "schemaString": columns, "partitionColumns": []}})
    (source / "_delta_log").mkdir(exist_ok=True)
    with open(source / f"_delta_log/{version:020}.json", "a") as log:
        log.writelines(json.dumps(action) + "\n" for action in actions)


def count(lake, where, table="t"):
    return int(run_plain("sql", lake.dir, f"SELECT count(*) FROM {table} WHERE {where}").stdout.split()[-1])


def attach_and_import(lake, source):
    run_plain("attach", lake / "t", source)
    run_plain("import", lake / "imported", source, "--history")
    mount = lake.mount(binary=BINARY)
    return mount / "t", mount / "imported"


def dated(day, at, unit=INSTANT):
    days, instants = pa.array([day, 18262], pa.date32()), pa.array([at, 0], unit)
    lists = pa.ListArray.from_arrays([0, 2, 2], instants)
    nested = pa.StructArray.from_arrays([days, lists], ["day", "all"])
    keyed = pa.MapArray.from_arrays([0, 1, 2], days, instants)
    return pa.table({"id": [1, 2], "day": days, "ts": instants, "nested": nested, "keyed": keyed})


def rows(table):
    return table.sort_by("id").select(["id", "day", "ts", "nested", "keyed"]).to_pylist()


def test_a_table_in_the_old_calendar_has_the_dates_that_spark_shows(lake):
    source, stored, right = lake.work / "source", dated(JULIAN_DAY, JULIAN_MICROS), dated(DAY, AT)
    commit(source, 0, write(source / "a.parquet", stored, OLD_CALENDAR), schema=right.schema)
    int96 = write(source / "b.parquet", stored, OLD_CALENDAR, use_deprecated_int96_timestamps=True)
    changes = stored.append_column("_change_type", [["insert"] * 2])
    commit(source, 1, int96)
    commit(source, 1, write(source / "c.parquet", changes, OLD_CALENDAR), kind="cdc")
    for table in attach_and_import(lake, source):
        assert rows(read(table / "latest")) == rows(pa.concat_tables([right, right]))
        assert rows(read(table / "changes/0")) == rows(read(table / "changes/1")) == rows(right)
        assert query(f"FROM '{glob(table / 'latest')}' WHERE day = '{DAY}'").num_rows == 2
        assert count(lake, f"day = '{DAY}' AND ts = '{AT}'", table.name) == 2
        assert count(lake, f"day > '{DAY}' AND day < '1600-01-01'", table.name) == 0


def test_a_file_with_no_old_date_is_served_as_it_is(lake):
    source = lake.work / "source"
    table = pa.table(
        {"day": [date(1582, 10, 15), None], "ts": pa.array([datetime(1900, 1, 1), None], INSTANT)}
    )
    file = write(source / "a.parquet", table, OLD_CALENDAR)
    commit(source, 0, file, schema=table.schema)
    run_plain("attach", lake / "t", source)
    (part,) = (lake.mount(binary=BINARY) / "t/latest").iterdir()
    assert part.read_bytes() == file.read_bytes()


def test_an_input_in_the_old_calendar_is_rebased_on_every_route(lake):
    stored, right = dated(JULIAN_DAY, JULIAN_MICROS), dated(DAY, AT)
    file = write(lake.work / "a.parquet", stored, OLD_CALENDAR)
    int96 = write(lake.work / "b.parquet", stored, OLD_CALENDAR, use_deprecated_int96_timestamps=True)
    run_plain("create", lake / "t", file)
    run_plain("append", lake / "t", int96)
    table = lake.mount(binary=BINARY) / "t"
    shutil.copyfile(file, table / "write/append/a.parquet")
    run_plain("sql", lake.dir, f"INSERT INTO t SELECT * FROM '{file}'")
    for version in range(4):
        assert rows(read(table / f"changes/{version}")) == rows(right), version


def test_a_row_group_that_is_large_enough_to_adopt_is_rebased(lake):
    stored = pa.table({"day": pa.array([JULIAN_DAY, 0] * 10_000, pa.date32())}, metadata=OLD_CALENDAR)
    run_plain("create", lake / "t", lake.file(stored))
    assert count(lake, f"day = '{DAY}'") == count(lake, "day = '1970-01-01'") == 10_000


def with_defaults(source, version, partitions=(), **columns):
    fields = [{"name": "id", "type": "long", "nullable": True, "metadata": {}}]
    fields += [{"name": n, "type": t, "nullable": True, "metadata": m} for n, (t, m) in columns.items()]
    schema = json.dumps({"type": "struct", "fields": fields})
    with open(source / f"_delta_log/{version:020}.json", "a") as log:
        print(json.dumps({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}), file=log)
        print(
            json.dumps({"metaData": {"id": "x", "schemaString": schema, "partitionColumns": partitions}}),
            file=log,
        )


def test_old_files_show_the_default_that_a_column_was_added_with(lake):
    source = lake.work / "source"
    old = write(source / "a.parquet", pa.table({"id": [1]}))
    commit(source, 0, old, write(source / "b.parquet", pa.table({"id": [2], "n": pa.nulls(1, pa.int64())})))
    columns = {
        "n": ("long", {"EXISTS_DEFAULT": "CAST(7 AS BIGINT)", "CURRENT_DEFAULT": "8"}),
        "s": ("string", {"EXISTS_DEFAULT": "''"}),
        "for_writers": ("long", {"CURRENT_DEFAULT": "8"}),
        "p": ("long", {"EXISTS_DEFAULT": "9L"}),
    }
    with_defaults(source, 0, ["p"], **columns)
    commit(source, 1, old, kind="remove")
    first = {"id": 1, "n": 7, "s": "", "for_writers": None, "p": None}
    for table in attach_and_import(lake, source):
        assert read(table / "v0").sort_by("id").to_pylist() == [first, first | {"id": 2, "n": None}]
        assert read(table / "changes/1").select(first).to_pylist() == [first]
        assert count(lake, "n = 7", f"{table.name} VERSION AS OF 0") == 1
        assert_history(table)


def test_a_table_is_replaced_by_one_with_a_default(lake):
    source = lake.work / "source"
    old = write(source / "a.parquet", pa.table({"id": [1]}))
    commit(source, 0, old)
    with_defaults(source, 0)
    commit(source, 1, old, kind="remove")
    commit(source, 1, write(source / "b.parquet", pa.table({"id": [2], "n": [3]})))
    with_defaults(source, 1, n=("long", {"EXISTS_DEFAULT": "7L"}))
    for table in attach_and_import(lake, source):
        assert read(table / "v1").to_pylist() == [{"id": 2, "n": 3}]
        assert read(table / "changes/1").sort_by("id")["_change_type"].to_pylist() == ["delete", "insert"]


def test_a_default_that_is_needed_and_not_understood_is_an_error(lake):
    source = lake.work / "source"
    commit(source, 0, write(source / "a.parquet", pa.table({"id": [1]})))
    with_defaults(source, 0, n=("long", {"EXISTS_DEFAULT": "rand()"}))
    error = run_plain("import", lake / "t", source, status=1).stderr
    assert "a.parquet" in error and 'column "n", whose default "rand()" is not supported' in error


def test_nanoseconds_are_dropped(lake):
    source, nanos = lake.work / "source", pa.timestamp("ns", "UTC")
    at = datetime(1970, 1, 1, tzinfo=UTC) - timedelta(microseconds=2)
    stored, right = dated(0, -1001, nanos), dated(0, at)
    int96 = write(source / "b.parquet", stored, use_deprecated_int96_timestamps=True)
    stats = json.dumps({"numRecords": 2, "minValues": {"ts": "1969-12-31T23:59:59.999998999Z"}})
    commit(source, 0, write(source / "a.parquet", stored), int96, schema=right.schema, stats=stats)
    for table in attach_and_import(lake, source):
        assert rows(read(table / "latest")) == rows(pa.concat_tables([right, right]))
        assert query(f"FROM '{glob(table / 'latest')}' WHERE ts = '{at}'").num_rows == 2
        assert count(lake, f"ts = '{at}'", table.name) == 2


def test_bounds_that_were_cut_hide_no_row(lake):
    source, table = lake.work / "source", pa.table({"s": ["aéz"]})
    file = write(source / "a.parquet", table, compression="none")
    data = file.read_bytes()
    footer = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    cut = data[footer:-8].replace(b"\x04" + "aéz".encode(), b"\x02a\xc3")
    assert len(cut) < len(data[footer:-8])
    file.write_bytes(data[:footer] + cut + len(cut).to_bytes(4, "little") + b"PAR1")
    commit(source, 0, file, schema=table.schema, stats='{"numRecords":1,"maxValues":{"s":"a\ud83d"}}')
    for shown in attach_and_import(lake, source):
        assert_all_readers_count(shown / "latest", 1)
        assert pq.read_table(shown / "latest", filters=[("s", "=", "aéz")]) == table
        assert query(f"FROM '{glob(shown / 'latest')}' WHERE s = 'aéz'").num_rows == 1
        assert count(lake, "s = 'aéz'", shown.name) == 1


def test_a_checkpoint_with_a_cut_bound_is_read(lake):
    source = lake.work / "source"
    write_deltalake(source, pa.table({"s": ["a😀"]}))
    DeltaTable(source).create_checkpoint()
    (source / f"_delta_log/{0:020}.json").unlink()
    checkpoint = source / f"_delta_log/{0:020}.checkpoint.parquet"
    pq.write_table(pq.read_table(checkpoint), checkpoint, compression="none")
    whole = checkpoint.read_bytes()
    assert "😀".encode() in whole
    checkpoint.write_bytes(whole.replace("😀".encode(), b"xx\xf0\x9f"))
    run_plain("attach", lake / "t", source)
    assert count(lake, "s = 'a😀'") == 1


def test_a_filter_skips_files_by_the_statistics_in_the_log(lake):
    source, noon = lake.work / "source", datetime(2026, 3, 1, 12, 0, 0, 999_999, tzinfo=UTC)
    write_deltalake(source, pa.table({"n": [1], "s": ["a"], "ts": [noon - timedelta(days=1)]}))
    (gone,) = source.glob("*.parquet")
    write_deltalake(source, pa.table({"n": [2], "s": ["b" * 100], "ts": [noon]}), mode="append")
    run_plain("attach", lake / "t", source)
    gone.write_bytes(bytes(gone.stat().st_size))
    for condition in ("n = 2", f"s = '{'b' * 100}'", f"ts = '{noon}'", "n > 1 OR s IS NULL"):
        assert count(lake, condition, "t") == 1
    assert gone.name in run_plain("sql", lake.dir, "FROM t WHERE n = 1", status=1).stderr
