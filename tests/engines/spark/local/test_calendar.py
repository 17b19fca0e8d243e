"""What Spark writes in its old calendar loads as the dates and instants that Spark reads back."""

import json

import pytest
from harness import run_plain

from engines.spark.session import read, rows, spark


@pytest.mark.parametrize(
    ("zone", "stored_as"),
    [("America/Los_Angeles", "INT96"), ("Asia/Kolkata", "TIMESTAMP_MICROS"), ("+08:00", "TIMESTAMP_MILLIS")],
)
def test_old_dates_and_instants_are_rebased(lake, zone, stored_as):
    session, folder = spark().newSession(), lake.work / "old"
    session.conf.set("spark.sql.session.timeZone", zone)
    session.conf.set("spark.sql.parquet.outputTimestampType", stored_as)
    for kind in "datetime", "int96":
        session.conf.set(f"spark.sql.parquet.{kind}RebaseModeInWrite", "LEGACY")
    session.range(5000).selectExpr(
        "date_from_unix_date(int(id * 157 - 760000)) d",
        "timestamp_millis(id * 13456789123 - 65000000000000) t",
    ).write.parquet(str(folder))
    run_plain("create", lake / "t", folder)
    found = run_plain(
        "sql", lake.dir, "SELECT d - DATE '1970-01-01' d, epoch_us(t) t FROM t", "--format", "jsonl"
    )
    ours = sorted((tuple(json.loads(line).values()) for line in found.stdout.splitlines()), key=repr)
    assert ours == rows(read(folder).selectExpr("unix_date(d) d", "unix_micros(t) t"), "d", "t")
