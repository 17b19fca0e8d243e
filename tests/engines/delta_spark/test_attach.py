"""attach and import find the rows that delta-spark reads in the tables that it has written."""

import pytest
from harness import run_plain

from engines.sample import assert_same_rows, our_rows
from engines.spark.session import rows, sql
from engines.spark.values import EVERY_TYPE

FEATURES = {
    "defaults": {},
    "deletion vectors": {"enableDeletionVectors": "true", "checkpointInterval": "3"},
    "everything": {
        "enableDeletionVectors": "true",
        "enableInCommitTimestamps": "true",
        "enableRowTracking": "true",
        "enableTypeWidening": "true",
        "columnMapping.mode": "name",
        "checkpointPolicy": "v2",
        "checkpointInterval": "4",
    },
}


def create(folder, properties, layout="PARTITIONED BY (region)"):
    table = f"delta.`{folder}`"
    listed = ", ".join(f"'delta.{name}' = '{value}'" for name, value in properties.items())
    options = f"TBLPROPERTIES ({listed})" if listed else ""
    sql(f"CREATE TABLE {table} USING delta {layout} {options} AS SELECT {EVERY_TYPE} FROM range(0, 60, 1, 1)")
    return table


def change_rows(table):
    sql(f"INSERT INTO {table} SELECT {EVERY_TYPE} FROM range(60, 80, 1, 1)")
    sql(f"DELETE FROM {table} WHERE id % 7 = 0")
    sql(f"UPDATE {table} SET name = 'updated' WHERE id % 10 = 1")
    sql(f"""
        MERGE INTO {table} t USING (SELECT {EVERY_TYPE} FROM range(75, 85, 1, 1)) s ON t.id = s.id
        WHEN MATCHED AND s.id = 76 THEN DELETE
        WHEN MATCHED THEN UPDATE SET name = 'merged'
        WHEN NOT MATCHED THEN INSERT *
    """)


def assert_same_versions(table, *paths):
    for (version,) in rows(sql(f"DESCRIBE HISTORY {table}"), "version"):
        theirs = sql(f"SELECT * FROM {table} VERSION AS OF {version}").toArrow()
        for path in paths:
            assert_same_rows(theirs, our_rows(path / f"v{version}"))


@pytest.mark.parametrize("features", FEATURES)
def test_every_version(lake, features):
    folder = lake.work / "delta"
    table = create(folder, FEATURES[features])
    run_plain("attach", lake / "t", folder)
    change_rows(table)
    if features == "everything":
        sql(f"ALTER TABLE {table} RENAME COLUMN name TO `full name`")
        sql(f"ALTER TABLE {table} ALTER COLUMN number TYPE bigint")
        sql(f"ALTER TABLE {table} DROP COLUMN flag")
        sql(f"UPDATE {table} SET number = 5000000000 WHERE id = 2")
    sql(f"ALTER TABLE {table} ADD COLUMN added string")
    sql(f"OPTIMIZE {table}")
    sql(f"RESTORE {table} TO VERSION AS OF 2" if features != "everything" else f"DELETE FROM {table}")
    run_plain("import", lake / "copy", folder, "--history", "--key", "id")
    assert_same_versions(table, lake / "t", lake / "copy")
    run_plain("check", lake.dir)


def test_changes_are_those_of_the_feed(lake):
    folder = lake.work / "delta"
    table = create(folder, FEATURES["everything"], "CLUSTER BY (id)")
    sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true')")
    change_rows(table)
    run_plain("attach", lake / "t", folder)
    columns = ["_commit_version", "_change_type", "id", "name"]
    found = [tuple(row.values()) for row in our_rows(lake / "t/changes/1..").select(columns).to_pylist()]
    assert sorted(found, key=repr) == rows(sql(f"SELECT * FROM table_changes('{table}', 2)"), *columns)
