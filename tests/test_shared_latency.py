"""How many requests and round trips a table of many small files takes, and that the requests overlap."""

import os
import threading
import time
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from harness import query
from shared import csv, pairs
from test_unreadable import assert_gone

PARTS = 60
ROWS = {key: "old" for key in range(2 * PARTS)} | {key: "new" for key in range(PARTS)}
OVERLAP = 8


def text_of(keys, value):
    return "id,v,part\n" + "".join(f"{key},{value},{key % PARTS}\n" for key in keys)


@pytest.fixture
def machines(site):
    """Each partition has a file with a deletion vector, and one without."""
    near = site.machine()
    flags = ["--key", "id", "--partition-by", "part", "--set", "auto-compact=false"]
    near.write("create", text_of(range(2 * PARTS), "old"), *flags)
    near.write("upsert", text_of(range(PARTS), "new"))
    return near, site.distant()


@contextmanager
def watching(far):
    """Records the requests. After the first few for data files, it holds those back until several wait."""
    seen = SimpleNamespace(s3=[], postgres=[], overlapped=False)
    lock, overlap, arrived = threading.Lock(), threading.Event(), []

    def hold(request):
        seen.s3.append(request)
        if request.startswith("GET") and ".parquet" in request:
            with lock:
                arrived.append(request)
                number = len(arrived)
            if number == 2 * OVERLAP - 1 and not overlap.is_set():
                seen.overlapped = True
                overlap.set()
            elif number >= OVERLAP and not overlap.wait(20):
                overlap.set()

    far.s3.rule, far.postgres.rule = hold, seen.postgres.append
    yield seen
    far.s3.mend(), far.postgres.mend()
    # Heartbeats and polls of the revision go by the clock, and not by the work.
    seen.polls = sum(request.startswith("SELECT id FROM") for request in seen.postgres)
    seen.trips = sum(
        "entries" in request or "BEGIN" in request or "leases" in request for request in seen.postgres
    )
    seen.objects = Counter(
        request.split("?")[0].split(" bytes")[0] for request in seen.s3 if "/_lake" not in request
    )


def assert_one_get_each(seen, files):
    reads = {request: count for request, count in seen.objects.items() if request.startswith(("GET", "HEAD"))}
    reads = {request: count for request, count in reads.items() if "." in request}
    assert {request.split()[0] for request in reads} == {"GET"} and set(reads.values()) == {1}
    assert sum(request.endswith(".parquet") for request in reads) == files
    assert seen.overlapped


def empty_cache(machine):
    for file in (machine / "_cache").glob("*"):
        file.unlink()


COMMANDS = {
    "sql": lambda far: ["sql", far.dir, "SELECT max(v) FROM t"],
    "show": lambda far: ["show", far / "t", "--limit", 1000],
    "export": lambda far: ["export", far / "t", far.work / "folder"],
    "export-file": lambda far: ["export", far / "t", far.work / "one.parquet"],
    "changes": lambda far: ["export", far / "t/changes/0..1", far.work / "changes.csv"],
    "check": lambda far: ["check", far.dir],
    "backup": lambda far: ["backup", far.dir, far.work / "backup"],
    "purge": lambda far: ["purge", far / "t", "--where", "length(v) = 9", "--dry-run"],
    "restore": lambda far: ["restore", far / "t", "v0", "--dry-run"],
    "compact": lambda far: ["compact", far / "t"],
}


def test_a_command_gets_each_object_once_and_side_by_side(machines):
    _, far = machines
    for name, command in COMMANDS.items():
        empty_cache(far)
        with watching(far) as seen:
            far.run(*command(far))
        try:
            assert_one_get_each(seen, 2 * PARTS)
            assert seen.trips < PARTS
        except AssertionError as error:
            error.add_note(name)
            raise
    assert pairs(far.work / "folder") == pairs(far.work / "one.parquet") == far.rows() == sorted(ROWS.items())


def test_an_upsert_of_every_file_and_its_vacuum_take_few_trips(machines):
    _, far = machines
    with watching(far) as seen:
        far.write("upsert", text_of(range(2 * PARTS), "last"))
    assert seen.trips < PARTS
    with watching(far) as seen:
        assert far.json("vacuum", far.dir, "--retain", "0s")[0]["files"] > 2 * PARTS
    assert seen.trips < 2 * PARTS
    assert far.rows() == [(key, "last") for key in range(2 * PARTS)]


def test_the_unchanged_tables_of_a_branch_take_few_trips(site):
    far, tables = site.distant(), 12
    far.run("sql", far.dir, f"BEGIN; {''.join(f'CREATE TABLE t{n} (id int);' for n in range(tables))} COMMIT")
    far.run("branch", far.dir, "work")
    with watching(far) as seen:
        far.run("diff", far.dir, f"{far.dir}@work")
    assert seen.trips < 2 * tables
    with watching(far) as seen:
        far.run("vacuum", far.dir)
    assert seen.trips < 20 * tables


def test_a_mount_asks_about_a_folder_and_not_about_each_file(machines):
    near, far = machines
    latest = far.mount() / "t/latest"
    with watching(far) as seen:
        files = sorted(latest.iterdir())
        assert len([file for file in files if file.stat().st_size > 1]) == 2 * PARTS
    assert seen.s3 == [] and seen.trips < PARTS / 2

    with watching(far) as seen:
        assert len(pairs(files[7])) == 1
    assert sum(request.endswith(".parquet") for request in seen.objects) == 1

    for is_cold in (True, False):
        began = time.monotonic()
        with watching(far) as seen:
            assert query(f"SELECT count(v) FROM '{latest}/*.parquet'")[0][0].as_py() == len(ROWS)
        assert seen.trips < PARTS / 4
        assert seen.polls < 20 * (1 + time.monotonic() - began)
        if is_cold:
            assert_one_get_each(seen, 2 * PARTS - 1)
        else:
            assert seen.s3 == []

    near.write("append", text_of([1000], "next"))
    assert len(os.listdir(latest)) == 2 * PARTS + 1

    near.run("alter", near / "t", "--add", "more int64")  # so that each size needs a footer
    empty_cache(far)
    with watching(far) as seen:
        assert all(file.stat().st_size > 1 for file in sorted(latest.iterdir()))
    assert_one_get_each(seen, 2 * PARTS + 1)


def test_a_listed_name_is_gone_on_every_machine_once_its_removal_has_returned(site):
    near, far = site.machine(), site.machine()
    mount = far.mount()
    removals = {
        "latest": lambda name: near.run("drop", near / name),
        "v0": lambda name: near.run("rename", near / name, "renamed"),
        "tags/good": lambda name: near.run("tag", near / name, "good", "--delete"),
        "changes/0": lambda name: near.write("purge", "id 1", "--yes", "--keys", table=name),
    }
    for number, (folder, remove) in enumerate(removals.items()):
        name, stop = f"t{number}", threading.Event()
        near.write("create", csv({1: "a", 2: "b"}), "--key", "id", table=name)
        near.run("tag", near / name, "good")
        (file,) = (mount / name / folder).iterdir()
        assert pairs(file) == [(1, "a"), (2, "b")]

        def keep_asking(file=file, stop=stop):  # so that the mount's knowledge is always recent
            while not stop.wait(0.01):
                file.stat()

        (asking := threading.Thread(target=keep_asking)).start()
        try:
            remove(name)
            assert_gone(file)
        finally:
            stop.set()
            asking.join()
