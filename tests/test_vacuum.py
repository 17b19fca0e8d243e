"""Vacuum beside mounts, slow readers and slow writers, and on a full disk."""

import errno
import fcntl
import json
import os
import signal
import subprocess

import pyarrow.parquet as pq
import pytest
from harness import (
    BINARY,
    errno_of,
    keep_in_files,
    read_stored,
    rows_of,
    run_plain,
    stored,
    wait_until,
    write_csv,
)
from samples import people


def vacuum(lake):
    (result,) = json.loads(run_plain("vacuum", lake.dir, "--retain", "0", "--json").stdout)
    return result


def test_a_vacuumed_version_is_gone_from_a_running_mount(lake):
    write_csv("create", lake / "t", "id 0")
    for i in (1, 2, 3):
        write_csv("overwrite", lake / "t", f"id {i}")
    run_plain("tag", lake / "t", "kept", "v1")
    t = lake.mount() / "t"
    time = json.loads((t / "commits/2.json").read_text())["time"]
    assert (t / "v0").is_dir() and (t / "v2").is_dir()  # the kernel now has their entries

    assert vacuum(lake).items() >= {"removed": 2, "kept": 2}.items()
    assert sorted(name for name in os.listdir(t) if name[1:].isdigit()) == ["v1", "v3"]
    for name in [
        "v0",
        "v2",
        f"at/{time}",
        "changes/0",
        "changes/2",
        "changes/..3",
        "changes/1..",
        "incremental/..2",
    ]:
        assert errno_of(os.listdir, t / name) == errno.ENOENT, name
        assert errno_of(os.stat, t / name) == errno.ENOENT, name
    assert rows_of(t / "tags/kept", ["id"]) == [(1,)]
    assert rows_of(t / "latest", ["id"]) == [(3,)]


@pytest.mark.parametrize("folder", ["latest", "changes/0..", "incremental/..1"])
def test_a_slow_reader_finishes(lake, folder):
    """A file is merged as it is read, which needs the stored one."""
    run_plain("create", lake / "t", lake.file(people(range(300))), "--key", "id", "--partition-by", "dt")
    run_plain("upsert", lake / "t", lake.file(people(range(0, 300, 7), "moved")))
    run_plain("export", lake / "t" / folder, lake.work / "out")
    mount = lake.mount(binary=BINARY)
    names = os.listdir(mount / "t" / folder)
    assert len(names) > 1
    if folder == "incremental/..1":  # a numbered folder is spared once a file has been opened
        (mount / "t" / folder / names[-1]).open().close()

    for i, name in enumerate(names):
        run_plain("overwrite", lake / "t", lake.file(people([1000 + i])))
        assert vacuum(lake)["in_use"] > 0
        assert pq.read_table(mount / "t" / folder / name).equals(pq.read_table(lake.work / "out" / name))
    assert sorted(names) == sorted(os.listdir(lake.work / "out"))

    mount.close()
    assert vacuum(lake)["kept"] == 1
    assert not any("person 1" in read_stored(file)["name"].to_pylist() for file in stored(lake, ".parquet"))


def test_a_dropped_table_stays_while_a_mount_may_read_it(lake):
    write_csv("create", lake / "t", "id 1 2", "--key", "id")
    mount = lake.mount(binary=BINARY)
    os.listdir(mount / "t/latest")
    run_plain("drop", lake / "t")
    assert os.listdir(mount.point) == []
    assert vacuum(lake).items() >= {"dropped": True, "removed": 0, "in_use": 1}.items()
    run_plain("undrop", lake / "t", "--as", "u")
    assert rows_of(mount / "u/latest", ["id"]) == [(1,), (2,)]


@pytest.mark.parametrize("is_killed", [False, True])
def test_staged_files_stay_as_long_as_their_writer_lives(lake, is_killed):
    run_plain("create", lake / "t", lake.file(people([0])), "--key", "id")
    keep_in_files(lake)
    run_plain("overwrite", lake / "t", lake.file(people([1])))
    before = stored(lake)
    (path,) = (lake / "_meta").glob("?" * 32 + ".lock")
    command = [BINARY, "upsert", lake / "t", lake.file(people([1, 2], "new"))]
    with open(path) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        writer = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert "waiting for" in writer.stderr.readline()
        writer.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, writer.pid, os.WSTOPPED)
        try:
            staged = stored(lake) - before
            assert staged
            assert vacuum(lake)["removed"] == 1
            assert staged <= stored(lake)
        finally:
            writer.send_signal(signal.SIGKILL if is_killed else signal.SIGCONT)
    assert writer.wait(60) == (-signal.SIGKILL if is_killed else 0)

    vacuum(lake)
    assert staged & stored(lake) == (set() if is_killed else staged)
    rows = json.loads(run_plain("show", lake / "t", "--json").stdout)
    assert rows == (people([1]) if is_killed else people([1, 2], "new")).to_pylist()
    run_plain("check", lake.dir)


def test_a_writer_from_a_pipe_outlasts_the_version_that_it_began_on(lake):
    write_csv("create", lake / "t", "id,v 1,a 2,a", "--key", "id")
    command = [BINARY, "upsert", lake / "t", "-", "--format", "csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as writer:
        writer.stdin.write(b"id,v\n1,c\n")
        writer.stdin.flush()
        wait_until((lake / "_tmp").exists, "the writer is reading")
        write_csv("overwrite", lake / "t", "id,v 1,b 3,b")
        vacuum(lake)
        writer.stdin.write(b"4,c\n")
    assert writer.returncode == 0
    assert rows_of(lake.mount(binary=BINARY) / "t/latest", ["id", "v"]) == [(1, "c"), (3, "b"), (4, "c")]


def test_vacuum_frees_space_on_a_full_disk(lake, root):
    large, small = lake.file(people(range(30_000)), compression="none"), lake.file(people([1]))
    script = f"""
        set -eu
        mkdir lake; mount -t tmpfs -o size=1m none lake
        {BINARY} create lake/t {large}
        for i in 1 2 3; do {BINARY} overwrite lake/t {small}; done
        cat /dev/zero >lake/filler 2>&- || df --output=avail lake | tail -1
        {BINARY} append lake/t {small} || echo status $?
        {BINARY} vacuum lake --retain 0
        {BINARY} append lake/t {small}
        {BINARY} check lake
        ls lake/_meta/reserve
    """
    done = subprocess.run(
        ["unshare", "--mount", "bash", "-c", script], cwd=lake.work, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "no space left on device" in done.stderr
    free, refused, vacuumed, appended = done.stdout.splitlines()[4:8]
    assert (int(free), refused) == (0, "status 1")
    assert vacuumed.startswith("t: 3 versions removed, 1 kept, ")
    assert appended == "t v4: 1 inserted, 0 updated, 0 deleted"


def test_vacuum_deletes_inline_objects_on_a_full_disk(lake, root):
    script = f"""
        set -eu
        mkdir lake; mount -t tmpfs -o size=2m none lake
        {BINARY} create lake/t --schema 'v string'
        for verb in overwrite append; do for i in 1 2 3 4 5 6; do
            (echo v; head -c 9000 /dev/urandom | base64) | {BINARY} $verb lake/t - --format csv
        done; done
        cat /dev/zero >lake/filler 2>&- || true
        {BINARY} vacuum lake --retain 0
        {BINARY} check lake
    """
    done = subprocess.run(
        ["unshare", "--mount", "bash", "-c", script], cwd=lake.work, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "t: 12 versions removed, 1 kept, 5 files deleted" in done.stdout
