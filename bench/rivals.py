"""Has the peers do the jobs, each run in a new process on a fresh copy of the table."""

import json
import math
import os
import shutil
from functools import partial
from pathlib import Path

import pyarrow as pa

from .checks import checksum_of_arrow, expected, require
from .cleanup import remove
from .jobs import Job
from .peers import Peer
from .timing import Cost, CutOff, Trial, output_of, take_turns
from .workload import Rides

CUT_OFF_SECONDS = 30  # for each 5 million rows


def call_worker(peer: Peer, **request: object) -> dict[str, float]:
    text = json.dumps({"module": peer.module, **request}, default=str)
    output = output_of(peer.python, "-m", "bench.peers.worker", stdin=text)
    return dict(json.loads(output.splitlines()[-1]))


def run_worker(
    peer: Peer, config: str, job: Job, table: Path, work: Path, full: bool = True, **request: object
) -> Cost:
    """Times a job and checks its result: every row if `full`, and otherwise their number."""
    dump = work / "result.arrow" if full and job.action != "count" else None
    answer = call_worker(
        peer,
        config=config,
        table=table,
        action=job.action,
        files=job.files(),
        words=job.words,
        dump=dump,
        **request,
    )
    what, wanted = f"{job.name} by {peer.name} {config}".strip(), expected(job.leaves())
    require(f"the row count of {what}", answer["rows"], wanted.rows)
    if dump:
        with pa.memory_map(str(dump)) as file:
            require(f"the table of {what}", checksum_of_arrow(pa.ipc.open_stream(file).read_all()), wanted)
        dump.unlink()
    return Cost(answer["seconds"], int(answer["peak_bytes"]))


def link_or_copy(source: str, copy: str) -> None:
    """Data files never change, so copies can share them. Databases and catalogs change in place."""
    (os.link if source.endswith((".parquet", ".lance")) else shutil.copy)(source, copy)


def copy_table(table: Path | None, copy: Path) -> None:
    remove(copy)
    if table:
        shutil.copytree(table, copy, copy_function=link_or_copy)
    else:
        copy.mkdir()


class Rival:
    """A peer, with the tables that its jobs have left."""

    def __init__(self, peer: Peer, rides: Rides, work: Path) -> None:
        self.peer, self.rides, self.work = peer, rides, work
        self.fastest: dict[str, str] = {}  # the configuration, for each job that has been done

    def can_do(self, job: Job) -> bool:
        """A job needs the table of the one before it, which a run that is cut off does not leave."""
        if job.name in self.peer.skips:
            return False
        if not (before := job.after):
            return True
        if before.name not in self.fastest and self.can_do(before):
            self.choose(before, take_turns(self.trials(before), rounds=1))
        return before.name in self.fastest and self.table_after(before).exists()

    def trials(self, job: Job) -> dict[str, Trial]:
        """Returns a trial for each configuration."""
        configs = self.peer.configs.get(job.action, ("",))
        return {config: partial(self.run, job, config, self.start(job, config)) for config in configs}

    def choose(self, job: Job, costs: dict[str, Cost]) -> str:
        self.fastest[job.name] = min(costs, key=lambda config: costs[config].seconds)
        return self.fastest[job.name]

    def folder(self, name: str, config: str) -> Path:
        return self.work / f"{self.peer.name}-{name}-{config}".replace(" ", "_")

    def table_after(self, job: Job) -> Path:
        return self.folder(job.name, self.fastest[job.name])

    def start(self, job: Job, config: str) -> Path | None:
        if not job.after:
            return None
        if config != "index":
            return self.table_after(job.after)
        (key,) = job.words
        indexed = self.folder("indexed", key)
        if not indexed.exists():
            copy_table(self.table_after(job.after), indexed)
            call_worker(self.peer, config=config, table=indexed, action="index", files=[], words=[key])
        return indexed

    def run(self, job: Job, config: str, start: Path | None) -> Cost:
        """Reads back every row of a configuration's first result, and counts the rows of the others."""
        # Iceberg and DuckLake record absolute paths, so all runs are in one place.
        table, kept = self.work / self.peer.name, self.folder(job.name, config)
        copy_table(start, table)
        full = not kept.exists()
        limit = CUT_OFF_SECONDS * math.ceil(self.rides.rows / 5_000_000)
        os.sync()
        try:
            cost = run_worker(
                self.peer, config, job, table, self.work, full, like=self.rides.empty, limit=limit
            )
        except CutOff:
            return Cost(limit, cut_off=True)
        if full:
            table.rename(kept)
        return cost
