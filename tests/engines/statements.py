"""Runs SQL in Spark or Trino for scripts/bench: python -m engines.statements ENGINE LAKE FOLDER.

The engine has two catalogs: lake, with the settings that serve prints, and own, which keeps Iceberg tables in
the folder with the engine's defaults. The first line of output names the engine. Then each line of input is a
statement as a JSON string, and is answered by a line with its seconds and rows.
"""

import contextlib
import json
import os
import sys
import time
from pathlib import Path

from catalog import Catalog

from engines import spark
from engines.install import Refused
from engines.trino.server import Trino, properties


@contextlib.contextmanager
def in_trino(catalog, folder):
    own = {
        "connector.name": "iceberg",
        "iceberg.catalog.type": "testing_file_metastore",
        "hive.metastore.catalog.dir": f"file://{folder}/own",
    }
    trino = Trino(folder, {"lake": catalog.settings("Trino"), "own": properties(own)}, env=catalog.env)
    try:
        trino.start()
        yield f"Trino {trino.tuples('SELECT version()')[0][0].partition('-')[0]}", trino.tuples
    finally:
        trino.stop()


@contextlib.contextmanager
def in_spark(catalog, folder):
    from engines.spark import session

    os.environ |= catalog.env
    settings = catalog.properties("Spark") | {
        "spark.jars": ",".join(map(str, spark.iceberg_jars())),
        "spark.driver.extraJavaOptions": "",
        "spark.driver.memory": "3g",
        "spark.sql.catalog.own": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.own.type": "hadoop",
        "spark.sql.catalog.own.warehouse": f"file://{folder}/own",
        "spark.sql.catalog.own.cache-enabled": "false",  # as for lake
    }
    with session.running(settings, "local[*]") as running:
        yield f"Spark {running.version}", lambda statement: session.rows(running.sql(statement))


def main(engine, lake, folder):
    if engine == "spark" and Path(sys.executable) != (python := spark.install()):
        os.execv(python, [python, "-m", "engines.statements", *sys.argv[1:]])
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # for what the engine prints
    start = {"spark": in_spark, "trino": in_trino}[engine]
    with Catalog(lake) as catalog, start(catalog, Path(folder)) as (release, run):
        print(json.dumps({"release": release}), file=answers)
        for line in sys.stdin:
            began = time.perf_counter()
            rows = run(json.loads(line))
            print(json.dumps({"seconds": time.perf_counter() - began, "rows": rows}), file=answers)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Refused as error:
        sys.exit(str(error))
