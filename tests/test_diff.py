"""Real readers get the net changes between two versions from diff/."""

import subprocess

import pyarrow as pa
import pytest
from harness import BINARY, assert_reads_like, rows_of, run_plain, write_csv
from shared import csv


def test_readers_get_the_net_changes_and_a_copy_catches_up(lake):
    count = 40_000  # so that the old rows are too many for a pack
    ids = pa.array(range(count))
    rows = pa.table(
        {"id": ids, "n": ids.cast(pa.int32()), "p": [str(i % 2) for i in range(count)], "gone": ids}
    )
    run_plain("create", lake / "t", lake.file(rows), "--key=id", "--partition-by=p")
    run_plain("alter", lake / "t", "--rename=n=m", "--type=m=int64", "--drop=gone", "--add=note string")
    run_plain("clone", lake / "t", lake / "copy")
    run_plain("sql", lake.dir, "UPDATE t SET note = 'x' WHERE id % 20 < 19; DELETE FROM t WHERE id = 19")
    write_csv("upsert", lake / "t", f"id,m,p,note {count},7,0,new")
    mount = lake.mount(binary=BINARY)
    folder = mount / "t/diff/0.."

    changed = [i for i in range(count) if i % 20 < 19]
    updates = [(i, i, kind) for i in changed for kind in ("update_postimage", "update_preimage")]
    assert rows_of(folder, ["id", "m", "_change_type"]) == sorted(
        [*updates, (19, 19, "delete"), (count, 7, "insert")]
    )
    assert rows_of(mount / "t/diff/0..1", ["id"]) == []
    subprocess.run(["cp", "-r", folder, lake.work / "copied"], check=True)
    run_plain("upsert", lake / "copy", lake.work / "copied")
    assert run_plain("diff", mount / "t/latest", mount / "copy").stdout == "no differences\n"

    run_plain("export", lake / "t/diff/..4", lake.work / "all.parquet")
    assert_reads_like(mount / "t/diff/..4", lake.work / "all.parquet", order="id")


def test_a_purged_row_leaves_a_diff_that_has_been_read(lake):
    write_csv("create", lake / "t", "id,v 1,secret 2,b", "--key=id")
    write_csv("upsert", lake / "t", "id,v 1,hidden 2,c")
    folder = lake.mount(binary=BINARY) / "t/diff/0..1"
    assert [v for (v,) in rows_of(folder, ["v"])] == ["b", "c", "hidden", "secret"]
    listed = list(folder.iterdir())
    run_plain("purge", lake / "t", "--where", "id = 1", "--yes")
    assert [v for (v,) in rows_of(folder, ["v"])] == ["b", "c"]
    for file in listed:
        with pytest.raises(OSError):
            file.read_bytes()


def test_another_machine_compares_on_servers(site):
    here, there = site.machine(), site.machine()
    there.create({1: "a", 2: "b"})
    there.write("upsert", csv({2: "c"}))
    (table,) = here.json("diff", here / "t/v0", here / "t")
    assert [row["changed"] for row in table["rows"]] == [["v"]]
    events = here.json("history", here / "t", "--key", "id=2")
    assert [event["change"] for event in events] == ["update", "insert"]
    assert rows_of(here.mount() / "t/diff/0..", ["id", "v"]) == [(2, "b"), (2, "c")]
