"""pyiceberg reads the generated Iceberg files with no catalog, from the metadata file alone."""

import json
from urllib.request import Request, urlopen

import pyarrow.parquet as pq
import pytest
from catalog import Catalog
from engines.sample import as_iceberg, assert_same_rows
from harness import run_plain
from pyiceberg.table import StaticTable

SCHEMA = "id int64, p int16, x float32, d decimal(5,2), s struct<a int8>, l list<int32>, n int32"
FLOATS = [-0.0, 0.0, "NaN", 2.5, None]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """A table whose files are promoted, converted, rewritten without rows, and compacted by an append."""
    path = tmp_path_factory.mktemp("files") / "a lake" / "t"

    def write(command, ids, *flags):
        rows = [{"id": i, "p": i // 100, "x": FLOATS[i % 5], "d": -i, "l": [i, None], "n": i} for i in ids]
        rows = [row | {"s": {"a": -1} if row["id"] % 2 else None} for row in rows]
        run_plain(command, path, "-", "--format=jsonl", *flags, input="\n".join(map(json.dumps, rows)))

    write("create", [0, 1, 2, 3, 4, 100, 101, 105], "--schema", SCHEMA, "--key=id", "--partition-by=p")
    run_plain("alter", path, "--set=merge=on-write")
    write("upsert", [1, 5])
    promotions = ["--type=p=int64", "--type=x=float64", "--type=d=decimal(25,2)", "--type=s.a=int64"]
    run_plain("alter", path, "--set=merge=", "--add=s.b uint16", *promotions)
    run_plain("delete", path, "--where", "id IN (3, 101)")
    run_plain("alter", path, "--type=n=float64")
    for id in range(200, 208):
        write("append", [id])
    return path


@pytest.fixture(scope="module")
def table(path):
    with Catalog(path.parent) as catalog:
        headers = {"Authorization": f"Bearer {catalog.token}"}
        with urlopen(Request(f"{catalog.uri}/v1/namespaces/main/tables/t", headers=headers)) as answer:
            return StaticTable.from_metadata(json.load(answer)["metadata-location"])


def test_each_snapshot_has_the_rows_of_its_version(path, table, tmp_path):
    assert table.current_snapshot().summary["added-delete-files"] == "1"  # the last append has compacted
    for version in [0, 2, 3, 4, 5, 13]:
        run_plain("export", path / f"v{version}", tmp_path / f"{version}.parquet")
        ours = as_iceberg(pq.read_table(tmp_path / f"{version}.parquet"))
        assert_same_rows(
            table.scan(snapshot_id=table.snapshot_by_name(f"v{version}").snapshot_id).to_arrow(), ours
        )


@pytest.mark.parametrize(
    "version, where, ids",
    [
        (0, "x <= 0", [0, 1, 100, 101, 105]),
        (0, "id > 100", [101, 105]),
        (4, "p = 1 AND d < -100.50", [105]),
        (13, "x IS NAN", [2, 202, 207]),
        (13, "n >= 206", [206, 207]),
    ],
)
def test_bounds_hide_no_row(table, version, where, ids):
    found = table.scan(where, snapshot_id=table.snapshot_by_name(f"v{version}").snapshot_id).to_arrow()
    assert sorted(found["id"].to_pylist()) == ids
