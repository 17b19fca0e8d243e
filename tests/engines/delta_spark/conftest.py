import pytest

from engines.delta_spark import jars
from engines.spark import session


@pytest.fixture(scope="package", autouse=True)
def delta_spark():
    settings = {
        "spark.jars": ",".join(map(str, jars())),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        # The defaults of these two make thousands of empty tasks.
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": "2",
    }
    with session.running(settings):
        yield
