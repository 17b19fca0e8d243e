import os
import secrets
from unittest import mock

import pytest

from engines.hdfs.cluster import Cluster


@pytest.fixture(scope="session", autouse=True)
def no_own_cluster():
    """Removes the variables that could lead to the user's own cluster or credentials."""
    others = {name: value for name, value in os.environ.items() if not name.startswith(("HADOOP_", "KRB5"))}
    with mock.patch.dict(os.environ, others, clear=True):
        yield


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("hdfs"), nodes=2) as cluster:
        cluster.start()
        yield cluster


@pytest.fixture
def cluster(running):
    """Two name nodes and two data nodes, to which this process's environment leads."""
    with mock.patch.dict(os.environ, running.environment()):
        yield running


@pytest.fixture
def url(cluster):
    """An unused folder."""
    return f"{cluster.url}/{secrets.token_hex(6)}"
