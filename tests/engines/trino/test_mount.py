"""Trino's Hive connector reads the mount."""

import itertools

import bounds
import pyarrow as pa
import pytest
from harness import BINARY, run_plain, write_csv

from engines import served
from engines.served import as_hive, assert_same_bag
from engines.trino.server import QueryFailed

LACKING = ["c_uint32", "c_uint64", "c_float16", "c_time_ms"]  # see the last test
NAMES = {"bool": "boolean", "int32": "integer", "int64": "bigint", "float": "real", "double": "double"}
NAMES |= {"string": "varchar", "binary": "varbinary", "date32[day]": "date", "timestamp[us]": "timestamp(6)"}
numbers = itertools.count()


def columns_of(fields):
    return ", ".join(f'"{field.name}" {name_of(field.type)}' for field in fields)


def name_of(type):
    if pa.types.is_struct(type):
        return f"row({columns_of(type)})"
    if pa.types.is_map(type):
        return f"map({name_of(type.key_type)}, {name_of(type.item_type)})"
    if pa.types.is_list(type):
        return f"array({name_of(type.value_type)})"
    return f"decimal({type.precision}, {type.scale})" if pa.types.is_decimal(type) else NAMES[str(type)]


def declare(trino, columns, folder):
    name = f"hive.mount.t{next(numbers)}"
    trino.sql("CREATE SCHEMA IF NOT EXISTS hive.mount")
    trino.sql(
        f"CREATE TABLE {name} ({columns}) WITH (format = 'PARQUET', external_location = 'file://{folder}')"
    )
    return name


@pytest.fixture(scope="module")
def mount():
    with served.mounted(without=LACKING) as mount:
        yield mount


@pytest.mark.parametrize("folder", served.FOLDERS)
def test_every_kind_of_served_file(trino, mount, folder):
    ours = as_hive(mount.rows(folder))
    table = declare(trino, columns_of(ours.schema), mount.mount / folder)
    assert_same_bag(trino.sql(f"SELECT * FROM {table}"), ours)


def test_filters(trino, mount):
    table = declare(
        trino, columns_of(as_hive(mount.rows("sample/latest")).schema), mount.mount / "sample/latest"
    )
    for where in mount.sample.filters:
        found = trino.sql(f"SELECT id FROM {table} WHERE {where} ORDER BY id")
        assert [row["id"] for row in found] == mount.sample.ids(where), where


@pytest.mark.parametrize(("codec", "dictionaries"), [("snappy", False), ("zstd", True)])
def test_statistics_after_a_delete(trino, lake, codec, dictionaries):
    left = bounds.create(lake, compression=codec, use_dictionary=dictionaries)
    (lake.work / "left").mkdir()
    lake.file(left, write_statistics=False).rename(lake.work / "left/rows.parquet")
    folders = lake.mount(binary=BINARY) / "t/latest", lake.work / "left"
    table, plain = (declare(trino, columns_of(left.schema), folder) for folder in folders)
    for field in left.drop("id").schema:
        value = f"CAST('{bounds.low_value(field.name)}' AS {name_of(field.type)})"
        tests = [f"{field.name} {test}" for test in ("IS NULL", f"<= {value}", f"> {value}")]
        pruned = ", ".join(f"(SELECT count(*) FROM {table} WHERE {test})" for test in tests)
        scanned = ", ".join(f"count_if({test})" for test in tests)
        assert trino.sql(f"SELECT {pruned}") == trino.sql(f"SELECT {scanned} FROM {plain}"), field.name


def test_renamed_columns_have_their_values(trino, lake):
    rows = [
        {"id": i, "a": f"a{i}", "b": f"b{i}", "n": i, "l": [{"x": i}], "m": [("k", {"x": i})]}
        for i in range(4)
    ]
    point = pa.struct([("x", pa.int64())])
    types = {"id": pa.int64(), "a": pa.string(), "b": pa.string(), "n": pa.int32()}
    schema = pa.schema(types | {"l": pa.list_(point), "m": pa.map_(pa.string(), point)})
    run_plain("create", lake / "t", lake.file(pa.Table.from_pylist(rows, schema)))
    renames = ["a=c", "b=a", "c=b", "n=Upper", "l.x=y", "m.x=Y"]  # the first three swap two names
    run_plain("alter", lake / "t", *(f"--rename={each}" for each in renames))
    run_plain("delete", lake / "t", "--where", "id = 3")
    run_plain("alter", lake / "t", "--type", "Upper=int64")
    run_plain("compact", lake / "t")
    mount = lake.mount(binary=BINARY)
    columns = (
        "id bigint, a varchar, b varchar, upper bigint, l array(row(y bigint)), m map(varchar, row(y bigint))"
    )
    folders = {"v1": range(4), "v2": range(3), "v3": range(3), "v4": range(3), "changes/1..3": [3]}
    for folder, ids in folders.items():
        found = trino.tuples(f"SELECT * FROM {declare(trino, columns, mount / 't' / folder)}")
        assert found == [(i, f"b{i}", f"a{i}", i, [[i]], {"k": [i]}) for i in ids], folder


def test_a_column_is_found_by_the_name_that_it_has_in_the_version(trino, lake):
    write_csv("create", lake / "t", "id,name 1,ann")
    mount = lake.mount(binary=BINARY)
    latest, first = (declare(trino, "id bigint, name varchar", mount / "t" / at) for at in ("latest", "v0"))
    run_plain("alter", lake / "t", "--rename", "name=full_name")

    assert trino.sql(f"SELECT * FROM {first}") == [{"id": 1, "name": "ann"}]
    # The metastore still has the old name, and Hive gives null for any name that a file lacks.
    assert trino.sql(f"SELECT * FROM {latest}") == [{"id": 1, "name": None}]
    trino.sql(f"ALTER TABLE {latest} RENAME COLUMN name TO full_name")
    assert trino.sql(f"SELECT * FROM {latest}") == [{"id": 1, "full_name": "ann"}]


def test_the_types_that_it_lacks_can_be_widened(trino, lake):
    row = {"a": 2**32 - 1, "b": 2**64 - 1, "c": 0.5, "d": 1_000_000}
    schema = "a uint32, b uint64, c float16, d time(ms)"
    write_csv("create", lake / "t", f"a,b,c,d {row['a']},{row['b']},0.5,00:00:01", "--schema", schema)
    folder = lake.mount(binary=BINARY) / "t/latest"
    table = declare(trino, "a bigint, b decimal(20, 0), c real, d bigint", folder)
    with pytest.raises(QueryFailed, match="LogicalType"):  # whichever column is read
        trino.sql(f"SELECT a FROM {table}")
    run_plain("alter", lake / "t", "--type", "c=float32")
    for column in "b", "d":
        with pytest.raises(QueryFailed, match="Unsupported Trino column type"):
            trino.sql(f"SELECT {column} FROM {table}")
    assert trino.sql(f"SELECT a FROM {table}") == [{"a": -1}]  # Trino 434 ignores that it is unsigned
    run_plain("alter", lake / "t", "--type", "a=int64", "--type", "b=decimal(20,0)", "--type", "d=time(us)")
    assert trino.sql(f"SELECT * FROM {table}") == [row]
