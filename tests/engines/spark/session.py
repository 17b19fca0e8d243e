"""Starts and stops Spark sessions, one at a time, with the default settings for reading and writing."""

import contextlib
import os
import signal
import sys
import tempfile

from pyspark import SparkContext
from pyspark.sql import SparkSession

from engines.install import QUICK_JVM


@contextlib.contextmanager
def running(settings=None, master="local[2]"):
    """Yields a session in a JVM of its own, so that each can have other jars."""
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    with tempfile.TemporaryDirectory(prefix="lakefs-mount-spark-") as scratch:
        defaults = {
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.extraJavaOptions": " ".join(QUICK_JVM),
            "spark.log.level": "ERROR",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.local.dir": scratch,
            "spark.sql.warehouse.dir": scratch,
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.shuffle.partitions": "2",
        }
        session = SparkSession.builder.master(master).config(map=defaults | (settings or {})).getOrCreate()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # Spark's own would only fail one test
        try:
            yield session
        finally:
            session.stop()
            end_jvm()


def end_jvm():
    gateway = SparkContext._gateway
    SparkContext._gateway = SparkContext._jvm = None
    gateway.close()
    gateway._gateway_client.is_connected = False  # or finalizers would call it afterwards
    gateway.proc.stdin.close()  # which ends it
    gateway.proc.wait(60)


def spark():
    return SparkSession.active()


def sql(statement):
    return spark().sql(statement)


def read(path):
    return spark().read.parquet(str(path))


def rows(frame, *columns):
    return sorted(map(tuple, frame.select(*columns or "*").collect()), key=repr)


def theirs(table):
    return rows(spark().table(table.name))
