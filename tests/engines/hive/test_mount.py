"""Hive reads the mount, with Tez."""

import contextlib

import pyarrow as pa
import pytest
from harness import run_plain, write_csv

from engines import served
from engines.hive.embedded import Hive, QueryFailed
from engines.served import as_hive, assert_same_bag

LACKING = ["c_uint32", "c_uint64", "c_float16"]  # see the last test
NAMES = {
    "bool": "boolean",
    "int32": "int",
    "int64": "bigint",
    "date32[day]": "date",
    "timestamp[us]": "timestamp",
}


def name_of(type):
    if pa.types.is_struct(type):
        return f"struct<{','.join(f'`{field.name}`:{name_of(field.type)}' for field in type)}>"
    if pa.types.is_map(type):
        return f"map<{name_of(type.key_type)},{name_of(type.item_type)}>"
    if pa.types.is_list(type):
        return f"array<{name_of(type.value_type)}>"
    return (
        f"decimal({type.precision},{type.scale})"
        if pa.types.is_decimal(type)
        else NAMES.get(str(type), str(type))
    )


def declare(hive, schema, url):
    name, columns = hive.new_name(), ", ".join(f"`{field.name}` {name_of(field.type)}" for field in schema)
    hive.sql(f"CREATE EXTERNAL TABLE {name} ({columns}) STORED AS PARQUET LOCATION '{url}'")
    return name


@pytest.fixture(scope="module")
def mount():
    with served.mounted(without=LACKING) as mount:
        yield mount


@pytest.fixture(scope="module")
def hive(tmp_path_factory, mount):
    with contextlib.closing(Hive(tmp_path_factory.mktemp("hive"))) as hive:
        yield hive


@pytest.mark.parametrize("folder", served.FOLDERS)
def test_every_kind_of_served_file(hive, mount, folder):
    ours = as_hive(mount.rows(folder))
    table = declare(hive, ours.schema, mount.url(folder))
    hive.sql("SET hive.vectorized.execution.enabled=false")
    assert_same_bag(hive.rows(f"SELECT * FROM {table}"), ours)


@pytest.mark.parametrize("folder", ["sample/latest", "snappy/latest", "zstd/latest"])
def test_the_vectorized_reader(hive, mount, folder):
    """It puts an element in each empty list, whoever wrote the file."""
    ours = as_hive(mount.rows(folder))
    table = declare(hive, ours.schema, mount.url(folder))
    flat = [field.name for field in ours.schema if not pa.types.is_nested(field.type)]
    hive.sql("SET hive.vectorized.execution.enabled=true")
    assert_same_bag(hive.rows(f"SELECT `{'`, `'.join(flat)}` FROM {table}"), ours.select(flat))


def test_filters(hive, mount):
    table = declare(hive, as_hive(mount.rows("sample/latest")).schema, mount.url("sample/latest"))
    for where in mount.sample.filters:
        found = hive.sql(f"SELECT id FROM {table} WHERE {where}")
        assert sorted(map(int, found)) == mount.sample.ids(where), where


def test_the_types_that_it_lacks_can_be_widened(hive, mount):
    table, most = mount.lake / "lacking", f"{2**32 - 1},{2**64 - 1},0.5"
    write_csv("create", table, f"a,b,c {most}", "--schema", "a uint32, b uint64, c float16")
    types = pa.schema({"a": pa.int64(), "b": pa.decimal128(20, 0), "c": pa.float32()})
    name = declare(hive, types, mount.url("lacking/latest"))
    select = f"SELECT concat_ws(',', string(a), string(b), string(c)) FROM {name}"
    with pytest.raises(QueryFailed):
        hive.sql(select)
    run_plain("alter", table, "--type", "c=float32")
    assert hive.sql(select) == ["0.5"]  # Hive gives null for a value beyond the signed type
    run_plain("alter", table, "--type", "a=int64", "--type", "b=decimal(20,0)")
    assert hive.sql(select) == [most]
