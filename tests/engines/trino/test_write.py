"""What Trino commits through the catalog is an ordinary version."""

import re

import pytest
from shared import at_once

from engines.sample import LATEST, Sample, assert_same_rows
from engines.trino.server import QueryFailed

PEOPLE = "id,name,region 1,a,eu 2,b,eu 3,c,us 4,d,us"


def assert_rows(trino, table, expected):
    assert table.ours() == trino.tuples(f"SELECT * FROM {table.name}") == expected


def updates(key, *pairs):
    """Returns the changes for pairs of an old and a new row."""
    kinds = ("update_preimage", "update_postimage") if key else ("delete", "insert")
    return [(kind, *row) for pair in pairs for kind, row in zip(kinds, pair, strict=True)]


def test_create_table_and_insert(trino, table):
    trino.sql(f"""
        CREATE TABLE {table.name} (id bigint NOT NULL, name varchar COMMENT 'in full', region varchar)
        COMMENT 'people' WITH (partitioning = ARRAY['region'])
    """)
    assert_rows(trino, table, [])
    before = table.version()
    trino.sql(f"INSERT INTO {table.name} VALUES (1, 'a', 'a/b=c é'), (2, NULL, NULL)")
    assert_rows(trino, table, [(1, "a", "a/b=c é"), (2, None, None)])
    info = table.json("info")
    assert (info["version"], info["partition_by"]) == (before + 1, ["region"])
    assert table.changes("id") == [("insert", 1), ("insert", 2)]
    ((created,),) = trino.tuples(f"SHOW CREATE TABLE {table.name}")
    assert "COMMENT 'in full'" in created and "COMMENT 'people'" in created


def test_create_and_replace_as_select(trino, machine, table):
    sample = Sample(machine.dir, f"{table.name}_source", machine.env)

    def create(verb, version, *options):
        options = ", ".join(["partitioning = ARRAY['region']", *options])
        select = f"SELECT * FROM {sample.name} FOR VERSION AS OF 'v{version}'"
        trino.sql(f"{verb} TABLE {table.name} WITH ({options}) AS {select}")
        sample.check(table.arrow(), version)
        sample.check(trino.sql(f"SELECT * FROM {table.name}"), version)

    create("CREATE", 0)
    with pytest.raises(QueryFailed, match="keeps its location") as refusal:
        create("CREATE OR REPLACE", LATEST)
    create("CREATE OR REPLACE", LATEST, re.search("location = '.*?'", str(refusal.value))[0])
    assert table.version() == 1


def test_every_type_comes_back_as_it_was(trino, machine, table):
    sample = Sample(machine.dir, table.name, machine.env)
    before = table.json("info")["schema"]
    trino.sql(f"UPDATE {table.name} SET added = 'updated' WHERE id < 9")
    assert len(table.changes("id")) == 2 * len(sample.ids("id < 9"))
    sample.check(table.arrow(), without=["added"])
    trino.sql(f"DELETE FROM {table.name}")
    assert table.ours() == []
    trino.sql(f"INSERT INTO {table.name} SELECT * FROM {table.name} FOR VERSION AS OF 'v{LATEST}'")
    sample.check(table.arrow())
    assert_same_rows(trino.sql(f"SELECT * FROM {table.name}"), table.arrow())
    assert table.json("info")["schema"] == before


@pytest.mark.parametrize("key", [False, True])
def test_delete_update_and_merge(trino, table, key):
    table.write("create", PEOPLE, "--partition-by", "region", *["--key", "id"] * key)
    trino.sql(f"DELETE FROM {table.name} WHERE id = 1")
    assert table.changes() == [("delete", 1, "a", "eu")]
    trino.sql(f"UPDATE {table.name} SET name = 'C', region = 'eu' WHERE id = 3")
    assert table.changes() == sorted(updates(key, ((3, "c", "us"), (3, "C", "eu"))))
    trino.sql(f"""
        MERGE INTO {table.name} t USING (VALUES (2, 'B'), (4, NULL), (5, 'e')) s(id, name) ON t.id = s.id
        WHEN MATCHED AND s.name IS NULL THEN DELETE
        WHEN MATCHED THEN UPDATE SET name = s.name
        WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.name, 'asia')
    """)
    others = [("delete", 4, "d", "us"), ("insert", 5, "e", "asia")]
    assert table.changes() == sorted(others + updates(key, ((2, "b", "eu"), (2, "B", "eu"))))
    assert_rows(trino, table, [(2, "B", "eu"), (3, "C", "eu"), (5, "e", "asia")])
    trino.sql(f"DELETE FROM {table.name} WHERE region = 'eu'")  # which only removes files
    assert table.changes("id") == [("delete", 2), ("delete", 3)]
    assert_rows(trino, table, [(5, "e", "asia")])
    assert table.version() == 4


def test_a_statement_that_matches_no_row_changes_none(trino, table):
    table.write("create", "id,name 1,a", "--key", "id")
    trino.sql(f"DELETE FROM {table.name} WHERE id = 9")
    trino.sql(f"UPDATE {table.name} SET name = 'b' WHERE id = 9")
    trino.sql(f"INSERT INTO {table.name} SELECT * FROM {table.name} WHERE id = 9")
    assert_rows(trino, table, [(1, "a")])


def test_the_tables_rules_hold(trino, table):
    table.write("create", "id,small 1,1", "--key", "id", "--schema", "id int64, small int8")
    for values, reason in (
        ("(2, 300)", "300"),
        ("(NULL, 1)", "(?i)null"),
        ("(1, 2)", "key"),
        ("(2, 1), (2, 2)", "key"),
    ):
        with pytest.raises(QueryFailed, match=reason):
            trino.sql(f"INSERT INTO {table.name} VALUES {values}")
    assert_rows(trino, table, [(1, 1)])
    assert table.version() == 0


def test_schema_changes(trino, table):
    trino.sql(
        f"CREATE TABLE {table.name} AS SELECT 1 AS id, 'a' AS name, CAST(ROW(1) AS row(x int)) AS p, 0 AS n"
    )
    changes = (
        "RENAME COLUMN name TO renamed",
        "ADD COLUMN added double",
        "ADD COLUMN p.y varchar",
        "DROP COLUMN n",
    )
    for change in *changes, "ALTER COLUMN id SET DATA TYPE bigint":
        trino.sql(f"ALTER TABLE {table.name} {change}")
    trino.sql(f"INSERT INTO {table.name} VALUES ({2**40}, 'b', ROW(2, 'y'), 0.5)")
    assert table.ours() == [(1, "a", {"x": 1, "y": None}, None), (2**40, "b", {"x": 2, "y": "y"}, 0.5)]
    assert_same_rows(trino.sql(f"SELECT * FROM {table.name}"), table.arrow())


def test_rename_drop_and_branches(trino, machine, table):
    table.write("create", "id 1", "--key", "id")
    trino.sql("CREATE SCHEMA nightly")
    trino.sql(f"INSERT INTO nightly.{table.name} VALUES (2)")
    assert_rows(trino, table, [(1,)])
    machine.run("merge", f"{machine.dir}@nightly")
    trino.sql(f"ALTER TABLE {table.name} RENAME TO {table.name}_new")
    trino.sql(f"DROP TABLE {table.name}_new")
    machine.run("undrop", f"{table.path}_new")
    assert trino.tuples(f"SELECT * FROM {table.name}_new") == [(1,), (2,)]


def test_maintenance_changes_no_row(trino, table):
    table.write("create", PEOPLE, "--key", "id", "--set", "auto-compact=false")
    table.write("upsert", "id,name,region 2,B,eu")
    before = table.ours()
    trino.sql(f"ALTER TABLE {table.name} EXECUTE optimize")
    assert (table.changes(), table.json("info")["files"]) == ([], 1)
    trino.sql(f"ANALYZE {table.name}")
    trino.sql(f"ALTER TABLE {table.name} EXECUTE remove_orphan_files")
    with pytest.raises(QueryFailed, match="GC is disabled"):
        trino.sql(f"ALTER TABLE {table.name} EXECUTE expire_snapshots")
    assert_rows(trino, table, before)
    assert trino.tuples(f"SELECT name FROM {table.name} FOR VERSION AS OF 'v0' WHERE id = 2") == [("b",)]


def test_a_rollback_is_a_restore(trino, table):
    table.write("create", "id 1")
    table.write("append", "id 2")
    ((snapshot,),) = trino.tuples(f"""SELECT snapshot_id FROM "{table.name}$refs" WHERE name = 'v0'""")
    trino.sql(f"CALL system.rollback_to_snapshot('main', '{table.name}', {snapshot})")
    assert_rows(trino, table, [(1,)])
    assert table.changes() == [("delete", 2)]


@pytest.mark.parametrize(
    ("options", "reason"),
    [("partitioning = ARRAY['bucket(id, 4)']", "transform bucket"), ("format = 'ORC'", "(?i)parquet")],
)
def test_what_a_table_cannot_be(trino, machine, table, options, reason):
    with pytest.raises(QueryFailed, match=reason):
        trino.sql(f"CREATE TABLE {table.name} WITH ({options}) AS SELECT 1 AS id")
    assert (table.name,) not in trino.tuples("SHOW TABLES")


def test_concurrent_inserts_all_commit(trino, table):
    table.write("create", "id 0", "--key", "id")
    inserts = (lambda id=id: trino.sql(f"INSERT INTO {table.name} VALUES ({id})") for id in (1, 2, 3))
    at_once(*inserts, lambda: table.write("append", "id 4"))
    assert_rows(trino, table, [(id,) for id in range(5)])


def test_the_read_token_only_reads(trino, table):
    table.write("create", "id 1")
    assert trino.tuples(f"SELECT * FROM reader.main.{table.name}") == [(1,)]
    for statement in "INSERT INTO {} VALUES (2)", "DROP TABLE {}":
        with pytest.raises(QueryFailed, match="Forbidden"):
            trino.sql(statement.format(f"reader.main.{table.name}"))
    assert_rows(trino, table, [(1,)])
