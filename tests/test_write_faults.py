"""Writers and mounts that die, and many writers at once."""

import errno
import fcntl
import json
import os
import random
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import BINARY, Table, errno_of, is_mounted, run, wait_until
from samples import people, people_csv

# Writes all but the last row of a file, says so, and waits. The thread is there as it would be with pandas.
HALF_WAY = """
import os, sys, threading, time
threading.Thread(target=time.sleep, args=[600], daemon=True).start()
os.write(os.open(sys.argv[2], os.O_WRONLY | os.O_CREAT), open(sys.argv[1], "rb").read()[:-20])
print(flush=True)
sys.stdin.read()
"""


@contextmanager
def writing_half(source, target):
    command = [sys.executable, "-c", HALF_WAY, source, target]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        assert writer.stdout.readline() == b"\n"
        yield writer
        writer.kill()


@pytest.fixture
def sources(lake):
    (lake.work / "rows.csv").write_text(people_csv([1, 2, 3]))
    return lake.work / "rows.csv", lake.file(people([1, 2, 3]))


@contextmanager
def commits_held(lake, table):
    """Keeps the table's commits waiting. It gives a function that returns once one does."""
    table_id = json.loads((table.mount / "t/table.json").read_text())["id"]

    def count():
        return table.mount.log.read_text().count("waiting for")

    with open(lake / f"_meta/{table_id}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        before = count()
        yield lambda: wait_until(lambda: count() > before, "a commit waits")


def crash(lake, table):
    table.mount.process.kill()
    table.mount.process.wait()
    run("unmount", "--lazy", table.mount.point)
    return Table(lake.mount())


def test_a_killed_writer_commits_nothing(table, sources):
    for source in sources:
        with writing_half(source, table / "append" / source.name):
            pass
        assert "was ended by SIGKILL" in table.reason(source.name)
        assert (table / "rejected" / source.name).read_bytes() == source.read_bytes()[:-20]
    assert table.version() == 0


def test_an_interrupted_rsync_commits_nothing(lake, table):
    (lake.work / "a.csv").write_text("id\n" + "1\n" * 2_000_000)
    for folder, flags in [("append", "-aP"), ("overwrite", "--partial")]:
        command = ["rsync", flags, "--bwlimit=1000", lake.work / "a.csv", table / folder]
        with subprocess.Popen(command, start_new_session=True) as rsync:
            waiting = table / folder
            wait_until(lambda w=waiting: any(p.stat().st_size for p in w.iterdir()), "rsync has written")
            os.killpg(rsync.pid, signal.SIGINT)
        wait_until(lambda: "a.csv" in table.list("rejected") or table.version(), "rsync has renamed")
        assert "was interrupted" in table.reason("a.csv")
        assert errno_of(os.rename, table / "rejected/a.csv", table / "append/a.csv") == errno.EBADMSG
        subprocess.run(["rm", *(table / "rejected").iterdir()], check=True)
    assert table.version() == 0

    (lake.work / "a.csv").write_text("id\n1\n")
    os.utime(lake.work / "a.csv", (0, 0))  # the time that rsync gives to a file that it has not finished
    for flags in ("-P", "-aP"):
        subprocess.run(["rsync", flags, lake.work / "a.csv", table / "append"], check=True)
    assert table.ids() == [0, 1, 1]


def test_a_script_that_fails_commits_nothing(lake, table):
    for number, script in enumerate(
        [
            '{ echo id; echo 1; kill -9 $$; } > "$1"',
            '{ /bin/echo id; /bin/echo 1; kill $$; } > "$1"',
            'set -e; exec > "$1"; echo id; echo 1; false; echo 2',
            '{ echo id; sh -c "echo 1; kill -9 \\$\\$"; echo 2; } > "$1"',
            '{ echo id; sh -c "/bin/echo 1; kill -9 \\$\\$"; } > "$1"',
            '{ echo id; echo 1; sh -c "kill -9 0"; } > "$1"',
            'exec 3> "$1"; echo id >&3; echo 1 >&3; sleep 600 & exec 3>&-; kill -9 $!',
            'set -e; { echo id; echo 1; sh -c "kill \\$\\$"; } > "$1"',
            '"$2" -c "print(\'id\\n1\'); 1 / 0" > "$1"',
        ]
    ):
        for program in ("bash", "dash"):
            name = f"{program}{number}.csv"
            command = [program, "-c", script, "-", table / "append" / name, sys.executable]
            subprocess.run(command, capture_output=True, start_new_session=True)
            wait_until(lambda name=name: name in table.list("rejected") or table.version(), "it has ended")
            assert table.version() == 0, script
            assert "before it closed the file" in table.reason(name)


def test_a_writer_that_is_still_dying_keeps_the_file_from_committing(lake, table):
    # Its exit closes a file in a second mount first, and waits there, with no descriptor left to show.
    slow = Table(lake.mount())
    script = """
import os, sys, time
first, file, last = (os.open(path, os.O_WRONLY | os.O_CREAT) for path in sys.argv[1:])
os.write(file, b"id\\n1\\n"), os.close(os.dup(file))
if os.fork() == 0:
    os.close(first), os.close(last), print(flush=True), sys.stdin.readline()
    os.close(file), print(flush=True), os._exit(0)
time.sleep(600)
"""
    command = [sys.executable, "-c", script, slow / "staging/a", table / "append/a.csv", slow / "staging/b"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as writer:
        writer.stdout.readline()
        slow.mount.process.send_signal(signal.SIGSTOP)
        try:
            threads = Path(f"/proc/{slow.mount.process.pid}/task")
            wait_until(
                lambda: all("State:\tT" in path.read_text() for path in threads.glob("*/status")),
                "the second mount has stopped",
            )
            writer.kill()
            status = Path(f"/proc/{writer.pid}/status")
            wait_until(lambda: "FDSize:\t0\n" in status.read_text(), "it is exiting")
            writer.stdin.write(b"\n")
            assert writer.stdout.readline() == b"\n"
        finally:
            slow.mount.process.send_signal(signal.SIGCONT)
    assert table.version() == 0
    assert "SIGKILL" in table.reason("a.csv")


def test_a_child_that_ends_badly_in_the_usual_way_spoils_nothing(table):
    script = "echo id; seq 3 | while read i; do [ $i -lt 3 ] && echo $i; done; yes | head -n 0; echo 3"
    with open(table / "append/a.csv", "w") as file:
        subprocess.run(["bash", "-c", script], stdout=file, check=True)
    script = """
import multiprocessing, sys
with open(sys.argv[1], "w") as file, multiprocessing.get_context("fork").Pool(2) as pool:
    print("id", *pool.map(abs, [4, 5]), sep="\\n", file=file)
"""
    subprocess.run([sys.executable, "-c", script, table / "append/a.csv"], check=True)
    assert table.ids() == [0, 1, 2, 3, 4, 5]


def test_a_file_that_another_mount_has_committed_takes_no_more(lake, table):
    other = Table(lake.mount())
    (table / "staging/a.csv").write_text("id\n1\n")
    late = os.open(table / "staging/a.csv", os.O_WRONLY | os.O_APPEND)
    os.rename(other / "staging/a.csv", other / "append/a.csv")
    assert errno_of(os.write, late, b"2\n") == errno_of(os.close, late) == errno.EIO
    assert table.ids() == [0, 1]


def test_what_a_killed_writer_left_in_staging_is_refused_until_it_is_written_again(table, sources):
    job = table / "staging/job"
    job.mkdir()
    with writing_half(sources[0], job / "a.csv"):
        pass
    with open(job / "a.csv", "a") as file:
        file.write("\n4,person 4,20260301\n")
    assert errno_of(os.rename, job, table / "append/job") == errno.EBADMSG
    assert "job/a.csv: it was not written to its end" in table.reason("job")
    (table / "rejected/job").rename(job)
    (job / "a.csv").write_text(people_csv([7]))
    job.rename(table / "append/job")
    assert table.ids() == [0, 7]


def test_removing_a_file_before_its_close_commits_nothing(table):
    file = os.open(table / "append/a.csv", os.O_WRONLY | os.O_CREAT)
    os.write(file, b"id\n1\n")
    assert errno_of(os.rename, table / "append/a.csv", table / "append/b.csv") == errno.EBUSY
    assert errno_of(os.truncate, table / "append/a.csv", 3) == errno.EBUSY
    os.unlink(table / "append/a.csv")
    assert errno_of(os.close, file) == errno.EIO

    file = os.open(table / "append/a.csv", os.O_WRONLY | os.O_CREAT)
    os.write(file, b"id\n1\n")
    subprocess.run(["rm", table / "append/a.csv"], check=True)
    assert errno_of(os.close, file) == errno.EIO
    assert table.version() == 0


def test_writers_of_one_name_do_not_disturb_each_other(lake, table, sources):
    name = table / "append/a.csv"
    with open(name, "w", buffering=1) as file:
        file.write("id\n7\n")
        subprocess.run(["install", sources[0], name], check=True)
        assert subprocess.run(["bash", "-c", 'printf "id\\nten\\n" | cat > "$0"', name]).returncode == 1
    name.chmod(0o600)
    assert table.ids() == [0, 1, 2, 3, 7]

    script = (
        "import duckdb, sys\nfor _ in range(8): duckdb.read_parquet(sys.argv[1]).write_parquet(sys.argv[2])"
    )
    command = [sys.executable, "-c", script, sources[1], table / "append/a.parquet"]
    writers = [subprocess.Popen(command) for _ in range(3)]
    assert [writer.wait(60) for writer in writers] == [0, 0, 0]
    assert table.version() == 2 + 3 * 8


def test_a_table_that_is_stuck_stops_no_other(lake, table, sources):
    run("create", lake / "u", sources[1])
    with commits_held(lake, table) as wait_for_commit:
        stuck = [subprocess.Popen(["cp", sources[1], table / "append"]) for _ in range(10)]
        wait_for_commit()
        subprocess.run(["cp", sources[1], table.mount / "u/write/append"], check=True, timeout=60)
    assert [writer.wait(60) for writer in stuck] == [0] * 10
    assert table.version() == 10


def test_a_damaged_lake_is_not_blamed_on_the_input(lake):
    run("create", lake / "t", lake.file(people([0])), "--key", "id")
    (index,) = (lake / "_data").rglob("*.index")
    index.write_bytes(b"")
    table = Table(lake.mount())
    (table / "staging/a.csv").write_text(people_csv([0]))
    assert errno_of(os.rename, table / "staging/a.csv", table / "upsert/a.csv") == errno.EIO
    assert (table.list("staging"), table.list("rejected")) == (["a.csv"], [])
    assert index.name in table.mount.log.read_text()


def test_a_killed_mount_commits_nothing_and_loses_nothing(lake, table, sources):
    for name in ("whole", "cut", "moved"):
        (table / "staging" / name).mkdir()
        (table / "staging" / name / "a.csv").write_text(people_csv([9]))
    assert errno_of((table / "append/bad.csv").write_text, "id\nten\n") == errno.EINVAL
    with (
        writing_half(sources[0], table / "append/a.csv"),
        writing_half(sources[1], table / "append/a.parquet"),
        writing_half(sources[0], table / "staging/cut/b.csv"),
        commits_held(lake, table) as wait_for_commit,
    ):
        mover = subprocess.Popen(["mv", table / "staging/moved", table / "append"])
        wait_for_commit()
        assert Table(lake.mount()).list("rejected") == [
            "bad.csv",
            "bad.csv.error",
        ]  # it leaves a live one alone
        table = crash(lake, table)
    assert mover.wait() == 1
    assert (table.version(), table.list("staging")) == (0, ["cut", "moved", "whole"])
    assert "the mount died" in table.reason("a.csv") and "the mount died" in table.reason("a.parquet")
    assert '"ten"' in table.reason("bad.csv")
    assert errno_of(os.rename, table / "staging/cut", table / "append/cut") == errno.EBADMSG
    assert errno_of(os.rename, table / "rejected/a.csv", table / "append/a.csv") == errno.EBADMSG
    for name in ("whole", "moved"):
        os.rename(table / "staging" / name, table / "append" / name)
    assert table.ids() == [0, 9, 9]


def test_a_writer_that_waits_can_be_killed_but_not_disturbed(lake, table, sources):
    with commits_held(lake, table) as wait_for_commit:
        killed = subprocess.Popen(["cp", sources[1], table / "append/killed.parquet"])
        wait_for_commit()
        killed.terminate()
        assert killed.wait(60) == -signal.SIGTERM
    assert "killed before the commit" in table.reason("killed.parquet")

    script = (
        "import shutil, signal, sys; signal.signal(signal.SIGUSR1, lambda *_: 0); shutil.copy(*sys.argv[1:])"
    )
    with commits_held(lake, table) as wait_for_commit:
        patient = subprocess.Popen([sys.executable, "-c", script, sources[1], table / "append"])
        wait_for_commit()
        patient.send_signal(signal.SIGUSR1)
        assert table.ids() == [0]
    assert patient.wait(60) == 0
    assert table.ids() == [0, 1, 2, 3]


def test_a_signal_lets_a_commit_finish_and_gives_up_open_files(lake, table, sources):
    with writing_half(sources[0], table / "append/open.csv"):
        with commits_held(lake, table) as wait_for_commit:
            writer = subprocess.Popen(["cp", sources[1], table / "append"])
            wait_for_commit()
            table.mount.process.terminate()
            wait_until(lambda: not is_mounted(table.mount.point), "it is unmounted")
        assert (writer.wait(60), table.mount.process.wait(60)) == (0, 0)
    table = Table(lake.mount("--read-only"))
    assert table.ids() == [0, 1, 2, 3]
    assert "the mount was stopped" in table.reason("open.csv")


def test_sixteen_writers_beside_readers(lake, table):
    tables, files_each, done = [table, Table(lake.mount())], 6, threading.Event()
    scripts = [
        'cp "$1" "$2/append/same.${1##*.}"',
        'cat "$1" > "$2/append/same.${1##*.}"',
        'rsync "$1" "$2/append/same.${1##*.}"',
        'job=$(mktemp -d -p "$2/staging") && cp "$1" "$job" && mv "$job" "$2/append/"',
    ]

    def write(writer):
        for number in range(writer * files_each, (writer + 1) * files_each):
            ids, source = range(1 + 3 * number, 4 + 3 * number), lake.work / f"{number}.csv"
            if number % 2:
                pq.write_table(people(ids), source := source.with_suffix(".parquet"))
            else:
                source.write_text(people_csv(ids))
            script, target = scripts[writer % 4], tables[writer // 8].write
            subprocess.run(["bash", "-c", script, "-", source, target], check=True)

    def read(table):
        seen = 0
        while not done.wait(0.1):
            ids = table.ids()
            assert len(ids) == len(set(ids)) >= seen and len(ids) % 3 == 1
            seen = len(ids)

    with ThreadPoolExecutor(18) as pool:
        readers = [pool.submit(read, table) for table in tables]
        try:
            list(pool.map(write, range(16)))
        finally:
            done.set()
        for reader in readers:
            reader.result()
    assert (table.version(), table.ids()) == (16 * files_each, list(range(1 + 48 * files_each)))
    assert table.list("rejected") == table.list("staging") == table.list("append") == []


def test_an_upload_is_on_disk_and_not_in_memory(lake):
    run("create", lake / "t", "--schema", "id int64, noise binary")
    table, rng = Table(lake.mount(binary=BINARY)), random.Random(5)
    group = pa.table({"id": range(4000), "noise": [rng.randbytes(1000) for _ in range(4000)]})
    with pq.ParquetWriter(table / "append/large.parquet", group.schema, use_dictionary=False) as writer:
        for _ in range(100):
            writer.write_table(group)
    assert table.commit()["inserted"] == 400_000
    status = Path(f"/proc/{table.mount.process.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 < 200e6
