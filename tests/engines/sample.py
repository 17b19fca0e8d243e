"""The table that every engine reads, and the comparison of an engine's rows with ours.

| version | change |
|---|---|
| 0 | 40 rows with every type, the key id and the partition column region; tagged first |
| 1 | an append of 20 rows |
| 2 | a delete, which leaves deletion vectors |
| 3 | old_name becomes renamed; widened goes from int32 to int64, and to_float from int32 to float64 |
| 4 | an upsert, with values that need the wider types |
| 5 | added is added, and dropped is dropped |
| 6 | an append, with a new partition |

The column of each type is named c_TYPE, as in c_uint64 and c_at_ns_utc.
"""

import datetime as dt
import json
import re
import subprocess
import tempfile
import uuid
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from samples import every_type

from engines.install import REPO

LATEST = 6
TAG = "first"
REGIONS = ["eu", "us", "a/b=c é", None, "007"]

# Conditions on the latest version, in SQL that all the engines share.
FILTERS = [
    "region = 'eu'",
    "region = 'a/b=c é'",
    "region IS NULL",
    "id = 7",
    "id >= 38 AND id < 45",
    "renamed = 'name 3'",
    "widened > 2147483647",
    "widened < 5",
    "to_float > 50.25",
    "added IS NULL",
    "added = 'added 71'",
    "c_uint32 > 2147483647",
    "c_int8 < 0",
    "c_decimal4 < 0",
    "c_string IS NULL",
]

# Streams and Flink read old snapshots in the newest types. Each case has an old type, a value and a new type.
CONVERSIONS = [
    ("decimal(9,2)", "1.50", "decimal(12,4)"),
    ("int32", "7", "decimal(12,2)"),
    ("int64", "7", "float64"),
    ("float64", "2", "int64"),
    ("float64", "1.5", "decimal(12,2)"),
    ("int64", "7", "string"),
    ("string", "12345678", "int64"),
    ("string", "1.50", "decimal(30,2)"),
    ("decimal(30,2)", "1.50", "string"),
    ("bool", "true", "int32"),
    ("date", "2026-03-01", "timestamp"),
    ("timestamp", "2026-03-01T00:00:00", "date"),
    ("string", "123e4567-e89b-12d3-a456-426614174000", "uuid"),
    ("uuid", "123e4567-e89b-12d3-a456-426614174000", "string"),
]


def typed_columns():
    """Returns four rows of each type, with no nanoseconds that Iceberg would lose."""
    source = every_type().drop("id")
    columns = {}
    for name, column in zip(source.column_names, source.columns, strict=True):
        if pa.types.is_timestamp(column.type) and column.type.unit == "ns":
            column = pa.array([-1000, 1_700_000_000_123_456_000, None, 0], column.type)
        columns["c_" + re.sub(r"\W+", "_", name.lower().removesuffix(" none"))] = column
    return columns | {
        "c_float16": pa.array([1, -65504, None, 0.5]).cast(pa.float16()),
        "c_nan": pa.array([float("nan"), -1.0, None, 0.0]),
        "c_json": pa.array(['{"a":[1]}', '"é"', None, "1.5"], pa.json_()),
    }


def rows_for(ids, version):
    """Returns rows in the schema of a version."""
    ids = list(ids)
    columns = {
        "id": pa.array(ids, pa.int64()),
        "region": pa.array([REGIONS[i % 5] if i < 70 else "new" for i in ids], pa.string()),
    }
    if version < 3:
        small = pa.array(ids, pa.int32())
        columns |= {"old_name": [f"name {i}" for i in ids], "widened": small, "to_float": small}
    else:
        columns |= {
            "renamed": [f"new name {i}" for i in ids],
            "widened": [2**40 + i for i in ids],
            "to_float": [i + 0.5 for i in ids],
        }
    last = "dropped" if version < 5 else "added"
    columns[last] = [f"{last} {i}" for i in ids]
    picks = [i % 4 for i in ids]
    return pa.table(columns | {name: column.take(picks) for name, column in typed_columns().items()})


def output_of(*args, env=None):
    done = subprocess.run([REPO / "bin/lakefs-mount", *map(str, args)], capture_output=True, env=env)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def our_rows(path, env=None):
    """Returns the rows of any path of a table, in the types that the catalog shows."""
    file = output_of("export", path, "-", "--format", "parquet", env=env)
    return as_iceberg(pq.read_table(pa.BufferReader(file)))


class Sample:
    """The table NAME in a lake's folder. It makes the table, less the columns in without."""

    def __init__(self, lake, name="sample", env=None, without=()):
        self.lake, self.name, self.env, self.path = lake, name, env, Path(lake) / name
        self.exported, self.found = {}, {}
        self.filters = [where for where in FILTERS if where.split()[0] not in without]

        def write(command, rows, *flags):
            with tempfile.NamedTemporaryFile(suffix=".parquet") as file:
                pq.write_table(rows.drop(list(without)), file.name)
                self.run(command, self.path, file.name, *flags)

        options = ["--key", "id", "--partition-by", "region", "--set", "auto-compact=false"]
        write("create", rows_for(range(40), 0), *options)
        self.run("tag", self.path, TAG)
        write("append", rows_for(range(40, 60), 1))
        self.run("delete", self.path, "--where", "id % 7 = 0")
        wider = ["--type", "widened=int64", "--type", "to_float=float64"]
        self.run("alter", self.path, "--rename", "old_name=renamed", *wider)
        write("upsert", rows_for([1, 2, 14, 41, 60, 61], 4))
        self.run("alter", self.path, "--add", "added string", "--drop", "dropped")
        write("append", rows_for(range(66, 74), 6))

    def run(self, *args):
        return output_of(*args, env=self.env)

    def time_of(self, version):
        """Returns the time of a version's commit."""
        history = json.loads(self.run("history", self.path, "--json"))
        return next(dt.datetime.fromisoformat(c["time"]) for c in history if c["version"] == version)

    def rows(self, version=LATEST):
        """Returns our rows, in the types that the catalog shows."""
        if version not in self.exported:
            self.exported[version] = our_rows(self.path / f"v{version}", self.env)
        return self.exported[version]

    def columns(self, version=LATEST, without=()):
        return [name for name in self.rows(version).column_names if name not in without]

    def ids(self, where):
        """Returns the sorted ids of the latest rows that our own SQL finds."""
        if where not in self.found:
            conditions = {where, *self.filters} - self.found.keys()  # in one process
            tests = ", ".join(f"({each}) AS c{i}" for i, each in enumerate(conditions))
            select = f"SELECT id, {tests} FROM {self.name} ORDER BY id"
            lines = self.run("sql", self.lake, select, "--format", "jsonl").splitlines()
            rows = list(map(json.loads, lines))
            for i, each in enumerate(conditions):
                self.found[each] = [row["id"] for row in rows if row[f"c{i}"]]
        return self.found[where]

    def check(self, found, version=LATEST, where=None, without=()):
        """Asserts that an engine has found our rows. Only the columns in without may differ or be missing."""
        ours = self.rows(version).select(self.columns(version, without))
        if where:
            ids = set(self.ids(where))
            ours = ours.filter([id in ids for id in ours["id"].to_pylist()])
        assert_same_rows(found, ours, without)


def iceberg_type(type):
    """Returns the Arrow type for the Iceberg type that shows one of ours."""
    types = pa.types
    if types.is_struct(type):
        return pa.struct([(field.name, iceberg_type(field.type)) for field in type])
    if types.is_map(type):
        return pa.map_(iceberg_type(type.key_type), iceberg_type(type.item_type))
    if types.is_list(type):
        return pa.list_(iceberg_type(type.value_type))
    if types.is_timestamp(type):
        return pa.timestamp("us", type.tz and "UTC")
    if types.is_time(type):
        return pa.time64("us")
    if types.is_duration(type) or type == pa.uint32():
        return pa.int64()
    if types.is_integer(type) and type.bit_width < 32:
        return pa.int32()
    others = {pa.uint64(): pa.decimal128(20, 0), pa.float16(): pa.float32()}
    if isinstance(type, pa.BaseExtensionType):
        return pa.string() if isinstance(type, pa.JsonType) else type
    return others.get(type, type)


def as_iceberg(table):
    return table.cast(pa.schema([(field.name, iceberg_type(field.type)) for field in table.schema]))


def comparable(value, type):
    """Returns one form for all the forms in which clients give a value of a type, without any rounding."""
    types = pa.types
    if value is None:
        return None
    if types.is_struct(type):
        values = [value[field.name] for field in type] if isinstance(value, dict) else value
        return {field.name: comparable(v, field.type) for field, v in zip(type, values, strict=True)}
    if types.is_map(type):
        return {comparable(k, type.key_type): comparable(v, type.item_type) for k, v in dict(value).items()}
    if types.is_list(type):
        return [comparable(element, type.value_type) for element in value]
    if types.is_floating(type):
        return repr(float(value))  # so that NaN equals itself, and -0.0 is not 0.0
    if types.is_decimal(type):
        return Decimal(value)
    if types.is_time(type) and isinstance(value, str):
        return dt.time.fromisoformat(value)
    if isinstance(type, pa.UuidType):
        return (
            uuid.UUID(bytes=bytes(value)) if isinstance(value, bytes | bytearray) else uuid.UUID(str(value))
        )
    return value


def assert_same_rows(found, ours, without=()):
    """Compares an Arrow table, or a list of dicts, with an Arrow table. Both have a unique column id."""
    if isinstance(found, pa.Table):
        assert [name for name in found.column_names if name not in without] == ours.column_names
        found = found.select(ours.column_names).to_pylist()
    found, expected = (sorted(rows, key=lambda row: row["id"]) for rows in (found, ours.to_pylist()))
    ids, our_ids = ([row["id"] for row in rows] for rows in (found, expected))
    assert ids == our_ids, f"the engine has the ids {ids}, and we have {our_ids}"
    wrong = {}
    for theirs, our in zip(found, expected, strict=True):
        assert set(theirs) - set(without) == set(our), f"the columns {set(theirs) ^ set(our)} differ"
        for field in ours.schema:
            a, b = (comparable(row[field.name], field.type) for row in (theirs, our))
            if a != b:
                wrong.setdefault(field.name, f"{field.name} of id {our['id']} is {a!r}, and we have {b!r}")
    assert not wrong, "\n".join(wrong.values())
