"""Compacted, tagged and restored tables, as real readers see them through a mount."""

import json
import os
import subprocess
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import BINARY, assert_reads_like, rows_of, run_plain, while_running, write_csv
from samples import every_type, people

KEYED = ["--key", "id", "--precombine", "ts"]
ROW = ["id", "ts", "v"]
CHANGE = [*ROW, "_change_type", "_commit_version"]


@pytest.fixture
def mounted(lake):
    """Mounts the lake once the table t exists."""
    return lambda: lake.mount(binary=BINARY) / "t"


@pytest.mark.parametrize("flags", [[], ["--sort-by", "string,id"]])
def test_every_type_survives_a_delete_and_a_compaction(lake, mounted, flags):
    """Among them are a null struct, a struct of nulls, an empty list and a null list."""
    table = pa.concat_tables([every_type()] * 3).set_column(0, "id", pa.array(range(12), pa.int32()))
    run_plain("create", lake / "t", lake.file(table.slice(0, 8)), "--key", "id")
    run_plain("append", lake / "t", lake.file(table.slice(8)))
    write_csv("delete", lake / "t", "id 0 1", "--keys")
    assert "2 files compacted into 1" in run_plain("compact", lake / "t", *flags).stdout

    t = mounted()
    assert_reads_like(t / "latest", lake.file(table.slice(2)), order="id")
    ids = pq.read_table(t / "latest")["id"].to_pylist()
    assert ids == ([2, 6, 10, 4, 8, 3, 7, 11, 5, 9] if flags else list(range(2, 12)))
    assert_reads_like(t / "v1", lake.file(table), order="id")
    assert rows_of(t / "incremental/0..", ["id", "_commit_version"]) == [(i, 1) for i in range(8, 12)]


def test_changes_across_a_compaction_and_a_new_column(lake, mounted):
    write_csv("create", lake / "t", "id,ts,v 1,9,b 2,1,a", *KEYED)
    write_csv("upsert", lake / "t", "id,ts,v 2,2,c")
    run_plain("compact", lake / "t")
    run_plain("alter", lake / "t", "--add", "email string")
    run_plain("compact", lake / "t", "--sort-by", "v")
    write_csv("delete", lake / "t", "id 1", "--keys")

    t = mounted()
    assert rows_of(t / "changes/1..4", CHANGE) == []
    assert rows_of(t / "changes/0..", CHANGE) == [
        (1, 9, "b", "delete", 5),
        (2, 1, "a", "update_preimage", 1),
        (2, 2, "c", "update_postimage", 1),
    ]
    (names,) = {tuple(pq.read_schema(file).names) for file in (t / "changes/..5").iterdir()}
    assert names == (*ROW, "email", "_change_type", "_commit_version", "_commit_timestamp")


@pytest.mark.parametrize("merge", ["on-read", "on-write"])
def test_rows_keep_their_commit_in_compacted_and_sorted_files(lake, mounted, merge):
    write_csv("create", lake / "t", "id,v 0,100", "--key", "id", "--merge", merge)
    rows = {0: (100, 0)}
    for version in range(1, 13):
        ids = [version, version // 2] if version % 5 == 0 else [version]
        write_csv("upsert", lake / "t", "id,v " + " ".join(f"{i},{100 - version}" for i in ids))
        rows |= dict.fromkeys(ids, (100 - version, version))
    t = mounted()
    assert len(os.listdir(t / "latest")) < 8
    times = {c["version"]: c["time"] for c in json.loads(run_plain("history", t, "--json").stdout)}

    def assert_increments():
        for after in (0, 4, 10):
            expected = sorted((i, *row) for i, row in rows.items() if row[1] > after)
            assert rows_of(t / f"incremental/{after}..", ["id", "v", "_commit_version"]) == expected
        for version, time in rows_of(t / "incremental/0..", ["_commit_version", "_commit_timestamp"]):
            assert time == time.fromisoformat(times[version])

    assert_increments()
    run_plain("compact", t, "--sort-by", "v,id")
    assert pq.read_table(t / "latest")["v"].to_pylist() == sorted(v for v, _ in rows.values())
    assert_increments()
    write_csv("delete", t, "id 7", "--keys")
    del rows[7]
    assert_increments()
    assert rows_of(t / "incremental/12..", ["id"]) == []


def test_a_replica_follows_a_lowered_precombine_value_and_a_restore(lake, mounted):
    write_csv("create", lake / "t", "id,ts,v 1,9,a 2,9,b 3,9,c", *KEYED)
    t = mounted()
    for name in ("stepwise", "at_once"):
        run_plain("create", lake / name, t / "v0", *KEYED)
    steps = [
        partial(run_plain, "update", t, "--set", "ts = 1", "--set", "v = 'lowered'", "--where", "id = 1"),
        partial(write_csv, "upsert", t, "id,ts,v,op 2,2099,late,U 3,2099,,D 4,2099,new,U", "--op-column=op"),
        partial(run_plain, "restore", t, "v1"),
        partial(write_csv, "upsert", t, "id,ts,v 3,10,again 4,5,again"),
    ]
    for version, step in enumerate(steps, 1):
        step()
        run_plain("upsert", lake / "stepwise", t / f"changes/{version}")
        assert rows_of(t.parent / "stepwise/latest", ROW) == rows_of(t / "latest", ROW)
    run_plain("upsert", lake / "at_once", t / "changes/0..4")
    expected = [(1, 1, "lowered"), (2, 9, "b"), (3, 10, "again"), (4, 5, "again")]
    assert rows_of(t.parent / "at_once/latest", ROW) == rows_of(t / "latest", ROW) == expected


def test_tags_in_the_mount(lake):
    run_plain("create", lake / "t", lake.file(people([0, 1])), "--key", "id")
    write_csv("delete", lake / "t", "id 0", "--keys")
    run_plain("append", lake / "t", lake.file(people([2])))
    t = lake.mount() / "t"
    assert os.listdir(t / "tags") == []
    assert not (t / "tags/good").exists()

    run_plain("tag", t, "good")
    assert os.listdir(t / "tags") == ["good"]
    assert rows_of(t / "tags/good", ["id"]) == [(1,), (2,)]
    listed = {name: (t / "v2" / name).read_bytes() for name in os.listdir(t / "tags/good")}

    run_plain("tag", t, "good", "v0", "--force")
    assert rows_of(t / "tags/good", ["id"]) == [(0,), (1,)]
    assert rows_of(t / "changes/good..", ["id", "_change_type"]) == [(0, "delete"), (2, "insert")]
    assert not listed.keys() & os.listdir(t / "tags/good")
    for folder in (t / "tags/good", lake.mount(binary=BINARY) / "t/tags/good"):
        assert {name: (folder / name).read_bytes() for name in listed} == listed

    run_plain("tag", t, "good", "--delete")
    assert os.listdir(t / "tags") == []
    with pytest.raises(FileNotFoundError):
        os.listdir(t / "tags/good")


def test_compaction_beside_writers_loses_nothing(lake, mounted):
    writers, rounds = 3, 12
    write_csv("create", lake / "t", "id,v " + " ".join(f"{i},0" for i in range(100)), "--key", "id")

    def write(writer):
        for n in range(writer * rounds, (writer + 1) * rounds):
            write_csv("upsert", lake / "t", f"id,v,op {n},1,U {n + 50},,D {n + 100},2,U", "--op-column=op")

    compact = partial(run_plain, "compact", lake / "t", "--sort-by", "v")
    while_running([partial(write, writer) for writer in range(writers)], compact)

    t, written = mounted(), range(writers * rounds)
    rows = dict.fromkeys(range(100), 0) | dict.fromkeys(written, 1) | {n + 100: 2 for n in written}
    assert rows_of(t / "latest", ["id", "v"]) == sorted(r for r in rows.items() if r[0] - 50 not in written)
    assert len(rows_of(t / "changes/0..", ["id"])) == 4 * len(written)
    operations = [commit["operation"] for commit in json.loads(run_plain("history", t, "--json").stdout)]
    assert "compact" in operations[operations.index("upsert") :], "no write came after a compaction"
    run_plain("check", lake.dir)


def test_a_copy_of_latest_is_one_version_after_1000_commits(lake, mounted):
    run_plain("create", lake / "t", lake.file(people(range(30))), "--partition-by", "dt")
    run_plain("delete", lake / "t", "--where", "id = 0")
    t, out = mounted(), lake.work / "out"
    names = os.listdir(t / "v1")

    # cp lists the folder, and then waits for leave to overwrite each file.
    out.mkdir()
    for name in names:
        (out / name).touch()
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(["cp", "-riT", t / "latest", out], bufsize=0, **pipes) as copier:
        assert copier.stderr.read(1)
        inserts = (f"INSERT INTO t VALUES ({i}, 'new', '2026030{i % 3 + 1}');" for i in range(1000))
        run_plain("sql", lake.dir, input="\n".join(inserts))
        errors = copier.communicate(b"y\n" * len(names))[1]
    assert copier.returncode == 0, errors

    assert (t / "version").read_text() == "1001\n"
    assert not set(names) & set(os.listdir(t / "latest"))
    assert len(os.listdir(t / "latest")) < 50
    assert_reads_like(out, lake.file(people(range(1, 30))), order="id")
