"""HDFS: name nodes and data nodes from Hadoop's own jars, MIT's Kerberos server, and Spark as a client."""

from pathlib import Path

from engines import spark
from engines.install import conda, maven

SERVERS = True
HADOOP = "3.4.2"


def jars() -> Path:
    names = ["hadoop-common", "hadoop-hdfs", "hadoop-hdfs-client"]
    return maven("hdfs", *(f"org.apache.hadoop:{name}:{HADOOP}" for name in names), dependencies=True)


def kerberos() -> Path:
    return conda("hdfs-kerberos", "krb5=1.21")


def install() -> Path:
    jars()
    kerberos()
    spark.iceberg_jars()
    return spark.python()
