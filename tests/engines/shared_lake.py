"""Fixtures for a lake on PostgreSQL and S3 and its catalog, which all the tests of an engine share."""

import contextlib
import itertools
from urllib.parse import urlsplit

import pytest
from catalog import Catalog
from proxies import S3Proxy
from shared import Site

from engines.sample import our_rows

__all__ = ["catalog", "machine", "proxy", "shared_proxy", "table"]
NUMBERS = itertools.count()


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        machine = site.machine()
        yield machine
        machine.run("check", machine.dir)


@pytest.fixture(scope="session")
def catalog(machine):
    with Catalog(machine.dir, env=machine.env) as catalog:
        yield catalog


@pytest.fixture(scope="session")
def shared_proxy(catalog):
    with contextlib.closing(S3Proxy(urlsplit(catalog.uri).port)) as proxy:  # which relays any HTTP
        proxy.uri = f"http://127.0.0.1:{proxy.port}"
        yield proxy


@pytest.fixture
def proxy(shared_proxy):
    """Another way to the catalog, at proxy.uri, on which a test can delay or drop a request."""
    yield shared_proxy
    shared_proxy.mend()


@pytest.fixture
def table(machine):
    """A new name in the lake, with no table yet."""
    return Table(machine, f"t{next(NUMBERS)}")


class Table:
    def __init__(self, machine, name):
        self.machine, self.name, self.path = machine, name, machine / name
        self.commit_request = f"^POST .*/tables/{name}$"

    def run(self, command, *args):
        return self.machine.run(command, self.path, *args)

    def json(self, command, *args):
        return self.machine.json(command, self.path, *args)

    def write(self, command, text, *flags):
        """Runs a write whose input has a line for each word of the text."""
        self.machine.write(command, text, *flags, table=self.name)

    def version(self):
        return self.json("info")["version"]

    def arrow(self, path="latest"):
        return our_rows(self.path / path, self.machine.env)

    def ours(self, path="latest"):
        return tuples(self.arrow(path))

    def changes(self, *columns, path=None):
        """Returns the type and the row of each change, by default those of the newest commit."""
        found = self.arrow(path or f"changes/{self.version()}")
        columns = columns or [name for name in found.column_names if not name.startswith("_")]
        return tuples(found.select(["_change_type", *columns]))


def tuples(rows):
    return sorted((tuple(row.values()) for row in rows.to_pylist()), key=repr)
