"""Iceberg tables that pyiceberg writes, attached and imported."""

import json
import os
import random
import secrets
import shutil
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from foreign import (
    assert_all_readers_count,
    assert_diff_leads,
    assert_versions,
    bag,
    commits_of,
    read,
    snapshot_of,
)
from harness import BINARY, run_plain
from iceberg_tables import create
from pyiceberg.types import DoubleType, LongType, StringType
from shared import need_servers

pytestmark = pytest.mark.filterwarnings("ignore:Delete operation did not match")

VALUES = {
    "part": (pa.string(), "a b", "50%", "é/=", ""),
    "day": (pa.date32(), date(1, 1, 1), date(2026, 3, 1)),
    "n": (pa.int32(), 1, 2, -3),
    "f": (pa.float32(), 1.5, float("nan")),
    "price": (pa.decimal128(9, 2), Decimal("-0.50"), Decimal("1234567.89")),
    "wide": (pa.decimal128(38, 1), Decimal(-(10**27))),
    "at": (pa.timestamp("us", "UTC"), datetime(2026, 3, 1, 1, 2, 3, 456789, UTC)),
    "local": (pa.timestamp("us"), datetime(1969, 3, 1)),
    "clock": (pa.time64("us"), time(23, 59, 59, 999999)),
    "bytes": (pa.binary(), b"", b"\xff"),
    "fixed": (pa.binary(2), b"\x00\xff"),
    "uuid": (pa.uuid(), uuid.UUID(int=2**127).bytes),
    "tags": (pa.list_(pa.string()), [], ["x", None]),
    "counts": (pa.map_(pa.string(), pa.int64()), [("k", 1)]),
    "place": (pa.struct([("x", pa.float64()), ("ok", pa.bool_())]), {"x": 1.5, "ok": None}),
}
SCHEMA = pa.schema(
    [pa.field("id", pa.int64(), nullable=False), *((name, v[0]) for name, v in VALUES.items())]
)


def random_rows(rng, ids):
    columns = ([rng.choice([None, *values]) for _ in ids] for _, *values in VALUES.values())
    return pa.table([list(ids), *columns], schema=SCHEMA)


def write_at_random(rng, table, step):
    rows, schema = random_rows(rng, range(step * 10, step * 10 + 4)), table.schema()
    action = rng.choice("append append delete overwrite column drop widen partition rollback".split())
    if action == "append":
        table.append(rows.select([name for name in rows.column_names if name in schema.column_names]))
    elif action == "delete":
        table.delete(rng.choice(["id < 13", "part = '50%'", "n > 1"]))
    elif action == "overwrite":
        table.overwrite(rows.select(["id", "part", "day", "n", "price"]), "part = 'a b'")
    elif action == "column":
        table.update_schema().add_column(f"added{step}", LongType()).commit()
    elif action == "drop":
        table.update_schema().delete_column(schema.fields[-1].name).commit()
    elif action == "widen":
        table.update_schema().update_column("n", LongType()).update_column("f", DoubleType()).commit()
    elif action == "partition" and not any(field.name == "n" for field in table.spec().fields):
        table.update_spec().add_identity("n").commit()
    elif action == "rollback":
        table.manage_snapshots().set_current_snapshot(rng.choice(table.snapshots()).snapshot_id).commit()


@pytest.mark.parametrize("seed", range(int(os.environ.get("ICEBERG_SEEDS", 2))))
def test_random_writes_read_the_same_at_every_version(lake, seed):
    rng, path = random.Random(seed), lake.work / "source"
    table = create(f"file://{path}", SCHEMA, properties={"format-version": str(2 - seed % 2)})
    if seed % 4 in (1, 2):
        table.update_spec().add_identity("part").add_identity("price").commit()
    run_plain("attach", lake / "t", path)
    mount, versions = lake.mount(binary=BINARY), [table.scan().to_arrow()]
    table.append(random_rows(rng, range(6)))
    for step in range(1, 8):
        newest = int((mount / "t/version").read_text())
        for commit in commits_of(mount / "t")[len(versions) : newest]:  # an overwrite makes two snapshots
            versions.append(table.scan(snapshot_id=int(commit["instant"])).to_arrow())
        versions[newest:] = [table.scan().to_arrow()]
        assert bag(read(mount / "t/latest")) == bag(versions[-1])
        if step < 7:
            write_at_random(rng, table, step)
    assert f"{os.path.basename(table.metadata_location)} is read as" in mount.log.read_text()
    before = snapshot_of(path)
    assert_versions(mount / "t", versions)
    assert_diff_leads(mount / "t", 1, len(versions) - 1)
    assert_all_readers_count(mount / "t/latest", versions[-1].num_rows)

    # An import sees the history at once, so only the last change of schema is a version of its own.
    run_plain("import", lake / "copy", path, "--history")
    assert bag(read(mount / "copy/latest")) == bag(versions[-1])
    for commit in commits_of(mount / "copy"):
        if commit["operation"] not in ("alter", "rollback"):
            want = table.scan(snapshot_id=int(commit["instant"])).to_arrow()
            assert bag(read(mount / f"copy/v{commit['version']}")) == bag(want)
    run_plain("check", lake.dir)
    assert snapshot_of(path) == before


def numbers(*ids, v="v"):
    fields = [pa.field("id", pa.int64(), nullable=False), ("v", pa.string()), ("extra", pa.string())]
    return pa.table([list(ids), [f"{v}{n}" for n in ids], ["x"] * len(ids)], schema=pa.schema(fields))


def sql(lake, statement):
    return run_plain("sql", lake.dir, statement, "--format", "csv").stdout.splitlines()[1:]


def test_identifier_fields_make_updates_and_numbers_outlast_expiry(lake):
    table = create(lake.work / "source", numbers().schema)
    with table.update_schema() as update:
        update.set_identifier_fields("id")
    table.append(numbers(1, 2, 3))
    table.update_schema().rename_column("v", "name").delete_column("extra").commit()
    table.delete("id = 2")  # which copies the other rows, without the dropped column
    table.append(numbers(4).drop("extra").rename_columns(["id", "name"]))
    attached = run_plain("attach", lake / "t", lake.work / "source")
    assert "at v2 with 3 rows" in attached.stdout
    assert attached.stderr.count("only its catalog knows") == 1
    assert "only its catalog knows" in run_plain("sql", lake.dir, "FROM t").stderr
    history = lake.history("t")[::-1]
    assert [(c["operation"], c["inserted"], c["deleted"], int(c["instant"])) for c in history] == [
        (*counts, snapshot.snapshot_id)
        for counts, snapshot in zip(
            [("append", 3, 0), ("overwrite", 0, 1), ("append", 1, 0)], table.snapshots(), strict=True
        )
    ]
    assert sql(lake, f"SELECT max(v) FROM t TIMESTAMP AS OF '{history[0]['time']}'") == ["v3"]
    assert sql(lake, "SELECT name FROM t WHERE id >= 3 ORDER BY id") == ["v3", "v4"]

    first, second, _ = (snapshot.snapshot_id for snapshot in table.snapshots())
    table.maintenance.expire_snapshots().by_id(first).commit()
    table.manage_snapshots().set_current_snapshot(second).commit()
    assert [(c["version"], c["operation"], c["rows"]) for c in lake.history("t")] == [
        (3, "rollback", 2),
        (2, "append", 3),
        (1, "overwrite", 2),
    ]
    assert "v0 of t is gone from its source" in run_plain("show", lake / "t/v0", status=1).stderr
    run_plain("import", lake / "copy", lake.work / "source")
    assert json.loads(run_plain("info", lake / "copy", "--json").stdout)["key"] == ["id"]


def test_a_moved_table_a_metadata_file_and_two_tables_in_one_folder(lake):
    table = create(f"file://{lake.work}/a b%20", numbers().schema)
    table.append(numbers(1))
    name = os.path.basename(table.metadata_location)
    table.append(numbers(2))
    moved = shutil.move(lake.work / "a b%20", lake.work / "moved")
    run_plain("attach", lake / "t", moved)
    assert run_plain("attach", lake / "pinned", name, cwd=moved / "metadata").stderr == ""
    assert sql(lake, "SELECT (SELECT sum(id) FROM t), (SELECT sum(id) FROM pinned)") == ["3,1"]
    assert "table of Iceberg" in run_plain("create", lake / "plain", moved, status=1).stderr

    create(moved, numbers().schema)
    assert "belong to different tables" in run_plain("show", lake / "t", status=1).stderr
    assert sql(lake, "SELECT id FROM pinned") == ["1"]


def test_added_files_are_read_by_the_name_mapping(lake):
    rows = random_rows(random.Random(0), range(8)).drop("uuid")
    table = create(lake.work / "source", rows.schema)
    table.add_files([str(lake.file(rows))], check_duplicate_files=False)
    with table.update_schema() as update:
        update.rename_column("part", "renamed").rename_column("place.x", "y").add_column(
            "added", StringType()
        )
    run_plain("import", lake / "t", lake.work / "source")
    run_plain("export", lake / "t", lake.work / "out")
    assert bag(pq.read_table(lake.work / "out")) == bag(table.scan().to_arrow())

    table.transaction().remove_properties("schema.name-mapping.default").commit_transaction()
    assert "it has no field ids" in run_plain("import", lake / "u", lake.work / "source", status=1).stderr


def test_a_table_on_s3_is_followed(lake):
    need_servers()
    url = f"{os.environ['LAKEFS_MOUNT_TEST_S3']}/{secrets.token_hex(8)}/t"
    table = create(
        url, numbers().schema, {"s3.endpoint": os.environ["AWS_ENDPOINT_URL"], "s3.region": "us-east-1"}
    )
    table.append(numbers(1, 2))
    run_plain("attach", lake / "t", url)
    run_plain("import", lake / "pinned", table.metadata_location)
    mount = lake.mount(binary=BINARY)
    assert_versions(mount / "t", [numbers(1, 2)])
    table.delete("id = 1")
    assert_versions(mount / "t", [numbers(1, 2), numbers(2)])
    assert_versions(mount / "pinned", [numbers(1, 2)])
