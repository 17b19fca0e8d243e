"""The rules of the mount, as the kernel shows them to programs."""

import errno
import fcntl
import json
import mmap
import os
import random
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import RACE_BINARY, errno_of, is_mounted, kernel_has_passthrough, run, wait_until
from samples import people


def ids(folder):
    return sorted(pq.read_table(folder)["id"].to_pylist())


@pytest.fixture
def mount(lake):
    run("create", lake / "t", lake.file(people([0])), "-m", "first")
    run("append", lake / "t", lake.file(people([1, 2])), "--txn-id", "b")
    return lake.mount()


def test_layout_and_documents(lake, mount):
    assert os.listdir(mount.point) == ["t"]
    names = ["at", "changes", "commits", "diff", "incremental", "latest", "table.json", "tags", "v0", "v1"]
    assert sorted(os.listdir(mount / "t")) == [*names, "version", "write"]
    assert os.listdir(mount / "t/at") == ["part-read-one-version-such-as-latest.parquet"]
    assert (mount / "t/version").read_text() == "1\n"
    table = json.loads((mount / "t/table.json").read_text())
    assert (table["rows"], table["key"], table["options"], len(table["id"])) == (
        3,
        [],
        {"merge": "on-read"},
        32,
    )
    assert table["schema"][0] == {"id": 1, "name": "id", "type": "int64", "nullable": True}
    commits = [json.loads(file.read_text()) for file in sorted((mount / "t/commits").iterdir())]
    assert commits == lake.history("t")[::-1]
    assert commits[0]["message"] == "first"
    expected = {
        "version": 1,
        "operation": "append",
        "inserted": 2,
        "updated": 0,
        "deleted": 0,
        "rows": 3,
        "txn_id": "b",
    }
    assert commits[1].items() >= expected.items()
    assert commits[0]["time"] < commits[1]["time"]


def test_names_that_do_not_exist(mount):
    newer = sorted(os.listdir(mount / "t/v1"))[-1]
    for name in [
        "T",
        "u",
        "t/v2",
        "t/v01",
        "t/v-1",
        "t/0",
        "t/commits/2.json",
        "t/at/soon",
        "t/at/v0",
        "t/at/2001-01-01",
        "t/latest/other.parquet",
        f"t/{newer}",
        "t/latest/_metadata",
    ]:
        with pytest.raises(FileNotFoundError):
            os.stat(mount / name)
    for name in (f"t/v0/{newer}", "t/latest/part-0000000001.0000000000000000.parquet"):
        assert errno_of(os.open, mount / name, os.O_RDONLY) == errno.ESTALE


def test_time_travel_survives_copying_the_lake(lake, mount):
    first, second = (commit["time"] for commit in lake.history("t")[::-1])
    subprocess.run(["cp", "-r", lake.dir, lake.work / "copy"], check=True)
    lake.dir = lake.work / "copy"
    for at in (mount / "t/at", lake.mount() / "t/at"):
        assert ids(at / first) == [0]
        assert ids(at / first.removesuffix("Z")) == [0]
        assert ids(at / first.replace("Z", "+00:00")) == [0]
        assert not (at / first.replace("Z", "+00:01")).exists()
        assert ids(at / second) == [0, 1, 2]
        assert ids(at / "2999-01-01") == [0, 1, 2]


def test_a_commit_shows_at_once(lake, mount):
    listing = os.open(mount / "t/latest", os.O_RDONLY)
    for version in range(2, 12):
        assert not (mount / f"t/v{version}").exists()
        assert not (mount / f"new{version}").exists()
        run("append", mount / "t", lake.file(people([version + 1])))
        run("create", mount / f"new{version}", "--schema", "id int")
        assert (mount / "t/version").read_text() == f"{version}\n"
        assert json.loads((mount / "t/table.json").read_text())["rows"] == version + 2
        assert ids(mount / f"t/v{version}") == ids(mount / "t/latest") == list(range(version + 2))
        assert os.listdir(listing) == os.listdir(mount / f"t/v{version}")
        assert (mount / f"new{version}").is_dir()
    os.close(listing)


def test_a_name_means_one_content(lake, mount):
    def described(folder):
        return {f.name: (f.stat().st_size, f.stat().st_mtime_ns, f.read_bytes()) for f in folder.iterdir()}

    listed = described(mount / "t/latest")
    assert described(mount / "t/v0").items() < listed.items()
    run("overwrite", lake / "t", lake.file(people([])), "--allow-empty")
    listed |= described(mount / "t/latest")
    run("append", lake / "t", lake.file(people([9])))

    assert len(listed) == 3
    assert not listed.keys() & described(mount / "t/latest").keys()
    for later in (mount, lake.mount()):
        for name, (size, mtime, content) in listed.items():
            file = later / "t/latest" / name
            assert (file.stat().st_size, file.stat().st_mtime_ns, file.read_bytes()) == (size, mtime, content)
            assert errno_of((later / "t/v3" / name).read_bytes) == errno.ESTALE


def test_a_long_listing_is_one_version(lake):
    rows = pa.table({"id": range(600)})
    run("create", lake / "t", lake.file(rows), "--partition-by", "id")
    mount = lake.mount()
    with os.scandir(mount / "t/latest") as entries:
        names = [next(entries).name]
        run("overwrite", lake / "t", lake.file(rows))
        names += [entry.name for entry in entries]
    assert names == os.listdir(mount / "t/v0")


def test_copies_are_writable_but_the_mount_is_not(lake, mount):
    (file,) = (mount / "t/v0").iterdir()
    assert os.lstat(mount / "t/latest").st_mode == stat.S_IFDIR | 0o755
    assert os.lstat(file).st_mode == stat.S_IFREG | 0o644
    subprocess.run(["cp", "-a", mount / "t", lake.work / "out"], check=True)
    assert ids(lake.work / "out/latest") == [0, 1, 2]
    for attempt in [
        lambda: open(file, "r+b"),
        lambda: open(mount / "t/latest/new.parquet", "wb"),
        lambda: os.truncate(file, 0),
        lambda: os.chmod(file, 0o600),
        lambda: os.unlink(file),
        lambda: os.rename(mount / "t", mount / "u"),
        lambda: os.mkdir(mount / "u"),
        lambda: os.rmdir(mount / "t/v0"),
        lambda: os.symlink("t", mount / "u"),
        lambda: os.link(file, mount / "t/u"),
        lambda: os.mkfifo(mount / "t/u"),
        lambda: os.open(file, os.O_RDONLY | os.O_TRUNC),
        lambda: os.open(mount / "t", os.O_WRONLY | os.O_TMPFILE),
        lambda: os.rmdir(mount / "t/write"),
        lambda: os.rename(file, mount / "t/write/append/moved.parquet"),
    ]:
        with pytest.raises(OSError) as raised:
            attempt()
        assert raised.value.errno == errno.EROFS
    assert os.access(file, os.R_OK) and not os.access(file, os.W_OK) and not os.access(file, os.X_OK)


def random_table(lake):
    """Makes a table of one file of 16 MB, and returns the stored bytes."""
    rng = random.Random(2)
    run(
        "create",
        lake / "t",
        lake.file(pa.table({"id": range(16_000), "noise": [rng.randbytes(1000) for _ in range(16_000)]})),
    )
    (stored,) = (lake / "_data").rglob("*.parquet")
    return stored.read_bytes()


def test_a_read_that_nearly_fills_a_pipe_is_not_cut_short(lake):
    expected = random_table(lake)
    (path,) = (lake.mount("--no-passthrough") / "t/latest").iterdir()
    with open(path, "rb", buffering=0) as file:
        for pipe in (256 << 10, 512 << 10):
            start, size = 4000, pipe - 4200
            assert len(os.pread(file.fileno(), size, start)) == size
        assert os.pread(file.fileno(), size, start) == expected[start : start + size]


@pytest.mark.parametrize("flags", [[], ["--no-passthrough"]])
@pytest.mark.parametrize("spliced", [False, True])
def test_seeks_mmap_parallel_reads_and_statfs(lake, flags, spliced):
    expected = random_table(lake)
    if spliced:
        run("append", lake / "t", lake.file(pa.table({"id": pa.array([None], pa.int64())})))
        run("export", lake / "t", lake.work / "out")
        stored, expected = expected, min((lake.work / "out").iterdir()).read_bytes()
        assert expected != stored
    mount = lake.mount(*flags)
    path = min((mount / "t/latest").iterdir())

    def read_somewhere(seed):
        rng = random.Random(seed)
        with open(path, "rb", buffering=0) as file:
            for _ in range(20):
                start, size = rng.randrange(len(expected)), rng.randrange(1 << 20)
                assert os.pread(file.fileno(), size, start) == expected[start : start + size]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(read_somewhere, range(16)))
    with open(path, "rb") as file:
        assert file.seek(-4, os.SEEK_END) == len(expected) - 4
        assert file.read(100) == b"PAR1"
        assert os.pread(file.fileno(), 10, len(expected) + 5000) == b""
        for sharing in (mmap.MAP_SHARED, mmap.MAP_PRIVATE):
            with mmap.mmap(file.fileno(), 0, sharing, mmap.PROT_READ) as mapped:
                assert mapped[:] == expected
    ours, disk = os.statvfs(path), os.statvfs(lake.dir)
    assert (ours.f_blocks, ours.f_frsize, ours.f_namemax) == (disk.f_blocks, disk.f_frsize, 255)


def requests_to(mount):
    with open(f"/proc/{mount.process.pid}/io") as counters:
        return int(dict(line.split(": ") for line in counters)["syscr"])


@pytest.mark.parametrize("passthrough", [True, False])
def test_passthrough_keeps_reads_out_of_the_mount_process(root, lake, passthrough):
    if not kernel_has_passthrough() and not os.environ.get("CI"):
        pytest.skip("passthrough needs Linux 6.9")
    expected = random_table(lake)
    mount = lake.mount(*([] if passthrough else ["--no-passthrough"]))
    (path,) = (mount / "t/latest").iterdir()
    # An open verifies a large file only for a reader with one thread, which this process is not.
    subprocess.run(["head", "-c0", path], check=True)
    with open(path, "rb", buffering=0) as file:
        before = requests_to(mount)
        assert os.pread(file.fileno(), len(expected), 0) == expected
        served = requests_to(mount) - before
    assert served < 8 if passthrough else served >= 30


def test_a_small_file_costs_no_request_for_each_fstat(mount):
    (path,) = (mount / "t/v0").iterdir()
    with open(path, "rb", buffering=0) as file:
        before = requests_to(mount)
        for _ in range(200):  # as DuckDB reads
            assert os.pread(file.fileno(), 4, os.fstat(file.fileno()).st_size - 4) == b"PAR1"
        assert requests_to(mount) - before < 50


def test_a_damaged_lake_is_an_io_error_not_a_missing_file(lake, mount):
    for stored in (lake / "_data").rglob("*.parquet"):
        os.truncate(stored, 100)
    (file,) = (mount / "t/v0").iterdir()
    for damage in (lambda: None, (lake / "_meta/meta.db").unlink):
        damage()
        with pytest.raises(OSError) as raised:
            file.read_bytes()
        assert raised.value.errno == errno.EIO
    assert "it has 100 bytes" in mount.log.read_text()
    assert "meta.db" in mount.log.read_text()


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_unmounts_even_when_busy(mount, signum):
    busy = os.open(mount / "t", os.O_RDONLY)
    mount.process.send_signal(signum)
    assert mount.process.wait(60) == 0
    assert not is_mounted(mount.point)
    os.close(busy)


def test_a_signal_leaves_a_later_mount_alone(lake, mount):
    busy = os.open(mount / "t", os.O_RDONLY)
    run("unmount", "--lazy", mount.point)
    run("mount", lake.dir, mount.point, "--daemon")
    mount.process.terminate()
    assert mount.process.wait(60) == 0
    assert ids(mount / "t/v0") == [0]
    os.close(busy)


def test_a_daemon_keeps_none_of_its_callers_files(lake, mount):
    run("unmount", mount.point)
    mount.process.wait(60)
    reading, writing = os.pipe2(os.O_NONBLOCK)
    run("mount", lake.dir, mount.point, "--daemon", pass_fds=[writing])
    os.close(writing)
    assert os.read(reading, 1) == b""
    os.close(reading)


def test_waiting_for_a_stuck_process_names_it_and_can_be_interrupted(lake, mount):
    holder = f"waiting for process {os.getpid()} "
    with open(lake / "_meta/meta.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        reader = subprocess.Popen(["cat", mount / "t/version"])
        wait_until(lambda: holder in mount.log.read_text(), "the mount says whom it waits for")
        reader.terminate()
        assert reader.wait(60) == -signal.SIGTERM

        command = [RACE_BINARY, "append", lake / "t", lake.file(people([3]))]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as writer:
            assert holder in writer.stderr.readline()
            writer.terminate()
            assert writer.wait(60) == 1
    assert (mount / "t/version").read_text() == "1\n"


def test_a_daemon_replaces_a_dead_mount(lake, mount):
    assert "already mounted" in run("mount", lake.dir, mount.point, "--daemon", status=1).stderr
    mount.process.kill()
    mount.process.wait()
    with pytest.raises(OSError) as raised:
        os.listdir(mount.point)
    assert raised.value.errno == errno.ENOTCONN

    run("mount", "lake", mount.point.name, "--daemon", cwd=lake.work)
    assert ids(mount / "t/latest") == [0, 1, 2]
    busy = os.open(mount / "t", os.O_RDONLY)
    assert "in use" in run("unmount", mount.point, status=1).stderr
    os.close(busy)
    run("unmount", mount.point)
    wait_until(lambda: not is_mounted(mount.point), "it is unmounted")
    assert "no lake is mounted" in run("unmount", mount.point, status=1).stderr


def test_awkward_lake_path(lake):
    lake.dir = lake.work / "a lake, with 'odd' \\ name"
    run("create", lake / "it's a table", lake.file(people([1])))
    mount = lake.mount()
    run("append", mount / "it's a table", lake.file(people([2])))
    assert ids(mount / "it's a table/latest") == [1, 2]


def test_bad_mount_points(lake, mount):
    assert "not empty" in run("mount", lake.dir, lake.work, status=1).stderr
    assert "inside the lake" in run("mount", lake.dir, lake / "mnt", status=1).stderr
    assert "not a lake" in run("mount", lake.work / "none", lake.work / "m", "--daemon", status=1).stderr
