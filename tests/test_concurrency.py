"""Many processes at once, and processes that die."""

import json
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from harness import BINARY, RACE_BINARY, glob, query, run, run_plain, stored, wait_until
from samples import people

READERS = [
    lambda folder: pd.read_parquet(folder)["id"].tolist(),
    lambda folder: query(f"SELECT id FROM '{glob(folder)}'")["id"].to_pylist(),
    lambda folder: pl.read_parquet(folder)["id"].to_list(),
]


def test_writers_beside_readers(lake):
    writers, appends, rows = 8, 50, 3
    large = f"id,dt,pad\n-1,large,{random.Random(0).randbytes(1 << 19).hex()}\n"  # enough for passthrough
    flags = ["--format", "csv", "--schema", "id int64, dt string, pad string", "--partition-by", "dt"]
    run("create", lake / "t", "-", *flags, input=large)
    folders = [lake.mount() / "t/latest", lake.mount("--no-passthrough") / "t/latest"]
    finished = threading.Event()

    def write(writer):
        written, append = (
            {},
            run_plain if writer else run,
        )  # one is enough for the race detector, which is slow
        for n in range(writer * appends, (writer + 1) * appends):
            ids = range(n * rows, (n + 1) * rows)
            text = "id,dt\n" + "".join(f"{i},{i % 2}\n" for i in ids)  # two files in each commit
            done = append("append", lake / "t", "-", "--format", "csv", "--json", input=text)
            written[json.loads(done.stdout)["version"]] = ids
        return written

    def read(number):
        reads = []
        while not finished.is_set():
            first, *ids = sorted(READERS[number](folders[number % 2]))
            assert first == -1
            reads.append(ids)
        return reads

    with ThreadPoolExecutor(writers + len(READERS)) as pool:
        readers = [pool.submit(read, number) for number in range(len(READERS))]
        try:
            by_version = {v: ids for written in pool.map(write, range(writers)) for v, ids in written.items()}
        finally:
            finished.set()

    assert sorted(by_version) == list(range(1, 401))
    in_order = [i for version in sorted(by_version) for i in by_version[version]]
    for reader in readers:
        sizes = [len(ids) for ids in reader.result()]
        assert sizes == sorted(sizes)
        assert len(set(sizes)) > 2, "the reader did not overlap with the writers"
        for ids in reader.result():
            assert len(ids) % rows == 0
            assert ids == sorted(in_order[: len(ids)])
    for reader in READERS:
        assert sorted(reader(folders[0])) == list(range(-1, writers * appends * rows))
    times = [commit["time"] for commit in lake.history("t")]
    assert times == sorted(set(times), reverse=True)


def race(count, *args):
    command = [RACE_BINARY, *args]
    started = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for _ in range(count)
    ]
    return [(process.communicate()[0], process.returncode) for process in started]


def test_one_of_several_equal_writes_wins(lake):
    file = lake.file(people(range(1000)))
    assert Counter(status for _, status in race(6, "create", lake / "t", file)) == {0: 1, 1: 5}
    assert Counter(status for _, status in race(6, "append", lake / "t", file, "--if-version", "0")) == {
        0: 1,
        3: 5,
    }
    results = race(6, "append", lake / "t", file, "--txn-id", "once", "--json")
    ((_, status),) = {(output.replace(b',"repeated":true', b""), status) for output, status in results}
    assert status == 0 and sum(b'"repeated":true' in output for output, _ in results) == 5
    assert [commit["rows"] for commit in lake.history("t")] == [3000, 2000, 1000]
    assert len(stored(lake, ".parquet")) == 3


def test_a_killed_writer_leaves_the_old_version_or_the_new(lake):
    rng = random.Random(3)
    files = [lake.file(people(range(n * 3000, (n + 1) * 3000))) for n in range(3)]
    run("create", lake / "t", files[0], "--partition-by", "dt")
    mount = lake.mount()
    version, state, outcomes, delay = 0, list(range(3000)), Counter(), 0.01
    for _ in range(150):
        n, operation = rng.randrange(3), rng.choice(["append", "overwrite"])
        writer = subprocess.Popen([BINARY, operation, lake / "t", files[n]], stdout=subprocess.DEVNULL)
        time.sleep(delay * rng.uniform(0.5, 1.5))
        writer.kill()
        acknowledged = writer.wait() == 0

        now = int((mount / "t/version").read_text())
        assert now == version + 1 or (now == version and not acknowledged)
        committed = now > version
        if committed:
            version = now
            state = sorted((state if operation == "append" else []) + list(range(n * 3000, (n + 1) * 3000)))
        assert sorted(pq.read_table(mount / "t/latest", columns=["id"])["id"].to_pylist()) == state
        outcomes[committed] += 1
        delay *= 0.9 if committed else 1.1  # closes in on the moment of the commit, on any machine
    assert min(outcomes[True], outcomes[False]) >= 20
    assert len(lake.history("t")) == version + 1


def test_a_killed_first_create_can_be_repeated(lake):
    rng, file, delay = random.Random(4), lake.file(people(range(10))), 0.005
    for attempt in range(40):
        table = lake.work / f"lake{attempt}" / "t"
        command = ["create", table, file, "--txn-id", "first"]
        writer = subprocess.Popen([BINARY, *command], stdout=subprocess.DEVNULL)
        time.sleep(delay * rng.uniform(0.5, 1.5))
        writer.kill()
        delay *= 0.8 if writer.wait() == 0 else 1.1
        line = run(*command, binary=BINARY).stdout
        assert line.replace(" (repeated)", "") == "t v0: 10 inserted, 0 updated, 0 deleted\n"
        assert len(json.loads(run("show", table, "--json", binary=BINARY).stdout)) == 10


def test_an_interrupted_writer_cleans_up(lake):
    run("create", lake / "t", "--schema", "id int64")
    before = lake.contents()
    command = [RACE_BINARY, "append", lake / "t", "-", "--format", "csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as writer:
        writer.stdin.write(b"id\n1\n")
        writer.stdin.flush()
        wait_until((lake / "_tmp").exists, "the writer is reading")
        writer.send_signal(signal.SIGINT)
        assert writer.wait(60) == 1
        assert b"interrupted" in writer.stderr.read()
    assert lake.contents() == before


@pytest.mark.parametrize("merge", ["on-read", "on-write"])
def test_upserts_of_the_same_keys_beside_readers(lake, merge):
    writers, rounds, keys = 6, 8, 20
    run("create", lake / "t", "--schema", "id int64, by int64", "--key", "id", "--merge", merge)
    t, finished = lake.mount() / "t", threading.Event()

    def write(writer):
        written = {}
        for n in range(writer * rounds, (writer + 1) * rounds):
            ids = random.Random(n).sample(range(keys), 5) + [keys + n % rounds]  # all add this key at once
            text = "id,by\n" + "".join(f"{i},{n}\n" for i in ids)
            done = run("upsert", lake / "t", "-", "--format", "csv", "--json", input=text)
            written[json.loads(done.stdout)["version"]] = dict.fromkeys(ids, n)
        return written

    def read(folder):
        return sorted(pl.read_parquet(folder).rows())

    def keep_reading():
        return list(iter(lambda: None if finished.is_set() else read(t / "latest"), None))

    with ThreadPoolExecutor(writers + 1) as pool:
        reader = pool.submit(keep_reading)
        try:
            by_version = {v: rows for done in pool.map(write, range(writers)) for v, rows in done.items()}
        finally:
            finished.set()

    model, versions = {}, [[]]
    for version in range(1, writers * rounds + 1):
        model |= by_version[version]
        versions.append(sorted(model.items()))
        assert read(t / f"v{version}") == versions[-1]
    assert len({versions.index(rows) for rows in reader.result()}) > 2


def test_one_of_several_upserts_with_one_transaction_id_commits(lake):
    run("create", lake / "t", lake.file(people([1])), "--key", "id")
    results = race(6, "upsert", lake / "t", lake.file(people([1, 2], "new")), "--txn-id", "once")
    line = b"t v1: 1 inserted, 1 updated, 0 deleted"
    assert Counter(results) == {(line + b"\n", 0): 1, (line + b" (repeated)\n", 0): 5}
    assert len(lake.history("t")) == 2
    assert len(stored(lake, ".parquet")) == 2


def test_a_writer_waits_for_the_turn_of_a_live_process_only(lake):
    run("create", lake / "t", lake.file(people([1])), "--key", "id")
    run("upsert", lake / "t", lake.file(people([2])))
    (lock,) = lake.dir.rglob("?" * 32 + ".lock")
    hold = f"import fcntl; f = open('{lock}'); fcntl.flock(f, fcntl.LOCK_EX); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        command = [RACE_BINARY, "upsert", lake / "t", lake.file(people([3]))]
        writer = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert f"waiting for process {holder.pid} " in writer.stderr.readline()
        assert READERS[0](lake.mount() / "t/latest") == [1, 2]
        holder.kill()
    assert writer.wait(60) == 0
    assert lake.history("t")[0]["rows"] == 3
