"""Nodes and writers die in the middle of a file."""

import errno
import os
import random
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import BINARY, errno_of, run_plain, wait_until, write_csv

ROWS = 5000


@pytest.fixture
def rows(lake, url):
    """Makes an empty table t, and returns 80 MB of rows for it that do not compress."""
    run_plain("init", lake.dir, "--data", url)
    run_plain("create", lake / "t", "--schema", "id int64, blob binary")
    source = random.Random(1)
    return pa.table({"id": range(ROWS), "blob": [source.randbytes(16_000) for _ in range(ROWS)]})


def uploads(cluster, url):
    return {path: status for path, status in cluster.walk(url).items() if "/.lakefs-mount-" in path}


@contextmanager
def paused_in_mid_write(cluster, url, *command, timeout="2m"):
    """Runs a command, and stops it once an unfinished file has a finished block."""
    env = os.environ | {"LAKEFS_MOUNT_TIMEOUT": timeout}
    with subprocess.Popen([BINARY, *command], env=env, stderr=subprocess.PIPE, text=True) as writer:

        def is_in_mid_write():
            assert writer.poll() is None, writer.stderr.read()
            writer.send_signal(signal.SIGSTOP)
            found = any(status["length"] > 0 for status in uploads(cluster, url).values())
            if not found:
                writer.send_signal(signal.SIGCONT)
            return found

        try:
            wait_until(is_in_mid_write, "a block is written")
            yield writer
        finally:
            writer.kill()


def assert_committed(cluster, url, lake, writer, rows):
    writer.send_signal(signal.SIGCONT)
    assert writer.wait(300) == 0, writer.stderr.read()
    assert len(lake.history("t")) == 2 and uploads(cluster, url) == {}
    shutil.rmtree(lake / "_cache")
    run_plain("export", lake / "t", lake.work / "out.parquet")
    assert pq.read_table(lake.work / "out.parquet").sort_by("id").equals(rows)


def test_a_write_survives_a_restart_of_the_name_node(cluster, url, lake, rows):
    with paused_in_mid_write(cluster, url, "append", lake / "t", lake.file(rows)) as writer:
        node = cluster.name_nodes[cluster.active]
        node.stop()
        writer.send_signal(signal.SIGCONT)
        node.start()
        cluster.activate(cluster.active)
        assert_committed(cluster, url, lake, writer, rows)


def test_a_write_and_a_mount_survive_a_failover(cluster, url, lake, rows):
    write_csv("create", lake / "small", "id 1")
    shutil.rmtree(lake / "_cache")
    impatient = os.environ | {"LAKEFS_MOUNT_TIMEOUT": "2s"}
    latest = lake.mount(binary=BINARY, env=impatient) / "small/latest"
    (file,) = latest.iterdir()
    node = cluster.name_nodes[cluster.active]
    with paused_in_mid_write(cluster, url, "append", lake / "t", lake.file(rows)) as writer:
        node.stop()
        writer.send_signal(signal.SIGCONT)
        assert errno_of(file.read_bytes) == errno.EIO
        assert (
            "HADOOP_CONF_DIR" in write_csv("append", lake / "small", "id 2", env=impatient, status=1).stderr
        )
        cluster.activate(1 - cluster.active)
        assert pq.read_table(latest)["id"].to_pylist() == [1]
        assert_committed(cluster, url, lake, writer, rows)
    node.start()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "frozen"])
def test_writes_and_reads_go_on_without_a_data_node(cluster, url, lake, rows, ending, monkeypatch):
    cluster.wait_for_data_nodes()
    node = cluster.data_nodes[0]
    try:
        with paused_in_mid_write(cluster, url, "append", lake / "t", lake.file(rows), timeout="8s") as writer:
            node.process.send_signal(ending)
            assert_committed(cluster, url, lake, writer, rows)
        monkeypatch.setenv("LAKEFS_MOUNT_TIMEOUT", "4s")
        write_csv("create", lake / "small", "id 1")  # the name node still offers the node
    finally:
        node.process.send_signal(signal.SIGCONT)
        if ending == signal.SIGKILL:
            node.stop()
            node.start()


def test_vacuum_removes_what_a_killed_writer_left(cluster, url, lake, rows):
    cluster.wait_for_data_nodes()
    with paused_in_mid_write(cluster, url, "append", lake / "t", lake.file(rows)):
        run_plain("vacuum", lake / "t")
        assert uploads(cluster, url)
    run_plain("vacuum", lake / "t")
    assert uploads(cluster, url) == {} and len(lake.history("t")) == 1


def test_an_export_takes_over_from_a_killed_one(cluster, url, lake, rows):
    run_plain("append", lake / "t", lake.file(rows))
    cluster.web("PUT", f"{url}-out", "MKDIRS")
    export = ["export", lake / "t", f"{url}-out/t.parquet"]
    with paused_in_mid_write(cluster, f"{url}-out", *export):
        pass
    run_plain(*export)
    assert cluster.files(f"{url}-out") == [f"{url}-out/t.parquet"]
    assert pq.read_table(pa.BufferReader(cluster.read(f"{url}-out/t.parquet"))).equals(rows)
