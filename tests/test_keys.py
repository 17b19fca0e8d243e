"""Upserts, deletes and their changes, as real readers see them through a mount."""

import json
import os
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import BINARY, RACE_BINARY, assert_reads_like, query, rows_of, run
from samples import every_type

MERGES = ["on-read", "on-write"]


def write_json(command, table, rows, *flags, **options):
    text = "".join(json.dumps(row) + "\n" for row in rows)
    return run(command, table, *flags, "-", "--format", "jsonl", input=text, **options)


@pytest.mark.parametrize("merge", MERGES)
def test_walk_through(lake, merge):
    names = ["id", "name", "age", "ts", "dt"]
    old = [(1, "iteblog", 101, 1, "20191212"), (2, "iteblog_hadoop", 102, 1, "20191213")]
    old.append((3, "hudi", 103, 1, "20191212"))
    new = [(id, name, age + 1, 2, dt) for id, name, age, _, dt in old]
    flags = ["--key", "id", "--precombine", "ts", "--partition-by", "dt", "--merge", merge]
    write_json("create", lake / "t", [dict(zip(names, row, strict=True)) for row in old], *flags)
    t = lake.mount() / "t"
    done = write_json("upsert", t, [dict(zip(names, row, strict=True)) for row in new])

    assert done.stdout == "t v1: 0 inserted, 3 updated, 0 deleted\n"
    assert rows_of(t / "latest", names) == new
    assert rows_of(t / "v0", names) == old
    changes = [(*row, "update_preimage", 1) for row in old] + [(*row, "update_postimage", 1) for row in new]
    assert rows_of(t / "changes/1", [*names, "_change_type", "_commit_version"]) == sorted(changes)
    assert rows_of(t / "incremental/0..1", names, "age > 102 AND dt = '20191212'") == new[2:]
    assert rows_of(t / "incremental/0..1", ["_commit_version"]) == [(1,)] * 3
    assert rows_of(t / "changes/1..1", names) == []
    assert query(f"FROM '{t}/changes/..1/*.dt=20191213.*.parquet'")["id"].to_pylist() == [2, 2, 2]

    committed = pd.Timestamp(json.loads((t / "commits/1.json").read_text())["time"])
    assert set(pd.read_parquet(t / "changes/0..")["_commit_timestamp"]) == {committed}
    assert sorted(os.listdir(t / "changes")) == ["0", "1"]
    assert os.listdir(t / "incremental") == ["part-read-one-version-such-as-latest.parquet"]
    for name in ["2", "0..2", "2..", "1..0", "01..1", "0...1", "2001-01-01..", "0..1/x", "0..1..1", "-1..1"]:
        assert not (t / "changes" / name).exists()
        assert not (t / "incremental" / name).exists()


@pytest.mark.parametrize("merge", MERGES)
@pytest.mark.parametrize("codec", ["snappy", "zstd"])
def test_every_type_survives_merging(lake, merge, codec):
    """The table is large enough for its chunks to be stored as pyarrow wrote them."""
    binary = RACE_BINARY if (merge, codec) == ("on-read", "snappy") else BINARY  # the race detector is slow
    write = partial(run, binary=binary)
    sample, copies = every_type(), 5000
    table = pa.concat_tables([sample] * copies).combine_chunks()
    table = table.set_column(0, "id", pa.array(range(len(table)), pa.int32()))
    write("create", lake / "t", lake.file(table, compression=codec), "--key", "id", "--merge", merge)
    t = lake.mount(binary=binary) / "t"

    # Rows 0 to 3 trade their values, first as whole rows and then column by column.
    traded = table.take([1, 2, 3, 0]).set_column(0, "id", table["id"][:4])
    write("upsert", t, lake.file(traded.slice(0, 2)))
    for columns in (table.column_names[1::2], table.column_names[2::2]):
        write("upsert", t, lake.file(traded.slice(2).select(["id", *columns])))
    expected = pa.concat_tables([traded, table.slice(4)])
    assert "no new version" in write("overwrite", t, lake.file(expected)).stderr

    write("delete", t, "--keys", lake.file(table.slice(4, 9).select(["id"])))
    assert_reads_like(t / "latest", lake.file(pa.concat_tables([traded, table.slice(13)])), order="id")
    deleted = pq.read_table(t / "changes/4").select(table.column_names)
    assert deleted.equals(pq.read_table(lake.file(table.slice(4, 9))))

    # What is left of the first file is null in most columns.
    nulls = table.slice(13).filter(table.slice(13)["string"].is_null())
    write("overwrite", t, lake.file(nulls))
    assert_reads_like(t / "latest", lake.file(nulls), order="id")

    write("create", lake / "copy", t / "v0", "--key", "id")
    write("upsert", lake / "copy", t / "changes/0..4")
    assert_reads_like(t.parent / "copy/latest", t / "v4", order="id")


@pytest.mark.parametrize("cores", ["1", "8"])
def test_the_last_of_many_ties_wins_on_any_number_of_cores(lake, cores):
    rows, keys = 100_000, 1000
    table = pa.table({"id": [f"key {i * 7919 % keys}" for i in range(rows)], "v": range(rows)})
    files = [lake.file(table.slice(0, 90_000), row_group_size=17_000), lake.file(table.slice(90_000))]
    done = run("create", lake / "t", *files, "--key", "id", env=os.environ | {"GOMAXPROCS": cores})
    assert done.stdout == "t v0: 1000 inserted, 0 updated, 0 deleted, 99000 stale\n"
    assert rows_of(lake.mount() / "t/latest", ["v"]) == [(v,) for v in range(rows - keys, rows)]


def test_faults_in_a_large_parquet_input_name_their_row(lake):
    run("create", lake / "t", "--schema", "id string", "--key", "id")
    ids, before = [str(i) for i in range(40_000)], lake.contents()
    for bad, reason in [(None, 'column "id": the value is null'), ("k" * 9000, "more than the limit")]:
        file = lake.file(pa.table({"id": [*ids, bad]}), row_group_size=20_001)
        error = run("upsert", lake / "t", lake.file(pa.table({"id": ["a"]})), file, status=1).stderr
        assert f"{file.name}: row 40001, " in error
        assert reason in error
    assert lake.contents() == before


@pytest.mark.parametrize("bits", [16, 32, 64])
def test_every_nan_is_the_same_value(lake, bits):
    values = np.array([np.nan, -np.nan, np.inf, -np.inf], f"float{bits}")
    run("create", lake / "t", lake.file(pa.table({"id": range(4), "v": values})), "--key", "id")
    done = write_json("overwrite", lake / "t", [{"id": i, "v": "NaN"} for i in range(4)])
    assert done.stdout == "t v1: 0 inserted, 2 updated, 0 deleted\n"


def test_a_folder_of_partitions_moves_rows(lake):
    write_json("create", lake / "t", [{"id": 1, "v": 5, "dt": "a"}], "--key=id", "--partition-by=dt")
    folder = lake.work / "in/dt=__HIVE_DEFAULT_PARTITION__"
    folder.mkdir(parents=True)
    pq.write_table(pa.table({"id": [1]}), folder / "0.parquet")
    run("upsert", lake / "t", folder.parent)
    assert json.loads(run("show", lake / "t", "--json").stdout) == [{"id": 1, "v": 5, "dt": None}]
