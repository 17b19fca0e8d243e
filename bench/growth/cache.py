"""a table four times as large as the mount's cache"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..cleanup import remove
from ..jobs import jobs_on
from ..lake import Lake, bytes_in
from ..mount import mounted
from ..ours import Ours
from ..readers import read
from ..report import size
from ..setting import Setting
from ..timing import Cost
from .pair import Pair


@contextmanager
def watching_size(folder: Path, samples: list[int]) -> Iterator[None]:
    stop = threading.Event()

    def watch() -> None:
        while not stop.wait(0.05):
            samples.append(bytes_in(folder))
        samples.append(bytes_in(folder))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()


class Cached:
    """A table that must be merged, and a cache of some size for it."""

    def __init__(self, lake: Lake, rows: str, limit: int) -> None:
        self.lake, self.rows, self.limit = lake, rows, limit
        self.folder = lake.folder.with_name(f"cache-{limit}")
        self.sizes: list[int] = []

    def read(self, reads: int, empty: bool) -> Cost:
        """Returns the time of the last of some reads from a new mount, and the mount's memory."""
        if empty:
            remove(self.folder)
        os.sync()
        flags = "--cache-dir", str(self.folder), "--cache-size", str(self.limit)
        with mounted(self.lake, *flags) as mount, watching_size(self.folder, self.sizes):
            costs = [read("DuckDB", mount.latest, self.rows) for _ in range(reads)]
            return Cost(costs[-1].seconds, mount.peak_bytes())


def run(setting: Setting) -> None:
    upsert = jobs_on(setting.rides)["upsert_id"]
    lake = Ours(setting.work).lake_after(upsert, "id")
    merged = bytes_in(lake.export(setting.work / "merged"))
    pair = Pair(setting, [Cached(lake, upsert.leaves(), limit) for limit in (4 * merged, merged // 4)])
    pair.time("first DuckDB read, and the mount's memory", lambda c: c.read(1, empty=True), setting.runs)
    pair.time("second read", lambda c: c.read(2, empty=True), setting.runs)
    # The kernel keeps what a mount has served, which would hide the cache.
    pair.time("read from a new mount, with the cache kept", lambda c: c.read(1, empty=False), setting.runs)
    pair.note("the cache folder's largest size, sampled", lambda c: size(max(c.sizes)))
    title = f"A table of {size(merged)} after a 1% upsert, and a smaller cache"
    pair.print(title, (f"cache of {size(c.limit)}" for c in pair.subjects))
