"""A backup is the lake as of one moment, and a repeat brings it up to date or leaves it alone."""

import json
import os
from functools import partial

import pytest
from harness import (
    BINARY,
    Lake,
    flip_byte,
    keep_in_files,
    rows_of,
    run_plain,
    stored,
    while_running,
    write_csv,
)
from traces import SECRET, holders, leave_in_cache


@pytest.fixture
def copy(work):
    (work / "backup").mkdir()
    copy = Lake(work / "backup")
    yield copy
    copy.close()


def back_up(lake, copy):
    return json.loads(run_plain("backup", lake.dir, copy.dir, "--json").stdout)


def ids(table):
    return sorted(row["id"] for row in json.loads(run_plain("show", table, "--json", "--limit", 100).stdout))


def test_a_backup_beside_writers_is_of_one_moment(lake, copy):
    rounds = 15
    for name in ("first", "second"):
        write_csv("create", lake / name, "id 0", "--key", "id")

    def write():
        for i in range(1, rounds):
            for name in ("first", "second"):
                write_csv("upsert", lake / name, f"id {i}")
            if i % 5 == 0:
                run_plain("compact", lake / "first")
                run_plain("vacuum", lake.dir, "--retain", "0")

    def back_up_and_look():
        back_up(lake, copy)
        run_plain("check", copy.dir)
        first, second = ids(copy / "first"), ids(copy / "second")
        assert first == list(range(len(first)))
        assert second in (first, first[:-1])
        return len(first)

    assert len(set(while_running([write], back_up_and_look))) > 1, "no backup overlapped with the writer"
    assert back_up_and_look() == rounds


def test_a_repeat_copies_only_what_is_new(lake, copy):
    def identities():
        return {path: (path.stat().st_ino, path.stat().st_ctime_ns) for path in stored(copy)}

    write_csv("create", lake / "t", "id,v 1,a 2,a", "--key", "id")
    run_plain("tag", lake / "t", "first")
    old = stored(lake)
    assert back_up(lake, copy)["copied"] == len(old)
    before = identities()
    assert back_up(lake, copy)["copied"] == 0

    write_csv("upsert", lake / "t", "id,v 2,b")
    new, result = stored(lake) - old, back_up(lake, copy)
    assert (result["copied"], result["bytes"]) == (len(new), sum(len(path.read_bytes()) for path in new))
    assert before.items() < identities().items()
    assert all(path.stat().st_nlink == 1 for path in stored(copy))

    t = copy.mount(binary=BINARY) / "t"
    assert rows_of(t / "latest", ["id", "v"]) == [(1, "a"), (2, "b")]
    assert rows_of(t / "tags/first", ["id", "v"]) == [(1, "a"), (2, "a")]


def test_a_purge_reaches_the_backup_on_the_repeat(lake, copy):
    write_csv("create", lake / "t", f"id {SECRET} a b", "--key", "id")
    run_plain("delete", lake / "t", "--where", f"id = 'a' AND id <> '{SECRET}'")
    back_up(lake, copy)
    t = copy.mount(binary=BINARY) / "t"
    assert rows_of(t / "latest", ["id"]) == [("b",), (SECRET,)]
    leave_in_cache(copy / "_cache")

    write_csv("purge", lake / "t", f"id {SECRET}", "--yes", "--keys")
    assert {path.suffix for path in holders(copy.dir)} == {".parquet", ".index", ".db", ".merged"}
    assert back_up(lake, copy)["removed"] > 0
    assert holders(copy.dir) == []
    assert rows_of(t / "v0", ["id"]) == [("a",), ("b",)]
    run_plain("check", copy.dir)


@pytest.mark.parametrize("suffix", [".parquet", ".bitmaps", ".index"])
@pytest.mark.parametrize("state", ["flipped", "missing", "flipped inline"])
def test_damage_leaves_the_earlier_backup_whole(lake, copy, suffix, state):
    harm = os.unlink if state == "missing" else partial(flip_byte, offset=10)
    write_csv("create", lake / "t", "id,v 1,a 2,a", "--key", "id")
    if state != "flipped inline":
        keep_in_files(lake)
    back_up(lake, copy)
    old = stored(lake)
    write_csv("upsert", lake / "t", "id,v 2,b 3,b")
    (path,) = stored(lake, suffix) - old
    whole = path.read_bytes()
    harm(path)

    error = run_plain("backup", lake.dir, copy.dir, status=1).stderr
    assert path.name in error and "the backup stays as it was" in error
    run_plain("check", copy.dir)
    assert ids(copy / "t") == [1, 2]

    path.write_bytes(whole)
    back_up(lake, copy)
    run_plain("check", copy.dir)
    assert ids(copy / "t") == [1, 2, 3]
