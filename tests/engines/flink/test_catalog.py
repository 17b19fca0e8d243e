"""Flink SQL reads and writes through the catalog of a lake on PostgreSQL and S3."""

import contextlib

import pyarrow as pa
import pytest
from harness import wait_until
from proxies import DROP_REPLY, DROP_REQUEST

from engines.flink.process import Failed, Flink, typed
from engines.sample import CONVERSIONS, FILTERS, LATEST, TAG, Sample, assert_same_rows


def start(catalog, folder, uri=None):
    printed = catalog.settings("Flink").replace(catalog.uri, uri or catalog.uri)
    return contextlib.closing(Flink(folder, [printed, "USE CATALOG lake"]))


@pytest.fixture(scope="module")
def flink(catalog, tmp_path_factory):
    with start(catalog, tmp_path_factory.mktemp("flink")) as flink:
        yield flink


@pytest.fixture(scope="module")
def sample(machine):
    return Sample(machine.dir, env=machine.env)


def check(flink, sample, select, version=LATEST):
    """Flink reads every version in the newest columns, and its times have only milliseconds."""
    schema = sample.rows().schema
    ours = sample.rows(version).to_pylist()
    for row in ours:
        row.setdefault("renamed", row.get("old_name"))
        for name in "c_time_us", "c_time_ns":
            row[name] = row[name] and row[name].replace(microsecond=row[name].microsecond // 1000 * 1000)
    assert_same_rows([typed(row, schema) for row in flink.sql(select)], pa.Table.from_pylist(ours, schema))


def test_every_type(flink, sample):
    check(flink, sample, "SELECT * FROM sample")


@pytest.mark.parametrize(("tag", "version"), [(TAG, 0), ("v2", 2), ("v5", 5)])
def test_time_travel(flink, sample, tag, version):
    check(flink, sample, f"SELECT * FROM sample /*+ OPTIONS('tag' = '{tag}') */", version)


@pytest.mark.parametrize("where", FILTERS)
def test_filters(flink, sample, where):
    where = where.replace("50.25", "50.25e0")  # the connector cannot compare a double with a decimal
    assert sorted(row["id"] for row in flink.sql(f"SELECT id FROM sample WHERE {where}")) == sample.ids(where)


@pytest.mark.parametrize(("old", "value", "new"), CONVERSIONS)
def test_an_old_value_is_read_in_the_new_type(flink, table, old, value, new):
    table.write("create", f"id,c 1,{value}", "--schema", f"c {old}")
    table.run("alter", "--type", f"c={new}")
    found = flink.sql(f"SELECT * FROM {table.name} /*+ OPTIONS('tag' = 'v0') */")
    assert_same_rows([typed(row, table.arrow().schema) for row in found], table.arrow())


def test_batch_writes(flink, table):
    flink.sql(f"CREATE TABLE {table.name} (id BIGINT, region STRING) PARTITIONED BY (region)")
    flink.sql(f"INSERT INTO {table.name} VALUES (1, 'eu'), (2, 'eu'), (3, 'us')")
    flink.sql(f"INSERT OVERWRITE {table.name} VALUES (2, 'eu'), (4, 'eu')")
    assert table.ours() == [(2, "eu"), (3, "us"), (4, "eu")]


def test_a_primary_key_is_the_key(flink, table):
    flink.sql(f"CREATE TABLE {table.name} (id BIGINT, name STRING, PRIMARY KEY (id) NOT ENFORCED)")
    flink.sql(f"INSERT INTO {table.name} VALUES (1, 'a'), (2, 'b')")
    with pytest.raises(Failed, match="key"):
        flink.sql(f"INSERT INTO {table.name} VALUES (2, 'again')")
    flink.sql(f"INSERT INTO {table.name} /*+ OPTIONS('upsert-enabled' = 'true') */ VALUES (2, 'B'), (3, 'c')")
    assert table.changes() == [("insert", 3, "c"), ("update_postimage", 2, "B"), ("update_preimage", 2, "b")]


class Stream:
    """A job that reads each CSV file of a folder, and that starts again from its last checkpoint."""

    def __init__(self, catalog, uri, folder, insert):
        self.catalog, self.uri, self.folder, self.insert = catalog, uri, folder, insert
        (folder / "in").mkdir()

    def feed(self, ids):
        (self.folder / "next").write_text("".join(f"{id}\n" for id in ids))
        (self.folder / "next").rename(self.folder / f"in/{ids[0]}.csv")

    @contextlib.contextmanager
    def running(self):
        """Kills the process at the end."""
        settings = {
            "execution.runtime-mode": "streaming",
            "execution.checkpointing.interval": "500 ms",
            "execution.checkpointing.dir": (self.folder / "checkpoints").as_uri(),
        }
        if checkpoints := list(self.folder.glob("checkpoints/*/chk-*/_metadata")):
            last = max(checkpoints, key=lambda path: int(path.parent.name.removeprefix("chk-")))
            settings["execution.state-recovery.path"] = last.parent.as_uri()
        source = f"""
            CREATE TEMPORARY TABLE feed (id BIGINT) WITH ('connector' = 'filesystem', 'format' = 'csv',
                'path' = '{(self.folder / "in").as_uri()}', 'source.monitor-interval' = '100 ms')
        """
        with start(self.catalog, self.folder, self.uri) as flink:
            flink.sql(source, self.insert, settings=settings, background=True)
            yield flink


def crash_at_commit(stream, flink, proxy, table, ids, fault):
    """Feeds some rows, and kills Flink as it sends their commit. The fault decides if the commit arrives."""
    met = proxy.once(table.commit_request, lambda: flink.close() or fault)
    stream.feed(ids)
    wait_until(met.is_set, "Flink commits")


def test_a_stream_commits_each_row_once_across_restarts(catalog, proxy, table, work):
    table.run("create", "--schema", "id int64")
    stream = Stream(catalog, proxy.uri, work, f"INSERT INTO {table.name} SELECT id FROM feed")

    def wait_for(count):
        wait_until(lambda: table.json("info")["rows"] >= count, f"there are {count} rows")

    with start(catalog, work, catalog.uri) as flink:  # or a crash could meet a commit that has no rows
        flink.sql(f"ALTER TABLE {table.name} SET ('flink.max-continuous-empty-commits' = '1000000')")
    with stream.running() as flink:
        stream.feed(range(100))
        wait_for(100)
        crash_at_commit(stream, flink, proxy, table, range(100, 200), DROP_REQUEST)
    assert len(table.ours()) == 100
    with stream.running() as flink:
        wait_for(200)
        crash_at_commit(stream, flink, proxy, table, range(200, 300), DROP_REPLY)
    wait_for(300)

    # Flink finds in the snapshots that its last checkpoint was committed, whatever has happened since.
    table.write("append", "id 300")
    table.run("compact")
    table.run("vacuum", "--retain", "0")
    with stream.running():
        stream.feed(range(301, 400))
        wait_for(400)
    assert sorted(table.ours()) == [(id,) for id in range(400)]


def test_a_stream_of_updates(catalog, table, work):
    table.run("create", "--schema", "bucket int64 not null, n int64", "--key", "bucket")
    counts = "SELECT id % 3, count(*) FROM feed WHERE id IS NOT NULL GROUP BY id % 3"
    stream = Stream(
        catalog,
        catalog.uri,
        work,
        f"INSERT INTO {table.name} /*+ OPTIONS('upsert-enabled' = 'true') */ {counts}",
    )
    for ids, n in (range(30), 10), (range(30, 90), 30):
        with stream.running():
            stream.feed(ids)
            wait_until(lambda n=n: table.ours() == [(0, n), (1, n), (2, n)], f"each count is {n}")
    assert {kind for kind, *_ in table.changes(path="changes/0..")} == {
        "insert",
        "update_preimage",
        "update_postimage",
    }
