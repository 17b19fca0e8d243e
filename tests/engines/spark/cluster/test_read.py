"""Spark reads our rows through the catalog."""

import pytest
from pyspark.sql import functions as f

from engines.sample import CONVERSIONS, FILTERS, LATEST, TAG, Sample, assert_same_rows
from engines.spark.pruning import assert_no_bound_hides_a_value
from engines.spark.session import rows, spark, sql, theirs
from engines.spark.values import TIMES


@pytest.fixture(scope="module")
def sample(machine):
    return Sample(machine.dir, env=machine.env, without=TIMES)


def files_read(frame):
    """Runs a query of one table, and returns how many data files its scan has planned."""
    frame.collect()
    scan = frame._jdf.queryExecution().executedPlan().collectLeaves().head()
    return scan.metrics().apply("resultDataFiles").value()


@pytest.mark.parametrize("vectorized", [True, False])
def test_every_type(sample, vectorized):
    frame = spark().read.option("vectorization-enabled", vectorized).table("sample")
    sample.check(frame.toArrow())
    nested = [name for name, type in frame.dtypes if type.startswith(("array", "map", "struct"))]
    sample.check(frame.drop(*nested).toArrow(), without=nested)  # which Spark reads in batches


def test_spark_refuses_a_table_with_a_time(table):
    table.run("create", "--schema", "id int64, at time")
    with pytest.raises(Exception, match="Spark does not support time fields"):
        sql(f"SELECT id FROM {table.name}").collect()


@pytest.mark.parametrize("version", range(LATEST + 1))
def test_each_version(sample, version):
    sample.check(sql(f"SELECT * FROM sample VERSION AS OF 'v{version}'").toArrow(), version)


def test_time_travel_by_tag_time_and_snapshot(sample):
    sample.check(sql(f"SELECT * FROM sample VERSION AS OF '{TAG}'").toArrow(), 0)
    sample.check(sql(f"SELECT * FROM sample TIMESTAMP AS OF '{sample.time_of(2)}'").toArrow(), 2)
    ((snapshot,),) = rows(sql("SELECT snapshot_id FROM main.sample.refs WHERE name = 'v4'"))
    sample.check(sql(f"SELECT * FROM sample VERSION AS OF {snapshot}").toArrow(), 4)


@pytest.mark.parametrize("where", FILTERS)
def test_filters(sample, where):
    sample.check(sql(f"SELECT * FROM sample WHERE {where}").toArrow(), where=where)


def test_no_bound_hides_a_value(sample):
    assert_no_bound_hides_a_value(spark().table("sample"))


def test_aggregates_from_metadata_are_those_of_the_rows(sample):
    frame = sql("SELECT * FROM sample VERSION AS OF 'v1'")
    numbers = [name for name, type in frame.dtypes if type.startswith(("int", "big", "dec", "date", "time"))]
    totals = [total(name).cast("string") for name in numbers for total in (f.min, f.max, f.count)]
    pushed = frame.select(totals)
    assert pushed.collect() == frame.localCheckpoint().select(totals).collect()
    assert "LocalTableScan" in pushed._jdf.queryExecution().executedPlan().toString()
    assert spark().table("sample").count() == sample.rows().num_rows


def test_partitions_and_bounds_prune_files(table):
    table.write(
        "create", "id,n,region 1,10,eu 2,20,us", "--partition-by", "region", "--set", "auto-compact=false"
    )
    table.write("append", "id,n,region 3,30,eu 4,40,us")
    table.run("alter", "--rename", "n=renamed")
    frame = spark().table(table.name)
    assert files_read(frame) == 4
    assert files_read(frame.where("region = 'eu'")) == 2
    assert files_read(frame.where("renamed > 35")) == 1
    assert files_read(frame.where("renamed IS NULL")) == 0


def test_metadata_tables(sample):
    operations = sql("SELECT operation FROM main.sample.snapshots ORDER BY committed_at").collect()
    assert [row.operation for row in operations][:3] == ["append", "append", "delete"]
    assert rows(sql("SELECT count(*) FROM main.sample.history WHERE is_current_ancestor")) == [(LATEST + 1,)]
    regions = {(region,) for region in sample.rows()["region"].to_pylist()}
    assert set(rows(sql("SELECT partition.region FROM main.sample.partitions"))) == regions
    ((stored,),) = rows(sql("SELECT sum(record_count) FROM main.sample.data_files"))
    assert stored - sql("SELECT * FROM main.sample.position_deletes").count() == sample.rows().num_rows


def test_a_commit_shows_in_the_next_query(table):
    table.write("create", "id,name 1,a 2,b", "--key", "id")
    assert theirs(table) == [(1, "a"), (2, "b")]
    table.write("upsert", "id,name 2,B 3,c")
    assert theirs(table) == [(1, "a"), (2, "B"), (3, "c")]
    table.run("alter", "--type", "id=string")
    assert theirs(table) == [("1", "a"), ("2", "B"), ("3", "c")]
    table.run("restore", "v0")
    assert theirs(table) == [(1, "a"), (2, "b")]


def test_a_namespace_is_a_branch(machine, table):
    table.write("create", "id 1", "--key", "id")
    sql("CREATE NAMESPACE nightly")
    assert {("main",), ("nightly",)} <= set(rows(sql("SHOW NAMESPACES")))
    sql(f"INSERT INTO nightly.{table.name} VALUES (2)")
    table.write("append", "id 3")
    assert rows(spark().table(f"nightly.{table.name}")) == [(1,), (2,)]
    machine.run("merge", f"{machine.dir}@nightly")
    assert theirs(table) == [(1,), (2,), (3,)]


def test_vacuum_spares_a_planned_read(table):
    table.write("create", "id 1 2 3", "--key", "id")
    table.run("delete", "--where", "id = 2")
    planned = spark().table(table.name).rdd
    assert planned.getNumPartitions() > 0
    table.write("overwrite", "id 4")
    table.run("vacuum", "--retain", "0", "--grace", "0s")
    assert sorted(planned.collect()) == [(1,), (3,)]
    assert theirs(table) == [(4,)]


@pytest.mark.parametrize(("old", "value", "new"), CONVERSIONS)
def test_a_late_stream_reads_an_old_value_in_the_new_type(table, work, old, value, new):
    table.write("create", f"id,c 1,{value}", "--schema", f"c {old}")
    table.run("alter", "--type", f"c={new}")
    source = spark().readStream.option("streaming-skip-overwrite-snapshots", "true").table(table.name)
    writer = source.writeStream.trigger(availableNow=True)
    writer.start(str(work / "out"), checkpointLocation=str(work / "checkpoint")).awaitTermination()
    assert_same_rows(spark().read.parquet(str(work / "out")).toArrow(), table.arrow())


def test_a_stream_reads_each_append_once(table, work):
    def stream(**options):
        source = spark().readStream.options(**options).table(table.name)
        writer = source.writeStream.trigger(availableNow=True)
        writer.start(str(work / "out"), checkpointLocation=str(work / "checkpoint")).awaitTermination()
        return sorted(id for (id,) in rows(spark().read.parquet(str(work / "out"))))

    table.write("create", "id 0 1")
    assert stream() == [0, 1]
    for id in range(2, 14):
        table.write("append", f"id {id}")
    assert table.json("info")["files"] < 13  # so an append has auto-compacted
    counts = [f"SELECT {v}, count(*) FROM {table.name} VERSION AS OF 'v{v}'" for v in range(13)]
    assert sorted(rows(sql(" UNION ALL ".join(counts)))) == [(v, v + 2) for v in range(13)]
    table.run("compact")
    table.run("alter", "--set", "retain=30d")
    sql(f"INSERT INTO {table.name} VALUES (14)")
    assert stream() == list(range(15))

    table.run("delete", "--where", "id = 3")
    table.write("append", "id 15")
    with pytest.raises(Exception, match="Cannot process delete snapshot"):
        stream()
    assert stream(**{"streaming-skip-delete-snapshots": "true"}) == list(range(16))
