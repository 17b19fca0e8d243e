"""Spark: a standalone cluster on the catalog, and a local session on the mount."""

from pathlib import Path

from engines.install import maven, pip

SERVERS = True
ICEBERG = "1.12.0"


def python() -> Path:
    return pip("spark", "pyspark>=4.1,<4.2")


def iceberg_jars() -> list[Path]:
    names = ["iceberg-spark-runtime-4.1_2.13", "iceberg-aws-bundle"]
    folder = maven("spark-iceberg", *(f"org.apache.iceberg:{name}:{ICEBERG}" for name in names))
    return sorted(folder.glob("*.jar"))


def install() -> Path:
    iceberg_jars()
    return python()
