"""A purge leaves its value in no file that the catalog has generated, or that an engine has written."""

import re
from urllib.parse import quote

import pytest
from catalog import Catalog
from harness import run_plain, write_csv
from test_catalog_pyiceberg import connect, pairs, rows
from traces import SECRET, has_secret, holders

pytestmark = pytest.mark.filterwarnings("ignore:Parquet writer option")

CREATE = ["id,v 1,a", "--schema", "id uint32, v string", "--key", "id", "--partition-by", "v"]
PURGE = ["--where", f"v = '{SECRET}'", "--yes"]


def spread_secret(client):
    """Puts the value in converted copies, bounds and partitions of two branches, and in an open write."""
    table = client.load_table("main.t")
    schema = table.schema().as_arrow()
    table.append(rows((2, SECRET), (3, "c")).cast(schema))
    client.create_namespace("fork")
    assert pairs(client.load_table("fork.t")) == [(1, "a"), (2, SECRET), (3, "c")]
    table.transaction().append(rows((4, SECRET)).cast(schema))


def expect_purged(client):
    for branch in ("main", "fork"):
        assert pairs(client.load_table(f"{branch}.t")) == [(1, "a"), (3, "c")]


def kinds(paths):
    found = (re.search(r"_iceberg/(\w+)/.*\.(\w+)$", str(path)) for path in paths)
    return {" ".join(match.groups()) for match in found if match}


EVERYWHERE = {"derived parquet", "snapshots avro", "tables avro", "tables parquet"}


def test_in_a_folder(lake):
    write_csv("create", lake / "t", *CREATE)
    with Catalog(lake.dir) as catalog:
        client = connect(catalog)
        spread_secret(client)
        assert kinds(holders(lake.dir)) == EVERYWHERE
        run_plain("purge", lake / "t", *PURGE)
        assert holders(lake.dir) == []
        expect_purged(client)
        assert holders(lake.dir) == [] and list(lake.dir.rglob(f"*{SECRET}*")) == []
        assert SECRET not in catalog.log()


def test_in_a_bucket_that_keeps_versions(site):
    bucket = f"s3://{site.name.replace('_', '-')}"
    site.request("PUT", bucket)
    enabled = b"<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"
    site.request("PUT", f"{bucket}?versioning=", enabled)
    site.data = f"{bucket}/lake"
    machine = site.machine()

    def holding():
        listing = site.request("GET", f"{bucket}?versions=").decode()
        assert "<IsTruncated>false<" in listing
        versions = [
            [re.search(f"<{tag}>(.*?)</", version)[1] for tag in ("Key", "VersionId")]
            for version in re.findall("<Version>.*?</Version>", listing, re.DOTALL)
        ]
        named = [key for key in re.findall("<Key>(.*?)</", listing) if SECRET in key]  # delete markers too
        urls = {f"{bucket}/{quote(key)}?versionId={id}": key for key, id in versions}
        return named + [key for url, key in urls.items() if has_secret(site.request("GET", url))]

    machine.write("create", *CREATE)
    with Catalog(machine.dir, env=machine.env) as catalog:
        client = connect(catalog)
        spread_secret(client)
        assert kinds(holding()) == EVERYWHERE
        machine.run("purge", machine / "t", *PURGE)
        expect_purged(client)
        assert holding() == [] and holders(machine.dir) == []
