"""Runs the built binary, and real mounts of it, for the tests."""

import json
import os
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from inline import inline_objects

REPO = Path(__file__).resolve().parent.parent
BINARY = REPO / "bin" / "lakefs-mount"
RACE_BINARY = REPO / "bin" / "lakefs-mount-race"
os.environ["GORACE"] = "halt_on_error=1 atexit_sleep_ms=0"


def run(*args, status=0, binary=RACE_BINARY, **options):
    done = subprocess.run([binary, *map(str, args)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done


def run_plain(*args, **options):
    """Runs the binary without the race detector, which starts several times as fast."""
    return run(*args, binary=BINARY, **options)


def write_csv(command, table, text, *flags, **options):
    """Runs a write whose input has a line for each word of the text."""
    lines = "".join(f"{line}\n" for line in text.split())
    return run_plain(command, table, *flags, "-", "--format", "csv", input=lines, **options)


# A child starts with its parent's peak, so a small parent starts the binary.
MEASURE = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
sys.exit(status)
"""


def run_in_little_memory(*args, status=0, limit=512e6):
    done = run("-c", MEASURE, BINARY, *args, status=status, binary=sys.executable)
    peak = int(done.stdout)
    print(f"peak memory of {args[0]}: {peak / 1e6:.0f} MB")
    assert peak < limit
    return done


def corpus_of(name):
    """Returns a folder of public test data, or skips the test for someone who has none."""
    folder = REPO.parent / "shared" / "corpus" / name
    if not folder.is_dir():
        if os.environ.get("CI") and folder.parents[1].is_dir():
            pytest.fail(f"{folder} is missing")
        pytest.skip(f"the corpus is not at {folder}")
    return folder


def wait_until(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)


def errno_of(action, *args):
    try:
        action(*args)
    except OSError as error:
        return error.errno
    return 0


def kernel_has_passthrough():
    return tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 9)


def is_mounted(point):
    return any(line.split()[4] == str(point) for line in open("/proc/self/mountinfo"))


class Mount:
    """A mount in its own process, which must end cleanly and leak no descriptor."""

    def __init__(self, lake, point, *flags, binary=RACE_BINARY, env=None):
        self.point = point
        self.log = point.with_suffix(".log")
        with open(self.log, "w") as log:
            self.process = subprocess.Popen([binary, "mount", lake, point, *flags], stderr=log, env=env)
        wait_until(lambda: is_mounted(point) or self.process.poll() is not None, "it is mounted")
        assert self.process.poll() is None, self.log.read_text()
        os.listdir(point)

    def __truediv__(self, path):
        return self.point / path

    def open_data_files(self):
        links = []
        for fd in Path(f"/proc/{self.process.pid}/fd").iterdir():
            try:
                links.append(os.readlink(fd))
            except FileNotFoundError:
                continue
        return [link for link in links if link.endswith((".parquet", ".db", ".lock")) or "/_write/" in link]

    def close(self):
        try:
            if self.process.poll() is None:
                wait_until(lambda: not self.open_data_files(), "the mount has closed its files")
                run_plain("unmount", self.point)
                assert self.process.wait(60) == 0, self.log.read_text()
        finally:
            self.process.kill()
            if is_mounted(self.point):
                run("unmount", "--lazy", self.point)
        assert "DATA RACE" not in self.log.read_text(), self.log.read_text()


class Table:
    """The table t in a mount, as its writers see it."""

    def __init__(self, mount):
        self.mount = mount
        self.write = mount / "t/write"

    def __truediv__(self, path):
        return self.write / path

    def version(self):
        return int((self.mount / "t/version").read_text())

    def commit(self):
        return json.loads((self.mount / f"t/commits/{self.version()}.json").read_text())

    def ids(self):
        return sorted(pq.read_table(self.mount / "t/latest")["id"].to_pylist())

    def list(self, folder):
        return sorted(os.listdir(self / folder))

    def reason(self, name):
        return (self / f"rejected/{name}.error").read_text()


class Lake:
    def __init__(self, work):
        self.work = work
        self.dir = work / "lake"
        self.mounts = []
        self.inputs = 0

    def __truediv__(self, path):
        return self.dir / path

    def file(self, table, **options):
        """Writes a pyarrow table as a Parquet input."""
        self.inputs += 1
        path = self.work / f"input{self.inputs}.parquet"
        pq.write_table(table, path, **options)
        return path

    def mount(self, *flags, **options):
        self.mounts.append(Mount(self.dir, self.work / f"mnt{len(self.mounts)}", *flags, **options))
        return self.mounts[-1]

    def history(self, table):
        return json.loads(run_plain("history", self / table, "--json").stdout)

    def contents(self):
        """Returns the bytes of every file, to show that nothing changed."""
        return {path: path.read_bytes() for path in self.dir.rglob("*") if path.is_file()}

    def close(self):
        for mount in self.mounts:
            mount.close()


def glob(path):
    return f"{path}/*.parquet" if Path(path).is_dir() else str(path)


def query(sql):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        return db.sql(sql).to_arrow_table()


def assert_reads_like(folder, file, order=None):
    """Each reader, with no options, sees the same rows and types in the folder as in the file."""
    ours, theirs = pq.read_table(folder), pq.read_table(file)
    if order:
        ours, theirs = ours.sort_by(order), theirs.sort_by(order)
    assert ours.schema == theirs.schema
    assert ours.equals(theirs)

    ours, theirs = pd.read_parquet(folder), pd.read_parquet(file)
    if order:
        ours, theirs = (df.sort_values(order, ignore_index=True) for df in (ours, theirs))
    assert ours.dtypes.equals(theirs.dtypes)
    for name in ours.columns[ours.dtypes.eq(object)]:  # pandas cannot compare nested arrays
        for frame in (ours, theirs):
            frame[name] = frame[name].map(pickle.dumps)
    pd.testing.assert_frame_equal(ours, theirs, check_exact=True)

    by = f"ORDER BY {order}" if order else ""
    assert query(f"FROM '{glob(folder)}' {by}").equals(query(f"FROM '{glob(file)}' {by}"))

    ours, theirs = pl.read_parquet(folder), pl.read_parquet(file)
    if order:
        ours, theirs = ours.sort(order), theirs.sort(order)
    assert ours.schema == theirs.schema
    assert ours.equals(theirs)


def assert_refused(lake, files, *phrases):
    before = lake.contents()
    error = run("append", lake / "t", *files, status=1).stderr
    for phrase in (files[-1].name, *phrases):
        assert phrase in error
    assert lake.contents() == before


def rows_of(folder, columns, where="true"):
    """Returns sorted tuples, on which pandas, polars and DuckDB must agree."""
    found = query(f"SELECT {', '.join(columns)} FROM '{glob(folder)}' WHERE {where}")
    rows = sorted(tuple(row.values()) for row in found.to_pylist())
    if where == "true":
        assert rows == sorted(pd.read_parquet(folder)[columns].itertuples(index=False, name=None))
        assert rows == sorted(pl.read_parquet(folder)[columns].rows())
    return rows


def flip_byte(path, offset):
    """Damages a file or an inline object in place, as a disk would."""
    if not isinstance(path, os.PathLike | str):
        data = bytearray(path.read_bytes())
        data[offset] ^= 1
        path.write_bytes(data)
        return
    with open(path, "r+b") as file:
        file.seek(offset, os.SEEK_END if offset < 0 else os.SEEK_SET)
        (byte,) = file.read(1)
        file.seek(-1, os.SEEK_CUR)
        file.write(bytes([byte ^ 1]))


def stored(lake, suffix=""):
    """Returns the files and the inline objects of all tables in a lake or in a backup."""
    inline = {found for found in inline_objects(lake / "") if found.name.endswith(suffix)}
    return set((lake / "_data").glob(f"*/*{suffix}")) | inline


def keep_in_files(lake):
    """Makes _data more private than the metadata, so that small commits write files. It makes no version."""
    (lake / "_meta/meta.db").chmod(0o644)
    (lake / "_data").chmod(0o700)


def read_stored(found):
    return pq.read_table(pa.BufferReader(found.read_bytes()))


def while_running(writers, action):
    """Repeats an action until all the writers have returned, and returns its results."""
    with ThreadPoolExecutor(len(writers)) as pool:
        running = [pool.submit(writer) for writer in writers]
        results = [action()]
        while not all(writer.done() for writer in running):
            results.append(action())
    for writer in running:
        writer.result()
    return results
