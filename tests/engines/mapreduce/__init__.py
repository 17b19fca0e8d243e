"""MapReduce, with Hadoop's local job runner: on the mount, and on the catalog."""

from engines.install import maven

HADOOP, ICEBERG, SLF4J = "3.4.1", "1.11.0", "1.7.36"


def jars():
    hadoop = [f"org.apache.hadoop:hadoop-client-{name}:{HADOOP}" for name in ("api", "runtime")]
    return maven(
        "mapreduce",
        *hadoop,
        f"org.apache.iceberg:iceberg-mr:{ICEBERG}",
        f"org.slf4j:slf4j-simple:{SLF4J}",
        dependencies=True,
    )


def install():
    jars()
