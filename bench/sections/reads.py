"""four readers on the mount against native files, also right after an upsert"""

import os
from functools import partial

from ..jobs import jobs_on
from ..lake import Lake
from ..mount import mounted
from ..ours import Ours
from ..readers import READERS, first_read, read
from ..report import Cell, progress, size, times, verdict
from ..setting import Setting
from ..timing import Cost, take_turns

WITH_PASSTHROUGH, WITHOUT_PASSTHROUGH, FIRST_READ = 1.05, 1.3, 2
MEMORY_LIMIT = 512e6


def run(setting: Setting) -> None:
    jobs, ours = jobs_on(setting.rides), Ours(setting.work)
    read_stored(setting, ours.lake_after(jobs["load"]), jobs["load"].leaves())
    read_merged(setting, ours.lake_after(jobs["upsert_id"], "id"), jobs["upsert_id"].leaves())


def judged(cost: Cost, native: Cost, limit: float) -> list[Cell]:
    ratio = cost.seconds / native.seconds
    return [times(ratio), verdict(ratio <= limit)]


def read_stored(setting: Setting, lake: Lake, rows: str) -> None:
    table: list[list[Cell]] = []
    with mounted(lake) as direct, mounted(lake, "--no-passthrough") as served:
        folders = {"native": lake.export(setting.work / "native"), "served": served.latest}
        if direct.has_passthrough():
            folders["direct"] = direct.latest
        os.sync()
        for reader in READERS:
            progress(f"reading with {reader}")
            trials = {name: partial(read, reader, folder, rows) for name, folder in folders.items()}
            take_turns(trials, rounds=1)  # fills the page cache
            costs = take_turns(trials, setting.rounds(short=True))  # as a twentieth must show
            native = costs["native"]
            passed: list[Cell] = ["not available: it needs root, Linux 6.9 and 512 KiB", ""]
            if "direct" in costs:
                passed = judged(costs["direct"], native, WITH_PASSTHROUGH)
            warm = judged(costs["served"], native, WITHOUT_PASSTHROUGH)
            trials = {
                "native": trials["native"],
                "first": partial(first_read, reader, lake, rows, "--no-passthrough"),
            }
            again, first = take_turns(trials, setting.runs).values()
            table.append([reader, native, *passed, *warm, times(first.seconds / again.seconds)])
    header = ["reader", "native files", "passthrough", f"at most {WITH_PASSTHROUGH}x"]
    header += ["no passthrough", f"at most {WITHOUT_PASSTHROUGH}x", "the same on a new mount"]
    setting.report.table("Reading through the mount, once the kernel has cached the files", header, table)


def read_merged(setting: Setting, lake: Lake, rows: str) -> None:
    folder = lake.export(setting.work / "native")
    table: list[list[Cell]] = []
    for reader in READERS:
        progress(f"first read with {reader}")
        read(reader, folder, rows)
        trials = {
            "native": partial(read, reader, folder, rows),
            "first": partial(first_read, reader, lake, rows),
        }
        native, first = take_turns(trials, setting.runs).values()
        memory = [size(first.peak_bytes), verdict(first.peak_bytes < MEMORY_LIMIT)]
        table.append(
            [reader, native, first._replace(peak_bytes=0), *judged(first, native, FIRST_READ), *memory]
        )
    header = ["reader", "native files", "first read", "ratio", f"at most {FIRST_READ}x"]
    header += ["the mount's peak memory", f"under {size(MEMORY_LIMIT)}"]
    setting.report.table("The first read after a 1% upsert, with an empty cache", header, table)
