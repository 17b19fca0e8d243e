"""Hive on the mount, with its metastore and Tez in one process.

The catalog is not tested, as Maven Central did not have the connector, hive-iceberg-handler.
"""

from engines.install import conda, maven

HIVE, HADOOP, TEZ = "4.0.1", "3.3.6", "0.10.4"

# Clusters and single sign-on need the first ones, and the others repeat classes.
UNUSED = [
    "org.pac4j:*",
    "org.apache.hbase:*",
    "org.apache.hive:hive-llap-server",
    "org.apache.hadoop:hadoop-yarn-server-resourcemanager",
    "org.apache.hadoop:hadoop-client-api",
    "org.slf4j:slf4j-reload4j",
    "org.slf4j:slf4j-log4j12",
]


def java():
    """Returns the folder of the programs of Java 8, which Hive 4.0 needs."""
    return conda("hive-java", "openjdk=8") / "bin"


def jars():
    hadoop = ["common", "auth", "hdfs", "hdfs-client", "mapreduce-client-core", "mapreduce-client-common"]
    tez = ["dag", "mapreduce", "runtime-internals", "runtime-library"]
    artifacts = [
        *(f"org.apache.hadoop:hadoop-{name}:{HADOOP}" for name in hadoop),
        *(
            f"org.apache.hive:hive-{name}:{HIVE}"
            for name in ("service", "jdbc", "standalone-metastore-server")
        ),
        *(f"org.apache.tez:tez-{name}:{TEZ}" for name in tez),
    ]
    return maven("hive", *artifacts, dependencies=True, exclude=UNUSED)


def install():
    jars()
    java()
