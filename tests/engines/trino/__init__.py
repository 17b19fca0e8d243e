"""Trino: its Iceberg connector on the catalog, and its Hive connector on the mount."""

from pathlib import Path

from engines.install import conda

SERVERS = True


def prefix() -> Path:
    return conda("trino", "trino-server=434")


def install() -> None:
    prefix()
