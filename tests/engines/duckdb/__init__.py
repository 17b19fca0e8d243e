"""DuckDB's iceberg extension on the catalog. scripts/test runs these tests too."""

from engines.install import pip

SERVERS = True
TESTS = ["tests/test_catalog_duckdb.py"]
VERSION = "1.5.5"  # the newest whose signed extensions are on PyPI
EXTENSIONS = ["avro", "httpfs", "iceberg"]


def python():
    packages = ["duckdb", *(f"duckdb-extension-{name}" for name in EXTENSIONS)]
    return pip("duckdb", *(f"{name}=={VERSION}" for name in packages), tests=False, dependencies=False)


def install():
    python()  # which the tests start themselves
