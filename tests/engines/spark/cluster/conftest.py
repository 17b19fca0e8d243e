import os

import pytest

from engines.install import QUICK_JVM
from engines.shared_lake import *  # noqa: F403
from engines.spark import iceberg_jars, session
from engines.spark.cluster import standalone


@pytest.fixture(scope="package", autouse=True)
def cluster(catalog, shared_proxy, tmp_path_factory):
    """A session with the printed settings. The catalogs proxied and reader each change one of them."""
    printed = catalog.properties("Spark")
    settings = printed | {
        "spark.jars": ",".join(map(str, iceberg_jars())),
        "spark.executor.extraJavaOptions": " ".join(QUICK_JVM),
        "spark.executor.memory": "2g",
    }
    for name, key, value in ("proxied", "uri", shared_proxy.uri), ("reader", "token", catalog.read_token):
        prefix = f"spark.sql.catalog.{name}"
        settings |= {each.replace("spark.sql.catalog.lake", prefix): printed[each] for each in printed}
        settings[f"{prefix}.{key}"] = value
    os.environ["LAKEFS_MOUNT_TOKEN"] = catalog.token
    with (
        standalone.running(tmp_path_factory.mktemp("cluster")) as url,
        session.running(settings, url) as spark,
    ):
        spark.sql("USE lake")
        yield
        executors = spark.sparkContext._jsc.sc().statusStore().executorList(True)
        tasks = [executors.apply(i).completedTasks() for i in range(executors.size())]
        assert sum(count > 0 for count in tasks) == standalone.WORKERS
