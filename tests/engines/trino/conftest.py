import pytest
from catalog import Catalog
from harness import run_plain

from engines.install import QUICK_JVM
from engines.shared_lake import *  # noqa: F403
from engines.trino.server import Trino, properties


@pytest.fixture(scope="session")
def local(tmp_path_factory):
    """The folder of a lake that has no servers."""
    folder = tmp_path_factory.mktemp("local") / "a lake"
    run_plain("init", folder)
    return folder


@pytest.fixture(scope="session")
def trino(catalog, local, tmp_path_factory):
    """The catalogs lake and local have the printed settings, and reader has the other token."""
    folder, printed = tmp_path_factory.mktemp("trino"), catalog.properties("Trino")
    hive = {
        "connector.name": "hive",
        "hive.timestamp-precision": "MICROSECONDS",
        "hive.metastore": "file",
        "hive.metastore.catalog.dir": f"file://{folder}/metastore",
        "hive.security": "allow-all",
    }
    with Catalog(local, env=catalog.env) as local_catalog:
        catalogs = {
            "lake": catalog.settings("Trino"),
            "local": local_catalog.settings("Trino"),
            "reader": properties(printed | {"iceberg.rest-catalog.oauth2.token": catalog.read_token}),
            "hive": properties(hive),
        }
        trino = Trino(folder, catalogs, QUICK_JVM, env=catalog.env)
        try:
            trino.start()
            yield trino
        finally:
            trino.stop()
