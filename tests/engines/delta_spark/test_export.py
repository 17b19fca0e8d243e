"""delta-spark reads the table that export --format delta publishes."""

import pytest
from harness import run_plain, write_csv

from engines.sample import FILTERS, LATEST, Sample
from engines.spark.pruning import assert_no_bound_hides_a_value
from engines.spark.session import rows, spark, sql


def publish(source, folder, **options):
    run_plain("export", source, folder, "--format", "delta", **options)
    return f"delta.`{folder}`"


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The sample, and a Delta table with the same versions. Later exports give that a checkpoint."""
    work = tmp_path_factory.mktemp("published")
    sample = Sample(work / "lake")
    for version in [*range(LATEST + 1), 0, 1, 2, 3, LATEST]:
        table = publish(sample.path / f"v{version}", work / "delta")
    assert (work / f"delta/_delta_log/{10:020}.checkpoint.parquet").exists()
    return sample, table


def test_every_type(published):
    sample, table = published
    sample.check(sql(f"SELECT * FROM {table}").toArrow())
    assert rows(sql(f"SELECT count(*), min(id), max(id) FROM {table}")) == [(sample.rows().num_rows, 1, 73)]


@pytest.mark.parametrize("version", range(LATEST + 1))
def test_time_travel(published, version):
    sample, table = published
    sample.check(sql(f"SELECT * FROM {table} VERSION AS OF {version}").toArrow(), version)


@pytest.mark.parametrize("where", FILTERS)
def test_filters(published, where):
    sample, table = published
    assert sorted(id for (id,) in rows(sql(f"SELECT id FROM {table} WHERE {where}"))) == sample.ids(where)


def test_no_bound_hides_a_value(published):
    assert_no_bound_hides_a_value(spark().table(published[1]))


def test_names_that_need_quotes(lake):
    write_csv("create", lake / "t", "id,a.b,c=d 1,x,y")
    table = publish(lake / "t", lake.work / "delta")
    assert rows(sql(f"SELECT id, `a.b`, `c=d` FROM {table} WHERE `a.b` = 'x'")) == [(1, "x", "y")]


def test_a_stream_reads_appends_and_skips_a_compaction(lake):
    folder, out = lake.work / "delta", lake.work / "out"

    def stream():
        publish(lake / "t", folder)
        writer = spark().readStream.format("delta").load(str(folder)).writeStream.trigger(availableNow=True)
        writer.start(str(out), checkpointLocation=str(lake.work / "checkpoint")).awaitTermination()
        return rows(spark().read.parquet(str(out)))

    write_csv("create", lake / "t", "id 1 2")
    assert stream() == [(1,), (2,)]
    write_csv("append", lake / "t", "id 3")
    publish(lake / "t", folder)
    run_plain("compact", lake / "t")
    publish(lake / "t", folder)
    write_csv("append", lake / "t", "id 4")
    assert stream() == [(1,), (2,), (3,), (4,)]


def test_spark_may_maintain_the_table_but_not_change_its_rows(lake):
    folder = lake.work / "delta"
    write_csv("create", lake / "t", "id 1 2")
    write_csv("append", lake / "t", "id 3")
    table = publish(lake / "t", folder)
    sql(f"OPTIMIZE {table}")
    sql(f"VACUUM {table}")
    assert "OPTIMIZE" in {row.operation for row in sql(f"DESCRIBE HISTORY {table}").collect()}
    run_plain("delete", lake / "t", "--where", "id = 1")
    publish(lake / "t", folder)
    assert rows(sql(f"SELECT * FROM {table}")) == [(2,), (3,)]

    sql(f"INSERT INTO {table} VALUES (9)")
    publish(lake / "t", folder, status=1)
    assert rows(sql(f"SELECT * FROM {table}")) == [(2,), (3,), (9,)]
