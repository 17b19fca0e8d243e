"""A purge leaves its rows in no file, and all other rows as they were."""

import errno
import os
from collections import Counter

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import BINARY, assert_reads_like, errno_of, keep_in_files, run_plain, stored, write_csv
from samples import every_type
from traces import SECRET, holders, leave_in_cache

LAYOUT = ["--key", "id", "--precombine", "ts", "--partition-by", "dt"]


def row(id, **values):
    return {"id": id, "ts": "1", "dt": "a", "v": f"of {id}"} | values


def read_folders(t):
    """Returns the rows of every folder, and the bytes of each file by its name."""
    newest = int((t / "version").read_text())
    folders = [f"{kind}{n}" for kind in ("v", "changes/") for n in range(newest + 1)]
    rows, files = {}, {}
    for folder in [*folders, "tags/first", "changes/..3", "incremental/..5"]:
        rows[folder] = Counter()
        for file in (t / folder).iterdir():
            files[file.name] = file.read_bytes()
            found = pq.ParquetFile(pa.BufferReader(files[file.name])).read()
            rows[folder].update(tuple(row.values()) for row in found.to_pylist())
    return rows, files


@pytest.mark.parametrize(
    "column, by, merge",
    [
        ("id", "keys", "on-read"),
        ("id", "where", "on-write"),
        ("ts", "where", "on-read"),
        ("dt", "keys", "on-read"),
        ("dt", "where", "on-read"),
        ("v", "where", "on-read"),
    ],
)
def test_a_value_leaves_every_file_and_other_rows_stay(lake, column, by, merge):
    def write(command, rows, *flags):
        run_plain(command, lake / "t", lake.file(pa.Table.from_pylist(rows)), *flags)

    victim, other = row("victim") | {column: SECRET}, "dt" if column == "v" else "v"
    write("create", [row("1"), victim, row("2"), row("3"), row("4", dt="b")], *LAYOUT, "--merge", merge)
    run_plain("tag", lake / "t", "first")
    write("upsert", [row("1", v="changed"), row("5")])
    write("upsert", [victim | {other: "b"}, row("6", dt="b")])
    run_plain("compact", lake / "t")
    write_csv("delete", lake / "t", "id 2 4", "--keys")
    run_plain("restore", lake / "t", "v1")

    cache = lake.work / "cache"
    t = lake.mount("--cache-dir", cache, binary=BINARY) / "t"
    run_plain("export", lake / "t/changes/..5", lake.work / "out")
    before, old_files = read_folders(t)
    leave_in_cache(cache)
    assert holders(lake / "_data") and holders(cache)
    old_objects = {path: path.read_bytes() for path in stored(lake)}

    if by == "keys":
        write_csv("purge", t, f"id {victim['id']}", "--yes", "--keys")
    else:
        run_plain("purge", t, "--yes", "--where", f"{column} = '{SECRET}'", timeout=60)

    assert holders(lake.dir, cache) == []
    after, files = read_folders(t)
    for folder, rows in before.items():
        assert after[folder] == Counter({row: n for row, n in rows.items() if SECRET not in row}), folder
    assert after["v6"] == after["v5"] and not after["changes/6"]
    assert all(files[name] == old_files[name] for name in files.keys() & old_files.keys())
    assert all(path.read_bytes() == old_objects[path] for path in stored(lake) & old_objects.keys())
    assert not any(SECRET in name for name in files)
    assert holders(lake.dir, cache) == []
    run_plain("check", lake.dir)


def test_an_old_name_no_longer_opens(lake):
    write_csv("create", lake / "t", f"id {SECRET} a b", "--key", "id")
    write_csv("delete", lake / "t", "id a", "--keys")
    t = lake.mount() / "t"
    paths = [path for folder in ("v0", "latest", "changes/0") for path in (t / folder).iterdir()]
    assert all(SECRET in pq.read_table(path)["id"].to_pylist() for path in paths)
    leave_in_cache(lake / "_cache")

    write_csv("purge", t, f"id {SECRET}", "--yes", "--keys")
    assert [errno_of(os.open, path, os.O_RDONLY) for path in paths] == [errno.ESTALE] * 3
    assert holders(lake.dir) == []


@pytest.mark.parametrize(
    "args",
    [
        ["delete", "lake/t", "--where", f"v = '{SECRET}' OR id = 1"],
        ["update", "lake/t", "--set", "v = 'c'", "--where", f"v <> '{SECRET}'"],
        ["sql", "lake", f"DELETE FROM t WHERE v IN ('{SECRET}', 'a')"],
    ],
)
def test_a_recorded_predicate(lake, args):
    write_csv("create", lake / "t", "id,v 1,a 2,b", "--key", "id")
    run_plain(*args, "--txn-id", "once", cwd=lake.work)
    assert holders(lake.dir) == [lake / "_meta/meta.db"]
    write_csv("purge", lake / "t", "id 2", "--yes", "--keys")
    assert holders(lake.dir) == []
    assert "was done before" in run_plain(*args, "--txn-id", "once", cwd=lake.work).stderr


@pytest.mark.parametrize("holder", [".index", ".db"])
def test_a_key_that_is_only_in_a_tombstone(lake, holder):
    write_csv("create", lake / "t", "id,ts a,1", "--key", "id", "--precombine", "ts")
    if holder == ".index":
        keep_in_files(lake)
    write_csv("delete", lake / "t", f"id,ts {SECRET},9 other,9", "--keys")
    assert {path.suffix for path in holders(lake.dir)} == {holder}
    write_csv("purge", lake / "t", f"id {SECRET}", "--yes", "--keys")
    assert holders(lake.dir) == []
    assert "1 stale" in write_csv("upsert", lake / "t", "id,ts other,3").stdout


def test_the_dictionary_of_a_categorical(lake):
    """pandas gives each file all the categories, and files of this size are stored as it wrote them."""
    rows = 20_000
    frame = pd.DataFrame({"id": range(2 * rows), "v": pd.Categorical([SECRET] + ["a"] * (2 * rows - 1))})
    files = [lake.work / "first.parquet", lake.work / "second.parquet"]
    frame[:rows].to_parquet(files[0], index=False)
    frame[rows:].to_parquet(files[1], index=False)
    assert holders(lake.work) == files
    assert SECRET.encode() not in files[1].read_bytes(), "only its decoded dictionary should have the value"
    run_plain("create", lake / "t", files[0])
    run_plain("append", lake / "t", files[1])
    assert holders(lake.dir)

    assert "1 stored row purged" in run_plain("purge", lake / "t", "--yes", "--where", "id = 0").stdout
    assert holders(lake.dir) == []
    ids = pd.read_parquet(lake.mount(binary=BINARY) / "t/v1")["id"]
    assert ids.tolist() == list(range(1, 2 * rows))


def test_the_log_of_a_running_mount(lake):
    write_csv("create", lake / "t", f"id,n {SECRET},1", "--key", "id")
    point, log = lake.work / "mnt", lake / "mount.log"
    run_plain("mount", lake.dir, point, "--daemon")
    try:
        with pytest.raises(OSError):
            (point / "t/write/append/again.csv").write_text(f"id,n\n{SECRET},2\n")
        assert log in holders(lake.dir)

        write_csv("purge", lake / "t", f"id {SECRET}", "--yes", "--keys")
        assert list((point / "t/write/rejected").iterdir()) == []
        assert holders(lake.dir) == []
        (point / "t/write/append/next.csv").write_text("id,n\nb,2\n")
        assert "next.csv" in log.read_text() and "\0" not in log.read_text()
    finally:
        run_plain("unmount", point)


def test_every_type_survives_a_purge(lake):
    table = pa.concat_tables([every_type()] * 2).set_column(0, "id", pa.array(range(8), pa.int32()))
    run_plain("create", lake / "t", lake.file(table), "--key", "id")
    write_csv("delete", lake / "t", "id 1", "--keys")
    write_csv("purge", lake / "t", "id 0", "--yes", "--keys")
    t = lake.mount(binary=BINARY) / "t"
    assert_reads_like(t / "v0", lake.file(table.slice(1)))
    assert_reads_like(t / "latest", lake.file(table.slice(2)))


def test_a_predicate_reaches_branches_with_other_columns(lake):
    def run_purge(where, status=0):
        return run_plain("purge", lake / "t", "--yes", "--where", where, status=status, timeout=60)

    def write(command, table, row, *flags):
        run_plain(command, table, lake.file(pa.Table.from_pylist([row])), *flags)

    write("create", lake / "t", {"id": 1, "n": "1", "who": {"mail": "kept"}}, "--key", "id")
    run_plain("branch", lake.dir, "b")
    other = f"{lake.dir}@b/t"
    steps = ["--rename", "who.mail=email", "--add", "who.phone string", "--type", "n=int64"]
    run_plain("alter", other, *steps)
    write("append", other, {"id": 2, "n": 2, "who": {"email": SECRET, "phone": "x"}})
    write("append", other, {"id": 3, "n": 3, "who": {"email": "x", "phone": SECRET}})
    latest = lake.mount(binary=BINARY) / ".branches/b/t/latest"
    assert len(pd.read_parquet(latest)) == 3

    assert "the table t of the branch b, which could not be searched" in run_purge("n = 'text'", 4).stderr
    run_purge(f"who.mail = '{SECRET}' OR who.phone = '{SECRET}'")
    assert holders(lake.dir) == []
    assert list(pd.read_parquet(latest)["id"]) == [1]
