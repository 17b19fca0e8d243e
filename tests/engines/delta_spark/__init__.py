"""delta-spark reads what export publishes, and writes tables for attach and import."""

from engines import spark
from engines.install import maven

# Spark brings these itself.
PROVIDED = ["org.apache.hadoop", "org.apache.parquet", "org.apache.logging.log4j", "org.scala-lang"]


def jars():
    exclude = [f"{group}:*" for group in PROVIDED]
    folder = maven("delta-spark", "io.delta:delta-spark_4.1_2.13:4.4.1", dependencies=True, exclude=exclude)
    return sorted(folder.glob("*.jar"))


def install():
    jars()
    return spark.python()
