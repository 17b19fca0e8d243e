"""pyiceberg reads and writes through the catalog, with the settings that serve prints."""

import json
import os
from unittest import mock

import pyarrow as pa
import pytest
from catalog import Catalog
from engines.sample import FILTERS, LATEST, TAG, Sample
from harness import RACE_BINARY, run_plain, write_csv
from pyiceberg import exceptions
from pyiceberg.types import StringType

pytestmark = pytest.mark.filterwarnings("ignore:Merge on read is not yet", "ignore:Parquet writer option")

# pyiceberg reads and writes a null list or map of structs as an empty one, in any catalog.
LOSE_NULLS = ["c_map", "c_timed"]


def connect(catalog, token=None):
    names = {}
    with mock.patch.dict(os.environ, LAKEFS_MOUNT_TOKEN=token or catalog.token):
        exec(catalog.settings("pyiceberg"), names)
    return names["lake"]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return Sample(tmp_path_factory.mktemp("catalog") / "lake")


@pytest.fixture(scope="module")
def catalog(sample):
    with Catalog(sample.lake, binary=RACE_BINARY) as catalog:
        yield catalog


@pytest.fixture(scope="module")
def client(catalog):
    return connect(catalog)


def rows(*pairs):
    return pa.table({"id": [id for id, _ in pairs], "v": [v for _, v in pairs]})


def pairs(table):
    return sorted((row["id"], row["v"]) for row in table.scan().to_arrow().to_pylist())


def ours(path, *columns, env=None):
    found = json.loads(run_plain("show", path, "--json", "--limit", 100, env=env).stdout)
    return sorted(tuple(row[name] for name in columns or ("id", "v")) for row in found)


def test_it_reads_every_type_with_time_travel(sample, client):
    table = client.load_table("main.sample")
    latest = table.scan().to_arrow()
    sample.check(latest, without=LOSE_NULLS)
    not_null = [id % 4 != 2 for id in latest["id"].to_pylist()]
    sample.check(latest.filter(not_null), where="id % 4 != 2")
    v2 = table.snapshot_by_name("v2")
    sample.check(table.scan(snapshot_id=v2.snapshot_id).to_arrow(), version=2, without=LOSE_NULLS)
    assert table.snapshot_by_name(TAG) == table.snapshot_by_name("v0")
    milliseconds = int(sample.time_of(2).timestamp() * 1000) + 1
    assert table.snapshot_as_of_timestamp(milliseconds) == v2


def test_filters_find_our_rows_and_skip_files(sample, client):
    table = client.load_table("main.sample")
    for where in FILTERS:
        found = table.scan(where, selected_fields=("id",)).to_arrow()
        assert sorted(found["id"].to_pylist()) == sample.ids(where), where

    def partitions(where):
        return [task.file.partition[0] for task in table.scan(where).plan_files()]

    assert set(partitions("region = 'eu'")) == {"eu"}
    assert partitions("id = 72") == ["new"]


def test_each_write_is_a_version_with_right_changes(sample, client):
    path = sample.lake / "keyed"
    table = client.create_table("main.keyed", rows((0, "")).schema, properties={"key": "id"})

    def write(method, *args, **options):
        """Returns the changes of the one version that a write makes."""
        before = len(table.snapshots())
        getattr(table, method)(*args, **options)
        assert pairs(table) == ours(path)
        assert len(table.snapshots()) == before + 1
        return ours(path / f"changes/{table.metadata.last_sequence_number - 1}", "id", "v", "_change_type")

    def typed(*pairs):
        return rows(*pairs).cast(table.schema().as_arrow())

    assert write("append", typed((1, "a"), (2, "b"), (3, "c"))) == [
        (1, "a", "insert"),
        (2, "b", "insert"),
        (3, "c", "insert"),
    ]
    assert write("delete", "id = 2") == [(2, "b", "delete")]
    assert write("upsert", typed((3, "C"), (4, "d")), join_cols=["id"]) == [
        (3, "C", "update_postimage"),
        (3, "c", "update_preimage"),
        (4, "d", "insert"),
    ]
    with pytest.raises(exceptions.BadRequestError, match="key"):
        table.append(typed((4, "again")))
    write("overwrite", typed((9, "z")))
    assert pairs(table) == [(9, "z")]
    run_plain("check", sample.lake)


def test_every_type_makes_a_round_trip(sample, client):
    client.create_namespace("copies")
    table = client.load_table("copies.sample")
    copy = sample.rows().cast(table.schema().as_arrow())
    table.overwrite(copy)
    sample.check(table.scan().to_arrow(), without=LOSE_NULLS)
    assert len(table.snapshots()) == LATEST + 2
    assert len(client.load_table("main.sample").snapshots()) == LATEST + 1
    select = f"SELECT * EXCLUDE ({', '.join(LOSE_NULLS)}) FROM sample ORDER BY id"
    assert sample.run("sql", f"{sample.lake}@copies", select) == sample.run("sql", sample.lake, select)


def test_a_stale_commit_conflicts_and_its_retry_keeps_the_other(sample, client, caplog):
    path = sample.lake / "stale"
    write_csv("create", path, "id,v 1,a", "--schema", "id int64, v string")
    table = client.load_table("main.stale")
    write_csv("append", path, "id,v 2,b")
    table.append(rows((3, "c")))
    assert "Commit failed due to a concurrent update" in caplog.text
    assert pairs(table) == ours(path) == [(1, "a"), (2, "b"), (3, "c")]


def test_a_schema_change_and_a_tag_are_ours(sample, client):
    with client.create_table_transaction("main.staged", rows((0, "")).schema) as transaction:
        transaction.append(rows((1, "a")))
        assert not client.table_exists("main.staged")
    table = client.load_table("main.staged")
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "before").commit()
    table.update_schema().rename_column("v", "w").commit()
    table.update_schema().add_column("v", StringType()).commit()
    table.append(pa.table({"id": [2], "w": ["b"], "v": ["new"]}))
    assert ours(sample.lake / "staged", "id", "w", "v") == [(1, "a", None), (2, "b", "new")]
    assert ours(sample.lake / "staged/tags/before") == [(1, "a")]


def test_a_transaction_with_odd_partitions_is_one_version_and_leaves_no_file(sample, client):
    with client.create_table_transaction("main.parts", rows((0, "")).schema) as transaction:
        transaction.update_spec().add_identity("v").commit()
        transaction.append(rows((1, "a/b"), (2, ".."), (3, None), (4, "é %20+")))
    table = client.load_table("main.parts")
    with table.transaction() as transaction:
        transaction.append(rows((5, "..")))
        transaction.dynamic_partition_overwrite(rows((6, "..")))
        transaction.delete("id = 3")
    assert pairs(table) == ours(sample.lake / "parts") == [(1, "a/b"), (4, "é %20+"), (6, "..")]
    changes = ours(sample.lake / "parts/changes/1", "id", "_change_type")
    assert changes == [(2, "delete"), (3, "delete"), (6, "insert")]
    assert [names for _, _, names in os.walk(table.location().removeprefix("file://")) if names] == []


def test_vacuum_spares_a_loaded_table(lake):
    path = lake / "t"
    write_csv("create", path, "id,v 1,a", "--schema", "id uint32, v string", "--key", "id")
    with Catalog(lake.dir) as catalog:
        table = connect(catalog).load_table("main.t")
        write_csv("overwrite", path, "id,v 3,c")
        run_plain("vacuum", lake.dir, "--retain=0")
        assert pairs(table) == [(1, "a")]


def test_the_read_only_token_only_reads(catalog):
    client = connect(catalog, catalog.read_token)
    assert ("main", "sample") in client.list_tables("main")
    with pytest.raises(exceptions.ForbiddenError):
        client.load_table("main.sample").transaction().set_properties(a="b").commit_transaction()
    with pytest.raises(exceptions.UnauthorizedError):
        connect(catalog, "wrong")


def test_it_reads_and_writes_on_servers(site):
    machine = site.machine()
    machine.create({1: "a", 2: "b"})
    machine.write("delete", "id 2", "--keys")
    with Catalog(machine.dir, env=machine.env) as catalog:
        client = connect(catalog)
        assert client.properties["s3.endpoint"] == machine.env["AWS_ENDPOINT_URL"]
        assert machine.env["AWS_SECRET_ACCESS_KEY"] not in str(client.properties) + str(catalog.printed)
        table = client.load_table("main.t")
        table.append(rows((3, "c")).cast(table.schema().as_arrow()))
        assert pairs(table) == machine.rows() == [(1, "a"), (3, "c")]
