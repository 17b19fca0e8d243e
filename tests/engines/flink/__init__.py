"""Flink SQL on the catalog."""

from engines.install import maven, pip
from engines.spark import ICEBERG

SERVERS = True


def jars():
    """Returns the lib folder of Flink's distribution, with Iceberg's connector and the Hadoop it needs."""
    python = pip("flink", "apache-flink-libraries==2.1.3", tests=False, dependencies=False)
    connector = maven(
        "flink-iceberg",
        f"org.apache.iceberg:iceberg-flink-runtime-2.1:{ICEBERG}",
        f"org.apache.iceberg:iceberg-aws-bundle:{ICEBERG}",
        "org.apache.hadoop:hadoop-client-api:3.4.2",
        "org.apache.hadoop:hadoop-client-runtime:3.4.2",
        "commons-logging:commons-logging:1.3.0",
    )
    flink = python.parent.parent.glob("lib/*/site-packages/pyflink/lib/*.jar")
    return [*sorted(flink), *sorted(connector.glob("*.jar"))]


def install():
    jars()
