"""Tables that the deltalake package writes, attached and imported."""

import errno
import json
import os
import random
import shutil
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, Field, QueryBuilder, WriterProperties, write_deltalake
from foreign import assert_all_readers_count, assert_changes_lead, assert_diff_leads, bag, read, snapshot_of
from harness import BINARY, errno_of, query, rows_of, run, run_plain, write_csv

SCHEMA = pa.schema(
    [
        pa.field("id", pa.int64(), nullable=False),
        ("part", pa.string()),
        ("day", pa.date32()),
        ("n", pa.int32()),
        ("price", pa.decimal128(9, 2)),
        ("at", pa.timestamp("us", "UTC")),
        ("tags", pa.list_(pa.string())),
        ("place", pa.struct([("x", pa.float64()), ("ok", pa.bool_())])),
    ]
)


def random_rows(rng, ids):
    def pick(*values):
        return [rng.choice([None, *values]) for _ in ids]

    columns = [
        list(ids),
        pick("a b", "50%", "é/=", "007"),
        pick(date(1, 1, 1), date(2026, 3, 1)),
        pick(1, 2, 3),
        pick(Decimal("-0.50"), Decimal("1234567.89")),
        pick(datetime(2026, 3, 1, 1, 2, 3, 456789, UTC)),
        pick([], ["x", None]),
        pick({"x": 1.5, "ok": None}, {"x": None, "ok": True}),
    ]
    return pa.table(columns, schema=SCHEMA)


def rows_in(table):
    """Not to_pyarrow_table, which believes deltalake's false null counts of lists, and drops their values."""
    rows = pa.table(QueryBuilder().register("t", table).execute("SELECT * FROM t").read_all())
    columns = pa.schema(table.schema().to_arrow())
    return rows.select(columns.names).cast(columns)


def write_at_random(rng, path):
    table, rows = DeltaTable(path), random_rows(rng, rng.sample(range(40), 6))
    codec = WriterProperties(compression=rng.choice(["SNAPPY", "ZSTD", "GZIP", "LZ4_RAW", "UNCOMPRESSED"]))
    action = rng.choice("append append merge update delete replace compact column restore checkpoint".split())
    if action == "append":
        write_deltalake(path, rows, mode="append", schema_mode="merge", writer_properties=codec)
    elif action == "merge":
        merge = table.merge(rows, "s.id = t.id", "s", "t").when_matched_delete("s.n = 1")
        values = {name: f"s.{name}" for name in SCHEMA.names}
        merge.when_matched_update({"n": "s.n", "part": "s.part"}).when_not_matched_insert(values).execute()
    elif action == "update":
        table.update({"n": "n + 1"}, predicate=f"id % 4 = {rng.randrange(4)}")
    elif action == "delete":
        table.delete(rng.choice(["id % 5 = 0", "part = '007'", "n > 2"]))
    elif action == "replace":
        write_deltalake(path, rows, mode="overwrite", schema_mode="merge")
    elif action == "compact":
        table.optimize.compact()
    elif action == "column":
        table.alter.add_columns(Field(f"added{table.version()}", "long"))
    elif action == "restore" and table.version() > 0:
        table.restore(rng.randrange(table.version()))
    else:
        table.create_checkpoint()


@pytest.mark.parametrize("seed", range(int(os.environ.get("DELTA_SEEDS", 2))))
def test_random_writes_read_the_same_at_every_version(lake, seed):
    rng, path, has_feed = random.Random(seed), lake.work / "source", seed % 2 == 1
    write_deltalake(
        path,
        random_rows(rng, range(20)),
        partition_by=["part", "day"] if seed % 4 in (1, 2) else None,
        configuration={"delta.enableChangeDataFeed": str(has_feed).lower()},
    )
    run_plain("attach", lake / "t", path)
    mount, versions = lake.mount(binary=BINARY), []
    for _ in range(12):
        table = DeltaTable(path)
        assert int((mount / "t/version").read_text()) == table.version()
        assert bag(read(mount / "t/latest")) == bag(rows_in(table))
        write_at_random(rng, path)
    run_plain("import", lake / "copy", path, "--history")
    for version in range(DeltaTable(path).version() + 1):
        versions.append(rows_in(DeltaTable(path, version=version)))
        want, before = versions[-1], versions[-2] if version else SCHEMA.empty_table()
        for name in "t", "copy":
            got = read(mount / f"{name}/v{version}")
            assert (got.schema.names, got.schema.types) == (want.schema.names, want.schema.types)
            assert bag(got) == bag(want)
            if before.schema.names == want.schema.names:
                left, came = assert_changes_lead(mount / name, version, bag(before), bag(want))
                assert has_feed or not left & came
    for start in range(0, len(versions), 4):
        assert_diff_leads(mount / "t", start, len(versions) - 1)
        newer = read(mount / f"t/incremental/{start}..")
        assert bag(newer) <= bag(want)
        assert all(version > start for version in newer["_commit_version"].to_pylist())
        assert bag(want, SCHEMA.names) - bag(newer, SCHEMA.names) <= bag(versions[start], SCHEMA.names)
    assert_all_readers_count(mount / "t/latest", want.num_rows)
    run_plain("check", lake.dir)


def ids(folder):
    return sorted(read(folder)["id"].to_pylist())


def numbers(*values):
    return pa.table({"id": pa.array(values, pa.int64()), "v": [f"v{value}" for value in values]})


@pytest.fixture
def source(lake):
    """Attached as t: v0 has the ids 1 to 3, v1 adds 4, and v2 deletes 2."""
    path = lake.work / "source"
    write_deltalake(path, numbers(1, 2, 3))
    write_deltalake(path, numbers(4), mode="append")
    DeltaTable(path).delete("id = 2")
    assert run_plain("attach", lake / "t", path).stdout == f"t is attached to {path}, at v2 with 3 rows\n"
    return path


def commit_file(source, version):
    return source / f"_delta_log/{version:020}.json"


def sql(lake, text):
    return run_plain("sql", lake.dir, text, "--format", "csv").stdout.split()[1:]


def test_every_path_works_in_the_mount_export_and_sql(lake, source):
    untouched, table = snapshot_of(source), lake.mount() / "t"
    history = lake.history("t")
    assert [(c["operation"], c["inserted"], c["deleted"], c["rows"]) for c in history] == [
        ("delete", 0, 1, 3),
        ("append", 1, 0, 4),
        ("write", 3, 0, 3),
    ]
    assert json.loads((table / "commits/1.json").read_text()) == history[1]
    assert ids(table / f"at/{history[1]['time']}") == [1, 2, 3, 4]
    assert ids(table / "incremental/0..2") == [4]  # not 1 and 3, which the delete wrote again
    assert ids(table / "incremental/..2") == [1, 3, 4]
    assert ids(table / "changes/2..2") == []
    for missing in "v3", "at/2001-01-01", "commits/3.json", "changes/2..1", "tags/x", "latest/x.parquet":
        assert errno_of(os.stat, table / missing) == errno.ENOENT

    for path in "latest", "changes/0..":
        copy = lake.work / path.replace("/", "-")
        run_plain("export", lake / f"t/{path}", copy)
        assert {f.name: pq.read_table(f) for f in copy.iterdir()} == {
            f.name: pq.read_table(f) for f in (table / path).iterdir()
        }
    assert sql(lake, "SELECT id FROM t WHERE id > 1 ORDER BY id") == ["3", "4"]
    assert sql(lake, "SELECT count(*) FROM t VERSION AS OF 1") == ["4"]
    assert sql(lake, "SELECT id, _change_type FROM changes('t', 1, 2)") == ["2,delete"]
    assert snapshot_of(source) == untouched


def test_a_listing_outlasts_a_commit_and_plain_files_are_served_as_they_are(lake, source):
    latest = lake.mount() / "t/latest"
    listed = sorted(os.listdir(latest))
    write_deltalake(source, numbers(9), mode="overwrite")
    assert ids(latest) == [9]
    assert sorted(pa.concat_tables(pq.read_table(latest / name) for name in listed)["id"].to_pylist()) == [
        1,
        3,
        4,
    ]
    (stored,), (shown,) = DeltaTable(source).file_uris(), latest.iterdir()
    assert shown.read_bytes() == open(stored, "rb").read()

    write_deltalake(source, numbers(2**60 + 1, None), mode="append")
    assert pd.read_parquet(latest)["id"].max() == 2**60 + 1


def test_writes_are_refused_and_drop_spares_the_source(lake, source):
    untouched, rows = snapshot_of(source), lake.file(numbers(7))
    for command, *args in [
        ("append", rows),
        ("delete", "--where", "true"),
        ("alter", "--add", "c int"),
        ("restore", 0),
        ("compact",),
        ("tag", "x"),
        ("purge", "--where", "true", "--yes"),
    ]:
        assert "is read-only" in run_plain(command, lake / "t", *args, status=1).stderr
    assert errno_of(shutil.copy, rows, lake.mount(binary=BINARY) / "t/write/append") == errno.EROFS
    for command in ("backup", lake.dir, source / "copy"), ("export", lake / "t", source / "copy.csv"):
        assert "never written to" in run_plain(*command, status=1).stderr
    run_plain("backup", lake.dir, lake.work / "backup")
    assert "v4" in run_plain("show", lake.work / "backup/t").stdout
    run_plain("drop", lake / "t")
    assert run_plain("undrop", lake / "t").stdout == "t is back, at v2\n"
    run_plain("drop", lake / "t")
    run_plain("vacuum", lake.dir, "--retain", "0")
    assert snapshot_of(source) == untouched
    assert "inside the source" in run_plain("attach", source / "lake/t", source, status=1).stderr
    assert "not a Delta, Hudi or Iceberg" in run_plain("attach", lake / "u", lake.work, status=1).stderr


def test_a_vacuumed_version_is_gone_and_a_missing_file_is_an_error(lake, source):
    mount, before = lake.mount(), set(source.glob("*.parquet"))
    assert ids(mount / "t/v0") == [1, 2, 3]
    DeltaTable(source).vacuum(0, dry_run=False, enforce_retention_duration=False)
    (vacuumed,) = before - set(source.glob("*.parquet"))
    for path in "v0", "changes/0..2", "incremental/..2":
        assert errno_of(os.listdir, mount / f"t/{path}") == errno.ENOENT
        error = run_plain("show", lake / f"t/{path}", status=1).stderr
        assert "of t is gone" in error and vacuumed.name in error
    assert [c.get("uncounted") for c in lake.history("t") if c["version"] in (1, 2)] == [True, None]
    assert "history starts there" in run_plain("import", lake / "copy", source, "--history").stderr
    assert [c["version"] for c in lake.history("copy")][-1] == 2
    assert ids(mount / "copy/v2") == [1, 3, 4]

    lost = next(source.glob("*.parquet"))
    lost.unlink()
    with pytest.raises(Exception, match="Input/output error"):
        query(f"FROM '{mount.point}/t/latest/*.parquet'")
    assert lost.name in mount.log.read_text()
    for command in ("show", lake / "t"), ("import", lake / "u", source):
        assert lost.name in run_plain(*command, status=1).stderr
    assert lost.name in run_plain("check", lake.dir, status=1).stdout
    assert len(list((lake / "_data").iterdir())) == 1


def add_line(path, action):
    path.write_text(path.read_text().rstrip("\n") + "\n" + json.dumps(action) + "\n")


PROTOCOL = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": ["catalogManaged"]}


@pytest.mark.parametrize(
    ("damage", "phrase"),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:-9]), "01.json cannot be read: it is corrupt"),
        (lambda file: file.write_bytes(b""), "01.json cannot be read: it is corrupt"),
        (lambda file: file.unlink(), "01.json"),
        (lambda file: add_line(file, {"protocol": PROTOCOL}), "catalogManaged"),
    ],
)
def test_a_log_that_cannot_be_read_is_named(lake, source, damage, phrase):
    damage(commit_file(source, 1))
    assert phrase in run_plain("attach", lake / "u", source, status=1).stderr
    assert phrase in run_plain("show", lake / "t", status=1).stderr
    assert phrase in run_plain("tables", lake.dir).stderr
    mount = lake.mount(binary=BINARY)
    assert errno_of(os.listdir, mount / "t/latest") == errno.EIO
    assert phrase in mount.log.read_text()


def test_an_import_is_writable_and_whole_or_absent(lake, source):
    assert "(dry run)" in run("import", lake / "u", source, "--history", "--dry-run").stdout
    for _ in range(2):
        run("import", lake / "u", source, "--history", "--key", "id", "--txn-id", "once")
    assert [c["time"] for c in lake.history("u")] == [c["time"] for c in lake.history("t")]
    write_csv("upsert", lake / "u", "id,v 1,new 5,five")
    assert sql(lake, "SELECT v FROM u ORDER BY id") == ["new", "v3", "v4", "five"]

    write_deltalake(source, numbers(3), mode="append")
    before = set((lake / "_data").rglob("*"))
    for flags in [], ["--history"]:
        error = run_plain("import", lake / "w", source, "--key", "id", *flags, status=1).stderr
        assert "more than one row with the key" in error
    assert set((lake / "_data").rglob("*")) == before
    assert [t["name"] for t in json.loads(run_plain("tables", lake.dir, "--json").stdout)] == ["t", "u"]


def test_an_import_names_the_rules_that_it_leaves_behind(lake):
    twice = pa.field("twice", pa.int64(), metadata={"delta.generationExpression": "id * 2"})
    table = pa.table({"id": [1], "twice": [2]}, pa.schema([("id", pa.int64()), twice]))
    write_deltalake(lake.work / "source", table)
    DeltaTable(lake.work / "source").alter.add_constraint({"small": "id < 9"})
    notice = run_plain("import", lake / "t", lake.work / "source").stderr
    assert 'the generating expression of column "twice" and the constraint "small"' in notice


def test_a_history_goes_through_a_schema_that_is_replaced(lake, source):
    other = pa.table({"v": [[1], None], "id": ["a", "b"]})
    write_deltalake(source, other, mode="overwrite", schema_mode="overwrite")
    run_plain("import", lake / "copy", source, "--history")
    mount = lake.mount(binary=BINARY)
    for name in "t", "copy":
        assert ids(mount / f"{name}/v2") == [1, 3, 4]
        assert bag(read(mount / f"{name}/v3")) == bag(read(mount / f"{name}/incremental/0..3")) == bag(other)


def test_partitions_of_every_type_and_filters_on_them(lake):
    path = lake.work / "source"
    rows = pa.table(
        {
            "id": [1, 2, 3],
            "flag": [True, False, None],
            "ratio": [float("nan"), -1.5, None],
            "blob": [b"\x00\xff", b"ab", None],
            "wall": pa.array([datetime(2026, 3, 1, 0, 0, 0, 5), None, datetime(1969, 1, 1)]),
            "n": [2**60 + 1, None, 0],
        }
    )
    write_deltalake(path, rows, partition_by=rows.column_names[1:])
    run_plain("attach", lake / "t", path)
    latest = lake.mount(binary=BINARY) / "t/latest"
    assert bag(read(latest)) == bag(rows)
    assert Counter(len(list(latest.glob(f"*.flag={v}.*"))) for v in ("true", "false")) == {1: 2}
    for where in "flag", "ratio > 0", "n > 5", "blob IS NOT NULL AND wall IS NOT NULL":
        assert sql(lake, f"SELECT id FROM t WHERE {where}") == ["1"]
        assert query(f"SELECT id FROM '{latest}/*.parquet' WHERE {where}")["id"].to_pylist() == [1]


class Log:
    """Writes by hand what deltalake cannot. Columns map a name to the one in files, or to None."""

    def __init__(self, path):
        self.path, self.version = path, 0
        (path / "_delta_log").mkdir(parents=True)

    def commit(self, columns=None, rows=None, removes=(), changes=True):
        actions = [{"remove": {"path": f"{version}.parquet", "dataChange": changes}} for version in removes]
        if columns:
            mode = "name" if any(columns.values()) else "none"
            fields = [
                {"name": name, "type": "string", "metadata": {"delta.columnMapping.physicalName": alias}}
                for name, alias in columns.items()
            ]
            text = json.dumps({"type": "struct", "fields": fields})
            actions += [
                {"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}},
                {"metaData": {"schemaString": text, "configuration": {"delta.columnMapping.mode": mode}}},
            ]
        if rows:
            pq.write_table(pa.table(rows), self.path / f"{self.version}.parquet")
            actions.append({"add": {"path": f"{self.version}.parquet", "dataChange": changes}})
        commit_file(self.path, self.version).write_text("\n".join(map(json.dumps, actions)))
        self.version += 1


def test_values_follow_their_columns_through_new_names_in_files_and_an_undone_drop(lake):
    log, mapped = Log(lake.work / "source"), {"a": "b", "b": "x"}
    log.commit(mapped, {"b": ["a1", "a2"], "x": ["b1", "b2"]})
    log.commit({"a": "b"})
    log.commit(mapped)
    log.commit({"a": None, "b": None}, {"a": ["a1", "a2"], "b": ["b1", "b2"]}, removes=[0], changes=False)
    log.commit({"a": "p", "b": "q"}, {"p": ["a1", "a3"], "q": ["b1", "b3"]}, removes=[3])
    run_plain("attach", lake / "t", log.path)
    run_plain("import", lake / "copy", log.path, "--history")
    mount = lake.mount(binary=BINARY)
    for table in mount / "t", mount / "copy":
        for version in 0, 2, 3:
            assert rows_of(table / f"v{version}", ["a", "b"]) == [("a1", "b1"), ("a2", "b2")]
        assert rows_of(table / "incremental/..4", ["a", "b"]) == [("a1", "b1"), ("a3", "b3")]
        changes = rows_of(table / "changes/2..4", ["a", "b", "_change_type"])
        assert changes == [("a2", "b2", "delete"), ("a3", "b3", "insert")]
    error = run_plain("import", lake / "keyed", log.path, "--history", "--key", "b", status=1).stderr
    assert "v1 of the source cannot be imported: it drops a key" in error


def test_change_data_that_the_files_do_not_bear_out(lake):
    path = lake.work / "source"
    write_deltalake(path, numbers(1, 2), configuration={"delta.enableChangeDataFeed": "true"})
    DeltaTable(path).update({"v": "'new'"}, predicate="id = 1")
    (recorded,) = (path / "_change_data").iterdir()
    claims = pa.table(
        {"id": [1, 1], "v": ["v1", "false"], "_change_type": ["update_preimage", "update_postimage"]}
    )
    pq.write_table(claims, recorded)
    assert "do not lead to the rows" in run_plain("import", lake / "t", path, "--history", status=1).stderr
    pq.write_table(claims.slice(0, 1), recorded)
    run_plain("attach", lake / "t", path)
    assert sql(lake, "SELECT v FROM changes('t', 0, 1) ORDER BY v") == ["new", "v1"]
