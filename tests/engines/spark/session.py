"""One local Spark for all the tests, with the default settings for reading and writing."""

import atexit
import functools
import os
import shutil
import sys
import tempfile

from pyspark import SparkContext
from pyspark.sql import SparkSession


@functools.cache
def spark():
    scratch = tempfile.mkdtemp(prefix="lakefs-mount-spark-")
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": scratch,
        "spark.sql.warehouse.dir": scratch,
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "2",
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    atexit.register(stop, session, scratch)
    return session


def stop(session, scratch):
    session.stop()
    java = SparkContext._gateway.proc
    SparkContext._gateway.close()
    SparkContext._gateway._gateway_client.is_connected = False  # or finalizers would call it afterwards
    java.stdin.close()  # which ends it
    java.wait(60)
    shutil.rmtree(scratch)


def read(path):
    return spark().read.parquet(str(path))


def rows(frame, *columns):
    return sorted(map(tuple, frame.select(*columns).collect()), key=repr)
