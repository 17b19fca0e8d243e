"""Mounts a lake for as long as a measurement takes."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from . import Failure
from .cleanup import afterwards
from .lake import BINARY, Lake
from .timing import Word, output_of


class Mount(NamedTuple):
    table: Path
    pid: int
    log: Path

    @property
    def latest(self) -> Path:
        return self.table / "latest"

    def counter(self, file: str, name: str) -> int:
        return int(re.findall(rf"{name}:\s*(\d+)", Path(f"/proc/{self.pid}/{file}").read_text())[0])

    def peak_bytes(self) -> int:
        return self.counter("status", "VmHWM") * 1024

    def has_passthrough(self) -> bool:
        """Tells by whether uncached reads reach the mount's process, as root and a version are no proof."""
        reads, path = 32, min(self.latest.iterdir())
        output_of("cksum", path)  # only a verified file is passed through
        with path.open("rb") as file:
            before = self.counter("io", "syscr")
            for _ in range(reads):
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                os.pread(file.fileno(), 1, 0)
            return self.counter("io", "syscr") - before < reads // 2


@contextmanager
def mounted(lake: Lake, *flags: Word) -> Iterator[Mount]:
    point = Path(tempfile.mkdtemp(prefix="mount-", dir=lake.folder.parent))
    log = point.with_suffix(".log")
    command = [BINARY, "mount", lake.folder, point, "--log", log, *flags]
    # A process group of its own keeps Ctrl-C from ending the mount under its readers.
    process = subprocess.Popen(command, process_group=0)
    with afterwards(lambda: unmount(point, process)):
        while not point.is_mount():
            if process.poll() is not None:
                raise Failure(f"{lake.folder} could not be mounted")
            time.sleep(0.005)
        os.statvfs(point)  # returns once the mount answers
        try:
            yield Mount(point / lake.name, process.pid, log)
        except Exception as error:
            if lines := log.read_text().splitlines():
                error.add_note("\n".join(["The mount's log ends:", *lines[-5:]]))
            raise


def unmount(point: Path, process: subprocess.Popen[bytes]) -> None:
    subprocess.run([BINARY, "unmount", "--lazy", point], capture_output=True)
    process.terminate()
    try:
        process.wait(30)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
