"""Kills the mount under a writer or a reader, and mounts the lake again in its place."""

import json
import os
import select
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow.parquet as pq

from .process import BINARY, PATIENCE, Command, Killer, Outcome, expect, run, run_program
from .table import State, Table, Write, expect_rows
from .writes import Writes


class Mount:
    def __init__(self, table: Table, point: Path) -> None:
        self.table, self.point, self.folder = table, point, point / table.name
        self.process = self.spawn()

    def spawn(self) -> subprocess.Popen[bytes]:
        self.notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.notices.bind("")  # an abstract name that the kernel picks
        env = os.environ | {"NOTIFY_SOCKET": "@" + self.notices.getsockname()[1:].decode()}
        with open(self.point.with_suffix(".log"), "a") as log:
            return subprocess.Popen([BINARY, "mount", self.table.lake, self.point], stderr=log, env=env)

    def wait(self) -> None:
        """Waits for the mount to report that it is ready, as systemd does.

        It answers a moment earlier, while go-fuse still has a file of the mount open. A kill
        at that moment leaves the process waiting for its own reply to the close.
        """
        deadline = time.monotonic() + PATIENCE
        with self.notices:
            while not select.select([self.notices], [], [], 0.01)[0]:
                is_starting = self.process.poll() is None and time.monotonic() < deadline
                expect(is_starting, f"the mount did not start; see {self.point.with_suffix('.log')}")
        expect(answers(self.folder), "the mount is ready, but does not answer")

    def revive(self) -> None:
        """Mounts over what a killed mount has left."""
        if self.process.poll() is not None:
            self.process = self.spawn()
            self.wait()

    def verify_newest(self) -> None:
        version = int((self.folder / "version").read_text())
        expect(version == self.table.head, f"the mount is at v{version}, not v{self.table.head}")
        expect_folder(self.folder / "latest", self.table.state)


def answers(folder: Path) -> bool:
    try:
        return bool((folder / "version").read_text())
    except OSError:
        return False


def expect_folder(folder: Path, state: State) -> None:
    rows = []
    for path in folder.iterdir():
        with pq.ParquetFile(path) as file:
            rows += file.read(use_threads=False).to_pylist()
    expect_rows(rows, state, str(folder))


@contextmanager
def mounted(w: Writes) -> Iterator[Mount]:
    mount = Mount(w.table, w.work / "mnt")
    try:
        mount.wait()
        yield mount
        run("unmount", mount.point)
        expect(mount.process.wait(PATIENCE) == 0, f"the mount ended with status {mount.process.returncode}")
    except BaseException:
        mount.process.kill()
        mount.process.wait()
        subprocess.run([BINARY, "unmount", "--lazy", mount.point], capture_output=True)
        raise


def load(w: Writes, *others: Callable[[], Write]) -> tuple[str, Path, Write]:
    write = w.rng.choice([w.append, w.upsert if w.table.keyed else w.append, *others])()
    operation, _, file = write.args
    return str(operation), Path(file), write


def kill_under_writer(mount: Mount, killer: Killer, command: Command, after: State) -> Outcome:
    ending = killer.strike(command, mount.table.lake, mount.process)
    if committed := mount.table.has_advanced(ending):
        mount.table.add(after)
    if ending.killed:
        mount.table.verify()
        mount.revive()
    mount.verify_newest()  # so the recovery of an input has not committed it
    return Outcome(ending.killed, committed)


def copy(w: Writes, killer: Killer) -> Outcome:
    operation, file, write = load(w)
    with mounted(w) as mount:
        command: Command = ["cp", file, mount.folder / "write" / operation]
        outcome = kill_under_writer(mount, killer, command, write.after)
        if not outcome.committed:  # a plain file has no transaction id
            killer.repeat(command, committed=False)
            w.table.add(write.after)
            mount.verify_newest()
    return outcome


def move(w: Writes, killer: Killer) -> Outcome:
    operation, file, write = load(w, w.overwrite)  # overwrite/ takes no copies
    with mounted(w) as mount:
        job = mount.folder / "write/staging" / w.name("job")

        def stage() -> None:
            job.mkdir(exist_ok=True)
            shutil.copyfile(file, job / file.name)
            (job / "_commit.json").write_text(json.dumps({"txn_id": job.name}))

        stage()
        command: Command = ["mv", job, mount.folder / "write" / operation]
        outcome = kill_under_writer(mount, killer, command, write.after)
        if outcome.committed:
            stage()
        else:
            expect(job.exists(), f"{job} was neither committed nor put back")
            w.table.add(write.after)
        killer.repeat(command, bool(outcome.committed))
        mount.verify_newest()
    return outcome


def read(w: Writes, killer: Killer) -> Outcome:
    table = w.table
    table.commit(w.revise())
    with mounted(w) as mount:
        # Under --merge on-write, only changes/ needs merging.
        first, second, changes = w.work / w.name("copy"), w.work / w.name("copy"), f"changes/{table.head}"

        def reader(dest: Path) -> Command:
            dest.mkdir()
            return ["cp", "-r", mount.folder / "latest", mount.folder / changes, dest]

        ending = killer.strike(reader(first), server=mount.process)
        if ending.acknowledged:
            expect_folder(first / "latest", table.state)
        mount.revive()
        run_program(reader(second))
        expect_folder(second / "latest", table.state)
        expect_changes(second / str(table.head), table.kept[table.head - 1], table.state)
        table.verify()
    return Outcome(ending.killed, None)


def expect_changes(folder: Path, old: State, new: State) -> None:
    """Expects the changes in a folder to turn one state into the other."""
    changes = [row for path in folder.iterdir() for row in pq.ParquetFile(path).read().to_pylist()]
    is_added = {"insert": True, "update_postimage": True, "delete": False, "update_preimage": False}
    rest = old.minus(*(row["id"] for row in changes if not is_added[row["_change_type"]]))
    added = [{c: row[c] for c in new.columns} for row in changes if is_added[row["_change_type"]]]
    expect_rows([*rest.rows.values(), *added], new, f"the version that {folder} leads to")
