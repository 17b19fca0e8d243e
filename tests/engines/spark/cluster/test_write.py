"""What Spark commits through the catalog is an ordinary version."""

import pytest
from catalog import Catalog
from harness import run_plain, write_csv

from engines.sample import LATEST, Sample, assert_same_rows, our_rows
from engines.shared_lake import tuples
from engines.spark.pruning import assert_no_bound_hides_a_value
from engines.spark.session import rows, spark, sql, theirs
from engines.spark.values import EVERY_TYPE, TIMES

PEOPLE = "id,name,region 1,a,eu 2,b,eu 3,c,us 4,d,us"


def set_mode(table, mode):
    modes = ", ".join(f"'write.{statement}.mode' = '{mode}'" for statement in ("delete", "update", "merge"))
    sql(f"ALTER TABLE {table.name} SET TBLPROPERTIES ({modes})")


def updates(key, *pairs):
    """Returns the changes for pairs of an old and a new row."""
    kinds = ("update_preimage", "update_postimage") if key else ("delete", "insert")
    return [(kind, *row) for pair in pairs for kind, row in zip(kinds, pair, strict=True)]


def test_create_table_and_insert(table):
    sql(f"""
        CREATE TABLE {table.name} (id bigint NOT NULL, name string COMMENT 'in full', day date)
        PARTITIONED BY (day) TBLPROPERTIES ('key' = 'id')
    """)
    assert (table.version(), table.ours()) == (0, [])
    sql(f"INSERT INTO {table.name} VALUES (1, 'a', date'2026-03-01'), (2, NULL, NULL)")
    info = table.json("info")
    assert (info["version"], info["key"], info["partition_by"]) == (1, ["id"], ["day"])
    assert table.ours() == theirs(table)
    assert table.changes("id") == [("insert", 1), ("insert", 2)]
    assert ("name", "string", "in full") in rows(sql(f"DESCRIBE {table.name}"))


def test_create_and_replace_as_select(table):
    for verb, ids in ("CREATE", "0, 60"), ("CREATE OR REPLACE", "30, 100"):
        select = f"SELECT {EVERY_TYPE} FROM range({ids})"
        sql(f"{verb} TABLE {table.name} PARTITIONED BY (region) AS {select}")
        ours = table.arrow()
        assert_same_rows(sql(select).toArrow(), ours)
        assert_same_rows(spark().table(table.name).toArrow(), ours)
    assert table.version() == 1


def test_a_failed_job_commits_nothing(machine, table):
    failing = "SELECT id FROM range(0, 4, 1, 4) WHERE id < 3 OR raise_error('on purpose') IS NULL"
    with pytest.raises(Exception, match="on purpose"):
        sql(f"CREATE TABLE {table.name} AS {failing}")
    assert table.name not in machine.run("tables", machine.dir).stdout
    table.write("create", "id 9")
    with pytest.raises(Exception, match="on purpose"):
        sql(f"INSERT INTO {table.name} {failing}")
    assert (table.version(), table.ours()) == (0, [(9,)])


@pytest.mark.parametrize("mode", ["merge-on-read", "copy-on-write"])
def test_every_type_comes_back_as_it_was(machine, table, mode):
    sample = Sample(machine.dir, table.name, machine.env, without=TIMES)
    before = table.json("info")["schema"]
    set_mode(table, mode)
    sql(f"UPDATE {table.name} SET added = 'updated' WHERE id < 9")
    assert len(table.changes("id")) == 2 * len(sample.ids("id < 9"))
    sample.check(table.arrow(), without=["added"])
    sql(f"DELETE FROM {table.name}")
    sql(f"INSERT INTO {table.name} SELECT * FROM {table.name} VERSION AS OF 'v{LATEST}'")
    sample.check(table.arrow())
    assert table.json("info")["schema"] == before


def test_insert_overwrite(table):
    table.write("create", PEOPLE, "--key", "id", "--partition-by", "region")
    sql(f"INSERT OVERWRITE {table.name} PARTITION (region = 'eu') VALUES (1, 'a'), (5, 'e')")
    assert table.changes() == [("delete", 2, "b", "eu"), ("insert", 5, "e", "eu")]
    sql("SELECT 3 AS id, 'C' AS name, 'us' AS region").writeTo(table.name).overwritePartitions()
    assert table.changes() == sorted(
        [("delete", 4, "d", "us"), *updates(True, [(3, "c", "us"), (3, "C", "us")])]
    )
    assert table.ours() == theirs(table) == [(1, "a", "eu"), (3, "C", "us"), (5, "e", "eu")]
    sql(f"INSERT OVERWRITE {table.name} VALUES (6, 'f', NULL)")
    assert table.ours() == theirs(table) == [(6, "f", None)]
    assert table.version() == 3


@pytest.mark.parametrize("key", [True, False])
@pytest.mark.parametrize("mode", ["merge-on-read", "copy-on-write"])
def test_row_level_statements_have_right_changes(table, mode, key):
    table.write(
        "create", PEOPLE + " 5,e,eu 6,f,eu 7,g,us", "--partition-by", "region", *["--key", "id"] * key
    )
    table.run("delete", "--where", "id = 5")
    set_mode(table, mode)
    first = table.version()

    sql(f"DELETE FROM {table.name} WHERE name = 'a'")
    assert table.changes() == [("delete", 1, "a", "eu")]
    sql(f"UPDATE {table.name} SET region = 'us' WHERE id = 2")
    assert table.changes() == sorted(updates(key, [(2, "b", "eu"), (2, "b", "us")]))
    sql(f"""
        MERGE INTO {table.name} t
        USING (VALUES (2, 'B', 'us'), (3, NULL, 'us'), (8, 'h', 'new') AS v(id, name, region)) s
        ON t.id = s.id
        WHEN MATCHED AND s.name IS NULL THEN DELETE
        WHEN MATCHED THEN UPDATE SET name = s.name
        WHEN NOT MATCHED THEN INSERT *
    """)
    merged = [
        ("delete", 3, "c", "us"),
        ("insert", 8, "h", "new"),
        *updates(key, [(2, "b", "us"), (2, "B", "us")]),
    ]
    assert table.changes() == sorted(merged)
    sql(f"DELETE FROM {table.name} WHERE region = 'eu'")  # which only removes files
    assert table.changes() == [("delete", 6, "f", "eu")]
    assert table.ours() == theirs(table) == [(2, "B", "us"), (4, "d", "us"), (7, "g", "us"), (8, "h", "new")]
    assert table.version() == first + 4


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ("(1, 1, '1')", "key"),
        ("(2, 1, '1'), (2, 2, '2')", "key"),
        ("(2, 128, '1')", "128"),
        ("(2, 1, 'not json')", "(json|JSON)"),
    ],
)
def test_the_rules_of_the_table_hold(table, values, reason):
    table.write("create", "id,small,doc 1,1,1", "--key", "id", "--schema", "small int8, doc json")
    with pytest.raises(Exception, match=f"(BadRequest|Validation|IllegalArgument)Exception.*{reason}"):
        sql(f"INSERT INTO {table.name} VALUES {values}")
    assert (table.version(), theirs(table)) == (0, [(1, 1, "1")])


def test_positions_in_a_file_that_is_read_in_parts(machine, table):
    tokens = "md5(range::VARCHAR) || md5((-range)::VARCHAR)"
    select = f"SELECT range AS id, (range % 200)::UTINYINT AS small, {tokens} AS token FROM range(2600000)"
    machine.run("sql", machine.dir, f"CREATE TABLE {table.name} AS {select}")
    table.run("delete", "--where", "id % 100000 = 5")
    sql(f"ALTER TABLE {table.name} SET TBLPROPERTIES ('read.split.target-size' = '1000000')")
    frame = spark().table(table.name)
    assert frame.rdd.getNumPartitions() > table.json("info")["files"]
    sql(f"DELETE FROM {table.name} WHERE id % 100000 = 7")
    assert table.changes("id") == sorted((("delete", id) for id in range(7, 2600000, 100000)), key=repr)
    near = sql(f"SELECT id FROM {table.name} WHERE id >= 2500005 AND id <= 2500008")
    assert rows(near) == [(2500006,), (2500008,)]


@pytest.mark.parametrize(
    "values",
    [
        {
            "bool": "true",
            "int8": "-3",
            "uint32": "4294967295",
            "uint64": "18446744073709551615",
            "decimal(9,2)": "-1.50",
            "binary": r"\x0041",
        },
        {
            "uuid": "f23e4567-e89b-12d3-a456-426614174000",
            "date": "0001-01-01",
            "timestamp(ms)": "1969-12-31T23:59:59.999",
            "timestamp(ns, Europe/Berlin)": "2026-03-01T12:30:00.000001Z",
            "duration(s)": "90s",
        },
    ],
)
def test_partitions_of_every_type(table, values):
    names = [f"p{i}" for i in range(len(values))]
    columns = ", ".join(f"{name} {type}" for name, type in zip(names, values, strict=True))
    text = f"id,{','.join(names)} 1,{','.join(values.values())} 2{',' * len(names)}"
    table.write("create", text, "--schema", columns, "--partition-by", ",".join(names))
    sql(f"INSERT INTO {table.name} SELECT id + 2, {', '.join(names)} FROM {table.name}")
    assert [row[1:] for row in table.ours()] == 2 * [row[1:] for row in table.ours("v0")]
    assert_same_rows(spark().table(table.name).toArrow(), table.arrow())
    assert_no_bound_hides_a_value(spark().table(table.name))


def test_a_uuid_key_finds_its_row(table):
    ids = [f"{digit}23e4567-e89b-12d3-a456-426614174000" for digit in "178f"]
    table.write("create", "id " + " ".join(ids), "--schema", "id uuid", "--key", "id")
    sql(f"DELETE FROM {table.name} WHERE id = '{ids[1]}'")
    assert rows(sql(f"SELECT * FROM {table.name} WHERE id IN ('{ids[0]}', '{ids[3]}')")) == [
        (ids[0],),
        (ids[3],),
    ]
    assert [str(id) for (id,) in table.ours()] == [ids[0], *ids[2:]]


def test_names_that_need_quotes(table):
    table.write("create", "id,a.b,1st-é,Größe 1,x,y,z", "--key", "a.b", "--partition-by", "1st-é")
    sql(f"INSERT INTO {table.name} VALUES (2, 'p', 'q r/..', 's')")
    sql(f"UPDATE {table.name} SET `Größe` = 'Z' WHERE `a.b` = 'x' AND `1st-é` = 'y'")
    assert table.ours() == theirs(table) == [(1, "x", "y", "Z"), (2, "p", "q r/..", "s")]


def test_a_lake_in_a_folder(catalog, work):
    lake = work / "my läke%20"
    write_csv("create", lake / "t", "id,region 1,eu 2,eu 3,a/b", "--key", "id", "--partition-by", "region")
    run_plain("delete", lake / "t", "--where", "id = 1")
    with Catalog(lake, env=catalog.env) as local:
        for name, value in local.properties("Spark").items():
            if name.startswith("spark.sql.catalog."):
                spark().conf.set(name.replace(".lake", ".folder"), value)
        sql("UPDATE folder.main.t SET region = 'c d' WHERE id = 3")
        sql("CREATE TABLE folder.main.copy PARTITIONED BY (region) AS SELECT * FROM folder.main.t")
        assert rows(spark().table("folder.main.copy")) == [(2, "eu"), (3, "c d")]
    assert tuples(our_rows(lake / "t")) == tuples(our_rows(lake / "copy")) == [(2, "eu"), (3, "c d")]
    left = list((lake / "_data/_iceberg/tables").rglob("*"))
    assert left and all(path.is_dir() for path in left)


def test_alter_table(table):
    sql(f"CREATE TABLE {table.name} AS SELECT 1 AS id, 'a' AS name, named_struct('x', 1) AS point, 0 AS old")
    for change in (
        "RENAME COLUMN name TO `full name`",
        "ALTER COLUMN id TYPE bigint",
        "DROP COLUMN old",
        "ADD COLUMNS (point.y int, old string)",
    ):
        sql(f"ALTER TABLE {table.name} {change}")
    sql(f"INSERT INTO {table.name} VALUES (5000000000, 'b', named_struct('x', 2, 'y', 3), 'new')")
    assert theirs(table) == [(1, "a", (1, None), None), (5_000_000_000, "b", (2, 3), "new")]
    assert_same_rows(spark().table(table.name).toArrow(), table.arrow())


def test_tags_and_rollback(table):
    table.write("create", "id 1")
    sql(f"ALTER TABLE {table.name} CREATE TAG early")
    sql(f"INSERT INTO {table.name} VALUES (2)")
    assert table.ours("tags/early") == [(1,)]
    sql(f"CALL system.set_current_snapshot(table => 'main.{table.name}', ref => 'early')")
    assert table.ours() == theirs(table) == [(1,)]
    assert table.changes() == [("delete", 2)]
    sql(f"INSERT INTO {table.name} VALUES (3)")
    assert table.ours() == theirs(table) == [(1,), (3,)]


def test_maintenance_by_spark_loses_nothing(machine, table):
    table.write("create", PEOPLE, "--key", "id")
    table.write("upsert", "id,name,region 1,A,eu")
    latest, first, name = table.ours(), table.ours("v0"), f"main.{table.name}"
    for procedure in "rewrite_position_delete_files", "rewrite_data_files":
        sql(f"CALL system.{procedure}(table => '{name}', options => map('rewrite-all', 'true'))")
    sql(f"CALL system.rewrite_manifests('{name}')")
    assert table.changes(path="changes/1..") == []
    for procedure in "expire_snapshots", "remove_orphan_files":
        with pytest.raises(Exception, match="GC is disabled"):
            sql(f"CALL system.{procedure}('{name}')")
    with pytest.raises(Exception, match="GC is disabled"):
        sql(f"DROP TABLE {name} PURGE")
    sql(f"DROP TABLE {name}")
    table.run("undrop")
    assert (theirs(table), table.ours(), table.ours("v0")) == (latest, latest, first)


def test_the_read_only_token_cannot_write(table):
    table.write("create", "id 1")
    assert rows(spark().table(f"reader.main.{table.name}")) == [(1,)]
    with pytest.raises(Exception, match="Forbidden"):
        sql(f"INSERT INTO reader.main.{table.name} VALUES (2)")
    assert table.version() == 0


def test_a_stream_writes_each_batch_once(table, work):
    table.write("create", "id 1 2")
    copy = f"{table.name}_copy"
    sql(f"CREATE TABLE {copy} (id bigint)")

    def stream():
        writer = spark().readStream.table(table.name).writeStream.trigger(availableNow=True)
        writer.toTable(copy, checkpointLocation=str(work)).awaitTermination()
        return rows(spark().table(copy))

    assert stream() == [(1,), (2,)]
    for record in (work / "commits").iterdir():  # as if Spark had crashed just after the commit
        record.unlink()
    table.write("append", "id 3")
    stream()
    assert stream() == [(1,), (2,), (3,)]
