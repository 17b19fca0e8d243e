"""Parquet input just past a limit is refused by name, and a large one within it loads, in little memory."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import BINARY, query, run, run_in_little_memory

MIB = 1 << 20
# These keep a page of repeated bytes tiny, and as large as it likes when it is decoded.
ONE_PAGE = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}


def assert_over_limit(lake, file, limit, way_out, *flags):
    run("create", lake / "other", "--schema", "id int64", binary=BINARY)
    before = lake.contents()
    error = run_in_little_memory("create", lake / "t", file, *flags, status=1).stderr
    assert limit in error
    assert way_out in error
    assert "not a valid" not in error
    assert lake.contents() == before


def load(lake, file, *flags):
    """Returns a file of the table's rows."""
    run_in_little_memory("create", lake / "t", file, *flags)
    run_in_little_memory("export", lake / "t", lake.work / "out.parquet")
    return lake.work / "out.parquet"


def assert_loads(lake, table, *flags, **options):
    assert pq.read_table(load(lake, lake.file(table, **options), *flags)).equals(table)


def columns(count, values=(1, 2)):
    return pa.table([pa.array(values)] * count, names=[f"c{i}" for i in range(count)])


def one_list(values):
    return pa.ListArray.from_arrays([0, len(values)], values)


def repeats(value, times):
    """Takes the memory of one value, in Arrow and in the file."""
    return pa.DictionaryArray.from_arrays(np.zeros(times, "int32"), [value])


@pytest.mark.parametrize("nested", [False, True])
def test_too_many_columns(lake, nested):
    table = columns(10_001)
    file = lake.file(pa.table({"s": table.to_struct_array()}) if nested else table)
    assert_over_limit(lake, file, "more than 10000 columns", "split the table")


def test_the_most_columns(lake):
    table = columns(10_000)
    run_in_little_memory("create", lake / "t", lake.file(table), "--key", "c0")
    changed = columns(10_000, [2, 3])
    backwards = changed.select(changed.column_names[::-1])
    run_in_little_memory(
        "upsert", lake / "t", lake.file(backwards.rename_columns([*map(str.upper, backwards.column_names)]))
    )
    run_in_little_memory("export", lake / "t", lake.work / "out.parquet")
    assert pq.read_table(lake.work / "out.parquet").sort_by("c0").equals(columns(10_000, [1, 2, 3]))


def structs(depth):
    values = pa.array([1, None])
    for _ in range(depth):
        values = pa.StructArray.from_arrays([values], ["s"])
    return pa.table({"s": values})


@pytest.mark.parametrize("depth", [33, 500])
def test_nesting_too_deep(lake, depth):
    assert_over_limit(
        lake, lake.file(structs(depth), store_schema=False), "nested more than 32 deep", "flatten"
    )


def test_the_deepest_nesting(lake):
    assert_loads(lake, structs(32))


def test_too_many_digits(lake):
    file = lake.file(pa.table({"d": pa.array([1], pa.decimal256(39, 0))}))
    assert_over_limit(lake, file, "more than 38 digits", "write it as a string")


def with_footer_entry(lake, key, value):
    with pq.ParquetWriter(lake.work / "in.parquet", columns(1).schema) as writer:
        writer.write_table(columns(1))
        writer.add_key_value_metadata({key: value})
    return lake.work / "in.parquet"


def test_too_large_a_footer(lake):
    assert_over_limit(
        lake, with_footer_entry(lake, "note", "x" * 64 * MIB), f"limit is {64 * MIB}", "less metadata"
    )


def test_a_large_footer_whose_pandas_entry_expands(lake):
    entry = '{"columns": [' + "{}," * 7 * MIB + "{}]}"
    assert pq.read_table(load(lake, with_footer_entry(lake, "pandas", entry))).equals(columns(1))


def varint(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def listing(field, items, kind=12):
    """Returns a Thrift struct with one field, a list. Its items are structs unless a kind is given."""
    return bytes([field << 4 | 9, 0xF0 | kind]) + varint(len(items)) + b"".join(items) + b"\0"


@pytest.mark.parametrize(
    ("footer", "limit"),
    [
        (lambda: listing(4, [listing(1, [b"\0"] * (2**19 + 1))]), "524288 column chunks"),
        (lambda: listing(4, [b"\0"] * (2**17 + 1)), "131072 row groups"),
        (
            lambda: listing(4, [listing(1, [b"\x3c" + listing(3, [b"\0"] * (2**23 + 1), 8) + b"\0"])]),
            "8388608 details",
        ),
    ],
    ids=["chunks", "groups", "names"],
)
def test_a_footer_that_lists_too_much(lake, footer, limit):
    """Each item takes a byte here, and many when decoded. pyarrow would need a long time to write as many."""
    data, file = footer(), lake.work / "in.parquet"
    file.write_bytes(b"PAR1" + data + len(data).to_bytes(4, "little") + b"PAR1")
    assert_over_limit(lake, file, limit, "larger row groups")


def test_many_chunks(lake):
    assert_loads(lake, columns(100, range(500)), row_group_size=1)


def page_of(mebibytes):
    return pa.table({"v": repeats(bytes(MIB), mebibytes).cast(pa.binary())})


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY"])
def test_too_large_a_page(lake, encoding):
    file = lake.file(page_of(257), column_encoding=encoding, data_page_size=1 << 30, **ONE_PAGE)
    assert_over_limit(lake, file, str(256 * MIB), "smaller pages")


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY"])
def test_the_largest_page(lake, encoding):
    out = load(lake, lake.file(page_of(255), column_encoding=encoding, data_page_size=1 << 30, **ONE_PAGE))
    assert query(f"SELECT sum(octet_length(v)) AS n FROM '{out}'")["n"].to_pylist() == [255 * MIB]


@pytest.mark.parametrize("extra", [0, 1])
def test_the_values_of_a_delta_page(lake, extra):
    rows = 2**24 + extra
    one_page = {"row_group_size": rows, "max_rows_per_page": rows, "data_page_size": 1 << 30, **ONE_PAGE}
    file = lake.file(columns(1, np.ones(rows, "int32")), column_encoding="DELTA_BINARY_PACKED", **one_page)
    if extra:
        assert_over_limit(lake, file, "the limit for its encoding is 16777216", "smaller pages")
    else:
        assert query(f"SELECT sum(c0) AS n FROM '{load(lake, file)}'")["n"].to_pylist() == [rows]


def after_small_rows(values, rows=20_000):
    """Makes a row group whose pages would be stored as they are."""
    return pa.concat_arrays([pa.nulls(rows, values.type), values])


@pytest.mark.parametrize(
    ("make", "row"),
    [
        pytest.param(lambda: [pa.array([bytes(64 * MIB)])], 1, id="one value"),
        pytest.param(lambda: [pa.array([b"", bytes(10 * MIB)])] * 60, 2, id="many values"),
        pytest.param(
            lambda: [after_small_rows(pa.array([bytes(22 * MIB)]))] * 3, 20_001, id="adopted values"
        ),
        pytest.param(lambda: [one_list(pa.nulls(32 * MIB + 1, pa.bool_()))], 1, id="levels"),
        pytest.param(lambda: [one_list(repeats(bytes(MIB), 1000))], 1, id="dictionary"),
        pytest.param(
            lambda: [after_small_rows(one_list(repeats(bytes(MIB), 1000)))],
            20_001,
            id="adopted dictionary",
        ),
    ],
)
def test_too_large_a_row(lake, make, row):
    table = pa.table({f"c{i}": values for i, values in enumerate(make())})
    file = lake.file(table, compression="zstd", write_statistics=False)
    assert_over_limit(lake, file, f"row {row} takes more than the limit of {64 * MIB} bytes", "split it")


def test_large_values_in_different_rows(lake):
    """No row is too large, though the largest values of the columns together would be."""
    values = {f"c{i}": [bytes(22 * MIB) if row == i else None for row in range(3)] for i in range(3)}
    table = pa.table({name: after_small_rows(pa.array(column)) for name, column in values.items()})
    assert_loads(lake, table, **ONE_PAGE)


def test_a_long_list(lake):
    assert_loads(lake, pa.table({"v": one_list(np.zeros(6_000_000))}))


def test_a_dictionary_that_expands_in_pages_that_must_be_replaced(lake):
    """Some readers fail on a version 2 page of only nulls."""
    text = after_small_rows(repeats("x" * 50_000, 20_000))
    file = lake.file(pa.table({"v": text}), data_page_version="2.0", max_rows_per_page=5000)
    sizes = query(f"SELECT count(*) AS n, sum(strlen(v)) AS total FROM '{load(lake, file)}'")
    assert sizes.to_pylist() == [{"n": 40_000, "total": 50_000 * 20_000}]


def test_too_many_partitions(lake):
    file = lake.file(columns(1, range(100_001)))
    assert_over_limit(lake, file, "more than 100000 partitions", "coarser column", "--partition-by", "c0")


def test_too_many_partition_columns(lake):
    table = columns(9)
    flags = ["--partition-by", ",".join(table.column_names)]
    assert_over_limit(lake, lake.file(table), "at most 8 columns", "partitioned by", *flags)


def test_too_long_a_partition_value(lake):
    file = lake.file(columns(1, ["x" * 1025]))
    assert_over_limit(lake, file, "the limit is 1024", "shorter column", "--partition-by", "c0")


def test_many_partitions_of_the_most_columns(lake):
    table = columns(8, [f"{i:0120}" for i in range(1000)])
    assert_loads(lake, table, "--partition-by", ",".join(table.column_names))
