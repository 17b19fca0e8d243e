"""What Spark writes into staging/ is one commit when it is moved."""

import contextlib
import errno
import os

import pytest
from harness import BINARY, Table, errno_of, run_plain
from recipes import check_recipe

from engines.spark.session import read, rows, spark

TYPES = """
    SELECT id, id = 1 AS flag, tinyint(id) AS tiny, float(id / 3) AS ratio,
        cast(id / 4 AS decimal(30, 2)) AS price,
        binary('é') AS bytes, date'0001-01-01' AS day, timestamp_ntz'2026-03-01 12:00:00.123456' AS wall,
        CASE id WHEN 0 THEN timestamp'0001-01-01 00:00:00' WHEN 1 THEN timestamp'9999-12-31 23:59:59.999999'
            END AS at,
        array(timestamp'1969-12-31 23:59:59.999999', NULL) AS times, map('k', named_struct('x', id)) AS deep
    FROM range(3)
"""
INSTANTS = "at timestamp(us, UTC), times list<timestamp(us, UTC)>"


def mounted(lake, schema, *flags):
    run_plain("create", lake / "t", "--schema", schema, *flags)
    return Table(lake.mount(binary=BINARY))


def move(table, operation):
    return errno_of(os.rename, table / "staging/job", table / operation / "job")


def stage(table, frame, *partition_by):
    frame.write.mode("overwrite").partitionBy(*partition_by).parquet(str(table / "staging/job"))


def values(text, columns):
    return spark().sql(f"SELECT * FROM VALUES {text} AS v({columns})")


@contextlib.contextmanager
def settings(**parquet):
    for name, value in parquet.items():
        spark().conf.set(f"spark.sql.parquet.{name}", value)
    try:
        yield
    finally:
        for name in parquet:
            spark().conf.unset(f"spark.sql.parquet.{name}")


def test_the_recipe(work, monkeypatch):
    check_recipe("Spark", lambda code: exec(code, {}), work, monkeypatch)


def test_each_operation_is_one_commit(lake):
    table = mounted(lake, "id int64, name string, dt string", "--key", "id", "--partition-by", "dt")
    stage(table, spark().range(100).selectExpr("id", "'lost' AS name", "'lost' AS dt"), "dt")
    stage(table, spark().range(0, 4, 1, 4).selectExpr("id", "'a' AS name", "'007' AS dt"))
    assert {"_SUCCESS", "._SUCCESS.crc"} < set(table.list("staging/job"))
    assert table.version() == 0
    assert move(table, "append") == 0
    odd = "a/b=c%20 +:é"
    stage(table, values(f"(1, 'b', '{odd}'), (4, 'c', NULL), (5, 'd', '')", "id, name, dt"), "dt", "name")
    assert move(table, "upsert") == 0
    stage(table, values("(0), (2)", "id"))
    assert move(table, "delete") == 0
    latest = read(table.mount / "t/latest")
    assert rows(latest, "id", "name", "dt") == [
        (1, "b", odd),
        (3, "a", "007"),
        (4, "c", None),
        (5, "d", None),
    ]
    stage(table, latest.where("id = 3"), "dt")
    assert move(table, "overwrite") == 0
    assert rows(read(table.mount / "t/latest"), "id", "name", "dt") == [(3, "a", "007")]
    assert (table.version(), table.list("staging"), table.list("rejected")) == (4, [], [])


@pytest.mark.parametrize("timestamps", ["INT96", "TIMESTAMP_MICROS"])
@pytest.mark.parametrize("legacy", [False, True])
def test_types_come_back_as_spark_wrote_them(lake, legacy, timestamps):
    frame, sample = spark().sql(TYPES), lake.work / "sample"
    with settings(writeLegacyFormat=legacy, outputTimestampType=timestamps):
        frame.write.parquet(str(sample))
        run_plain("create", lake / "t", sample, "--schema", INSTANTS)
        table = Table(lake.mount(binary=BINARY))
        stage(table, frame)
    assert move(table, "append") == 0
    back = read(table.mount / "t/latest")
    assert back.dtypes == frame.dtypes
    assert sorted(back.toJSON().collect()) == sorted(2 * frame.toJSON().collect())
    assert back.where("at = timestamp'9999-12-31 23:59:59.999999'").count() == 2


def test_a_timestamp_in_a_folder_name_is_not_guessed(lake):
    table = mounted(lake, "id int64, at timestamp(us, UTC)")
    stage(table, values("(1, timestamp'2026-03-01 12:30:00.5')", "id, at"), "at")
    assert move(table, "append") == errno.EBADMSG
    assert "no zone" in table.reason("job")


def test_no_rows_and_failed_jobs_commit_nothing(lake):
    table = mounted(lake, "id int64, dt string")
    frame = spark().range(0, 4, 1, 4).selectExpr("id", "'a' AS dt")
    stage(table, frame.where("id < 0"))
    assert move(table, "append") == 0
    stage(table, frame.where("id < 0"), "dt")
    assert move(table, "overwrite") == errno.EBADMSG
    # The job has one task, as Spark may leak the file of one that it kills.
    with pytest.raises(Exception, match="on purpose"):
        stage(table, frame.coalesce(1).where("id < 3 OR raise_error('on purpose') IS NULL"))
    assert move(table, "append") != 0
    for operation in ("append", "overwrite"):
        with pytest.raises(Exception, match="Mkdirs failed"):
            frame.write.parquet(str(table / operation / "direct"))
    assert "staging/" in table.reason("direct")
    assert table.version() == 0
