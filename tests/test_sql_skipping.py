"""A statement reads no more than it needs, and misses no row for that."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import BINARY, read_stored, run, stored
from sql import refusal, results, rows, sql

# In ascending order.
VALUES = {
    "int8": ["-128", "-1", "0", "127"],
    "uint32": ["0", "1", "2147483648", "4294967295"],
    "uint64": ["0", "1", "9223372036854775808", "18446744073709551615"],
    "bool": ["false", "false", "true", "true"],
    "float32": ["-1.5", "0.1", "0.3", "'inf'", "'nan'"],
    "float64": ["'-inf'", "'-0.0'", "0.0", "0.1", "'nan'"],
    "decimal(4,2)": ["-99.99", "-0.01", "0", "99.99"],
    "decimal(30,2)": ["-1000000000000000000000", "-0.01", "0", "1000000000000000000000"],
    "string": ["''", "'a'", f"'{'z' * 200}a'", f"'{'z' * 200}b'", "'é'", "'\U0010ffff'"],
    "binary": ["''", "'a'", r"'\x80'", r"'\xff'"],
    "uuid": [f"'{digit * 8}-0000-0000-0000-000000000000'" for digit in "078f"],
    "date": ["'0001-01-01'", "'1969-12-31'", "'1970-01-01'", "'2026-03-01'"],
    "time(ms)": ["'00:00:00'", "'00:00:00.001'", "'12:00:00'", "'23:59:59'"],
    "timestamp(ms)": ["'1969-12-31 23:59:59.999'", "'1970-01-01'", "'2026-03-01 12:00:00'", "'9999-01-01'"],
    "timestamp(ns)": ["'1969-12-31'", "'1970-01-01 00:00:00.000000001'", "'2026-03-01'", "'2200-01-01'"],
    "timestamptz": ["'1969-12-31'", "'1970-01-01'", "'2026-03-01 12:00:00+05'", "'2026-03-01 12:00:00'"],
}


def conditions(values, pick):
    for value in values:
        yield from (f"v {operator} {value}" for operator in ("=", "<>", "<", "<=", ">", ">="))
        yield f"{value} > v"
        yield f"v IS NOT DISTINCT FROM {value}"
        yield f"v BETWEEN {value} AND {pick(values)}"
        yield f"v {pick(['IN', 'NOT IN'])} ({', '.join(pick(values) for _ in range(pick([2, 7])))})"
        yield f"(v IS NULL OR v > {value} AND id > 2)"
    yield from ("v IS NULL", "v IS NOT NULL", "v::VARCHAR LIKE 'z%'", f"v::VARCHAR LIKE '{'z' * 200}b%'")


@pytest.mark.parametrize("kind", VALUES)
def test_skipping_misses_no_row(lake, kind):
    values, pick = VALUES[kind], random.Random(kind).choice
    files = [[v] for v in values] + [values[:2], values[-2:], [values[0], values[-1], "NULL"], ["NULL"]]
    tables = {"t": "", "p": "PARTITIONED BY (v)"} if "float" not in kind and kind != "binary" else {"t": ""}
    script = "".join(f"CREATE TABLE {name} (id INT, v {kind}) {layout};" for name, layout in tables.items())
    for name in tables:
        for i, file in enumerate(files):
            script += f"INSERT INTO {name} VALUES {', '.join(f'({i}, {v})' for v in file)};"
    sql(lake, script, binary=BINARY)
    # A condition that is not in a WHERE skips nothing.
    cases = [(name, condition) for name in tables for condition in conditions(values, pick)]
    found = results(
        lake,
        "".join(
            f"SELECT count(*) FROM {t} WHERE {c}; SELECT count(*) FILTER ({c}) FROM {t};" for t, c in cases
        ),
        binary=BINARY,
    )
    assert dict(zip(cases, found[::2], strict=True)) == dict(zip(cases, found[1::2], strict=True))


def test_a_table_that_is_read_twice_gives_each_scan_its_rows(lake):
    sql(lake, "CREATE TABLE t PARTITIONED BY (p) AS SELECT range AS p FROM range(3)")
    assert rows(lake, "FROM t a, t b WHERE a.p = 0 AND b.p = 2") == [(0, 2)]
    assert rows(lake, "SELECT (SELECT sum(p)::INT FROM t) FROM t WHERE p = 0") == [(3,)]
    assert rows(lake, "WITH w AS MATERIALIZED (FROM t) SELECT count(*) FROM w a, w b WHERE a.p = 0") == [(3,)]


@pytest.mark.parametrize(
    ("condition", "deleted"),
    [
        ("p = 0 AND p IN (FROM 'ids.csv') OR p = 2", 1),
        ("p NOT BETWEEN 0 AND 1 AND p NOT IN (FROM 'ids.csv')", 1),
        ("CASE WHEN p = 0 AND true THEN false ELSE true END AND p >= (FROM 'ids.csv')", 2),
    ],
)
def test_a_part_of_a_condition_skips_only_if_it_must_hold(lake, condition, deleted):
    (lake.work / "ids.csv").write_text("i\n1\n")
    sql(lake, "CREATE TABLE t PARTITIONED BY (p) AS SELECT range AS p FROM range(3)")
    assert results(lake, f"DELETE FROM t WHERE {condition}")[0]["deleted"] == deleted


def ruin(file, group, column):
    chunk = pq.read_metadata(file).row_group(group).column(column)
    with open(file, "r+b") as data:
        data.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
        data.write(b"\xff" * chunk.total_compressed_size)


@pytest.mark.parametrize("key", [[], ["--key", "id"]])
def test_what_is_not_needed_is_not_read(lake, key):
    """Whatever would be read in vain is destroyed."""
    count, names = 150_000, ["id", "name", "p", "other"]
    for p, start in (("here", 0), ("gone", 2 * count)):
        ids = range(start, start + 2 * count)
        table = pa.table([ids, [f"n{i:06}" for i in ids], [p] * len(ids), ids], names)
        command = ["append"] if start else ["create", "--partition-by", "p", *key]
        run(*command, lake / "t", lake.file(table, row_group_size=count), binary=BINARY)
    here, gone = sorted(lake.dir.glob("_data/*/*.parquet"), key=lambda f: pq.read_table(f)["id"][0].as_py())
    assert pq.read_metadata(here).row_group(0).num_rows == count
    gone.unlink()
    for column in range(len(names)):
        ruin(here, 1, column)

    for condition in ("id = 1", "id IN (2, -1, -2, -3, -4, -5, -6)", "name = 'n000003' OR id < 0"):
        done = run("update", lake / "t", "--set", "other = 0", "--where", f"p = 'here' AND ({condition})")
        assert " 1 updated" in done.stdout
    (lake.work / "ids.csv").write_text("i\n4\n5\n6\n")
    near = "p = 'here' AND id BETWEEN 0 AND 9"
    for statement in (
        f"MERGE INTO t USING (VALUES (4), (-1)) v(i) ON id = i AND {near} WHEN MATCHED THEN DELETE",
        f"MERGE INTO t USING 'ids.csv' ON id = i AND {near} AND i = 5 WHEN MATCHED THEN DELETE",
        f"DELETE FROM t WHERE {near} AND id IN (FROM 'ids.csv')",
    ):
        assert results(lake, statement)[0]["deleted"] == 1
    assert rows(lake, f"SELECT count(*) FROM t JOIN (VALUES (6), (7)) v(id) USING (id) WHERE {near}") == [
        (1,)
    ]

    ruin(here, 0, names.index("other"))
    assert "10 deleted" in run("delete", lake / "t", "--where", "p > 'h' AND name LIKE 'n00001%'").stdout
    new = lake.file(pa.table([[20], ["x"], ["here"], [0]], names))
    assert (
        " v9: " in run("overwrite", lake / "t", new, "--where", "p = 'here' AND id BETWEEN 20 AND 29").stdout
    )
    assert rows(lake, "SELECT count(*) FROM t WHERE p <> 'gone' AND id < 100") == [(78,)]
    assert here.name in refusal(lake, "UPDATE t SET name = 'x' WHERE p = 'here' AND id = 50")
    assert gone.name in refusal(lake, f"DELETE FROM t WHERE id = {2 * count}")


def test_only_the_changed_rows_are_written(lake):
    sql(lake, "CREATE TABLE t AS SELECT range AS id, range % 2 AS n FROM range(10_000)")
    before = stored(lake, ".parquet")
    sql(lake, "UPDATE t SET n = 1 WHERE id < 100; DELETE FROM t WHERE id >= 9000")
    assert [read_stored(found).num_rows for found in stored(lake, ".parquet") - before] == [50]
