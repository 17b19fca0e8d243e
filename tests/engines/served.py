"""A mount with every kind of served file, for the engines that read a folder by the names of its columns."""

import collections
import contextlib
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from harness import BINARY, Lake, query, run_plain

from engines.sample import TAG, Sample, comparable, iceberg_type

GROUP_ROWS = 16_384  # a load joins smaller row groups
FOLDERS = [
    "sample/v0",  # stored files
    "sample/v2",  # with deleted rows
    "sample/v3",  # with a renamed and two widened columns
    "sample/latest",  # with an added and a dropped column
    f"sample/tags/{TAG}",
    "sample/changes/2..6",
    "sample/changes/3",  # no rows
    "sample/incremental/1..6",
    "sample/diff/1..6",
    "snappy/latest",
    "zstd/latest",
]


def create_padded(lake, codec, pages):
    """Makes a table whose first row group stays whole. The second loses a few rows, and the third its long
    texts, which leaves more padding than a page header takes. Then nested fields are renamed and added."""
    rows = query(f"""
        SELECT range AS id, range % 3 = 0 AS flag, if(range % 5 = 0, NULL, range % 2 = 0) AS maybe,
            'kind ' || range % 7 AS kind, (range % 100)::INTEGER AS small,
            CASE WHEN range >= {3 * GROUP_ROWS - 900} THEN repeat(md5(range::VARCHAR), 320)
                WHEN range % 11 > 0 THEN md5(range::VARCHAR) END AS token,
            if(range % 13 = 0, NULL, range(range % 4)) AS items,
            if(range % 17 = 0, NULL, {{'n': nullif(range % 9, 0), 'flag': range % 2 = 0}}) AS point
        FROM range({3 * GROUP_ROWS})
    """)
    layout = {"row_group_size": GROUP_ROWS, "data_page_size": 16 << 10, "use_dictionary": ["kind", "small"]}
    run_plain("create", lake / codec, lake.file(rows, compression=codec, data_page_version=pages, **layout))
    lost = f"id >= {GROUP_ROWS} AND id % 1000 = 0 OR length(token) > 32"
    run_plain("delete", lake / codec, "--where", lost)
    changes = ["--rename", "point.n=number", "--add", "point.note string", "--add", "later list<int64>"]
    run_plain("alter", lake / codec, *changes, "--type", "small=int64", "--rename", "kind=Sort")


class Served:
    def __init__(self, lake, without):
        self.lake = lake
        self.sample = Sample(lake.dir, without=without)
        create_padded(lake, "snappy", "1.0")
        create_padded(lake, "zstd", "2.0")
        self.mount = lake.mount(binary=BINARY)

    def url(self, folder):
        return f"file://{self.mount / folder}"

    def rows(self, folder):
        """Returns our rows of a folder, read without the mount."""
        exported = self.sample.run("export", self.lake / folder, "-", "--format", "parquet")
        return pq.read_table(pa.BufferReader(exported))


@contextlib.contextmanager
def mounted(without=()):
    """The sample lacks the columns in without."""
    with tempfile.TemporaryDirectory() as work, contextlib.closing(Lake(Path(work).resolve())) as lake:
        yield Served(lake, without)


def hive_type(type):
    """Returns the Arrow type for the type to declare in a Hive table. Hive has no time and no uuid, and
    its timestamp has no zone."""
    types = pa.types
    if types.is_struct(type):
        return pa.struct([(field.name, hive_type(field.type)) for field in type])
    if types.is_map(type):
        return pa.map_(hive_type(type.key_type), hive_type(type.item_type))
    if types.is_list(type):
        return pa.list_(hive_type(type.value_type))
    if types.is_timestamp(type):
        return pa.timestamp("us")
    if types.is_time(type):
        return pa.int32() if type.unit == "ms" else pa.int64()
    if types.is_fixed_size_binary(type) or isinstance(type, pa.UuidType):
        return pa.binary()
    return iceberg_type(type)


def as_hive(table):
    """Hive's names are lower-case too."""
    table = table.rename_columns([name.lower() for name in table.column_names])
    return table.cast(pa.schema([(field.name, hive_type(field.type)) for field in table.schema]))


def assert_same_bag(found, ours):
    """Compares a list of dicts with an Arrow table, whose ids may repeat, as they do in changes/."""
    assert len(found) == len(ours)

    def bag(rows, names):
        types = [ours.schema.field(name).type for name in names]
        cells = (zip((row[name] for name in names), types, strict=True) for row in rows)
        return collections.Counter(repr([comparable(*cell) for cell in row]) for row in cells)

    expected = ours.to_pylist()
    if bag(found, ours.column_names) != bag(expected, ours.column_names):
        pairs = {name: (bag(found, ["id", name]), bag(expected, ["id", name])) for name in ours.column_names}
        wrong = [
            f"{name}: {min(a - b)}, and we have {min(b - a)}" for name, (a, b) in pairs.items() if a != b
        ]
        raise AssertionError("\n".join(wrong) or "the values are in other rows")
