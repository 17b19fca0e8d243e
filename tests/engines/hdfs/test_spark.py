"""Spark on a lake that is on HDFS. The two are different users of one group, as on a real cluster."""

import json
import os
from unittest import mock

import pytest
from catalog import Catalog
from harness import run_plain

from engines.hdfs.cluster import GROUP
from engines.sample import FILTERS, Sample
from engines.spark import iceberg_jars, session
from engines.spark.session import rows, sql
from engines.spark.values import TIMES


@pytest.fixture(scope="module")
def shared(running, tmp_path_factory):
    """The lake's folder and the URL of its files. Spark has it as the catalog lake, beside a catalog own."""
    folder, url = tmp_path_factory.mktemp("spark") / "lake", f"{running.url}/shared"
    running.web("PUT", url, "MKDIRS", permission=770)
    running.web("PUT", url, "SETOWNER", group=GROUP)
    running.web("PUT", url, "MODIFYACLENTRIES", aclspec="default:group::rwx")
    with mock.patch.dict(os.environ, running.environment(), HADOOP_USER_NAME="lake"):
        run_plain("init", folder, "--data", f"{url}/lake")
        ours = dict(os.environ)
        with Catalog(folder) as catalog:
            settings = catalog.properties("Spark") | {
                "spark.jars": ",".join(map(str, iceberg_jars())),
                "spark.sql.catalog.own": "org.apache.iceberg.spark.SparkCatalog",
                "spark.sql.catalog.own.type": "hadoop",
                "spark.sql.catalog.own.warehouse": f"{url}/own",
            }
            os.environ.update(catalog.env, HADOOP_USER_NAME="spark")
            with session.running(settings):
                os.environ.update(ours)
                yield folder, url


def ours(folder, select):
    found = run_plain("sql", folder, select, "--format", "jsonl").stdout
    return sorted((tuple(json.loads(line).values()) for line in found.splitlines()), key=repr)


def test_spark_reads_our_rows(shared):
    sample = Sample(shared[0], without=TIMES)
    sample.check(sql("SELECT * FROM lake.main.sample").toArrow())
    sample.check(sql("SELECT * FROM lake.main.sample VERSION AS OF 'v2'").toArrow(), 2)
    sample.check(sql(f"SELECT * FROM lake.main.sample WHERE {FILTERS[1]}").toArrow(), where=FILTERS[1])


def test_spark_writes_versions(running, shared):
    folder, url = shared
    source = "SELECT id, if(id % 2 = 0, 'a:b', 'c/d') AS p, 'old' AS v FROM range(6)"
    sql(f"CREATE TABLE lake.main.t PARTITIONED BY (p) AS {source}")
    sql("DELETE FROM lake.main.t WHERE id IN (0, 1, 2)")
    sql("""
        MERGE INTO lake.main.t USING (SELECT id, 'c/d' AS p, 'new' AS v FROM range(5, 7)) s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *
    """)
    want = [(3, "c/d", "old"), (4, "a:b", "old"), (5, "c/d", "new"), (6, "c/d", "new")]
    assert ours(folder, "SELECT id, p, v FROM t") == rows(sql("SELECT * FROM lake.main.t")) == want
    assert not [
        file for file in running.files(url) if "/_iceberg/tables/" in file and file.endswith(".parquet")
    ]

    run_plain("purge", folder / "t", "--where", "id = 3", "--yes")
    run_plain("vacuum", folder, "--retain=0", "--grace=0s")
    run_plain("check", folder)
    assert not [path for path in running.walk(url) if "/_iceberg/tables/" in path and "p=" in path]
    assert rows(sql("SELECT * FROM lake.main.t")) == want[1:]


def test_we_attach_an_iceberg_table_of_sparks_own(shared):
    folder, url = shared
    options = "TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')"
    sql(f"CREATE TABLE own.db.t {options} AS SELECT * FROM range(0, 4, 1, 1)")
    run_plain("attach", folder / "attached", f"{url}/own/db/t")
    sql("DELETE FROM own.db.t WHERE id = 1")
    assert ours(folder, "FROM attached") == [(0,), (2,), (3,)]
