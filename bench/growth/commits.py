"""100,000 commits, of appends and of upserts"""

import os
import random
import statistics
from contextlib import ExitStack
from pathlib import Path

import pyarrow.parquet as pq

from ..checks import checksum, require, scan
from ..lake import Lake, bytes_in
from ..mount import mounted
from ..readers import query_with_duckdb
from ..report import progress, size
from ..setting import Setting
from ..timing import Cost, time_call, time_command
from ..workload import BATCH, commit_ids, newest, write
from .pair import Pair

COMMITS, FACTOR = 100_000, 100
SHORT_RANGE = 5


class History:
    """A mounted table with a commit for every ten rows. With a key, two of those update older rows."""

    def __init__(self, setting: Setting, commits: int, keyed: bool, mounts: ExitStack) -> None:
        self.rides, self.commits, self.keyed = setting.rides, commits, keyed
        self.verb = "upsert" if keyed else "append"
        self.lake = Lake(setting.work / f"{self.verb}-{commits}")
        progress(f"making {commits:,} {self.verb}s")
        self.lake.run("create", self.rides.empty, *(["--key", "id"] if keyed else []))
        text = self.rides.file("commits.csv", self.rides.query(commit_ids(0, commits, keyed))).read_text()
        self.making, _ = self.lake.call_api(self.verb, str(BATCH), stdin=text)
        self.mount = mounts.enter_context(mounted(self.lake))
        self.random = random.Random(0)

    def next_file(self) -> Path:
        rows = self.rides.query(commit_ids(self.commits, self.commits + 1, self.keyed))
        self.commits += 1
        return write(rows, self.lake.folder.with_name("commit.parquet"))

    def commit(self) -> Cost:
        return self.lake.run(self.verb, self.next_file())

    def copy_in(self) -> Cost:
        return Cost(time_command("cp", self.next_file(), self.mount.table / "write" / self.verb)[0].seconds)

    def list_latest(self) -> Cost:
        self.commit()
        cost, _ = time_call(lambda: os.listdir(self.mount.latest))
        self.require_rows(self.mount.latest, self.commits)
        return cost

    def old_version(self) -> int:
        return self.random.randrange(1, self.commits - SHORT_RANGE)

    def require_rows(self, folder: Path, version: int) -> None:
        rows = sum(pq.read_metadata(file).num_rows for file in folder.iterdir())
        require(f"the row count of v{version}", rows, version * (BATCH - 2 if self.keyed else BATCH))

    def list_old(self) -> Cost:
        version = self.old_version()
        cost, _ = time_call(lambda: os.listdir(self.mount.table / f"v{version}"))
        self.require_rows(self.mount.table / f"v{version}", version)
        return cost

    def open_oldest_file(self) -> Cost:
        version = self.old_version()
        file = min((self.mount.table / f"v{version}").iterdir())
        cost, _ = time_call(lambda: os.close(os.open(file, os.O_RDONLY)))
        self.require_rows(file.parent, version)
        return cost

    def list_table(self) -> Cost:
        cost, names = time_call(lambda: os.listdir(self.mount.table))
        require("whether the newest version is listed", f"v{self.commits}" in names, True)
        return cost

    def history(self) -> Cost:
        cost, records = self.lake.ask("history", "--limit", "10")
        wanted = [*range(self.commits, self.commits - 10, -1)]
        require("the history", [record["version"] for record in records], wanted)
        return cost

    def read_changes(self, first: int, last: int) -> Cost:
        changes = scan(self.mount.table / "changes" / f"{first}..{last}")
        cost, found = query_with_duckdb(changes)
        each = BATCH + 2 if self.keyed else BATCH  # an update has two images
        require(f"the number of changes in {first}..{last}", found.rows, (last - first) * each)
        written = f"SELECT COLUMNS('^[^_]') {changes} WHERE _change_type != 'update_preimage'"
        given = self.rides.query(commit_ids(first, last, self.keyed))
        require(f"what {first}..{last} wrote", checksum(written), checksum(given))
        return cost

    def read_few_changes(self) -> Cost:
        first = self.old_version()
        return self.read_changes(first, first + SHORT_RANGE)

    def verify(self) -> None:
        self.lake.verify(self.rides.query(newest(commit_ids(0, self.commits, self.keyed))))


def run(setting: Setting) -> None:
    for keyed in (False, True):
        compare_histories(setting, keyed)


def compare_histories(setting: Setting, keyed: bool) -> None:
    large = setting.shrunk(COMMITS, least=20)
    sizes, rounds = [max(large // FACTOR, 10), large], setting.rounds(short=True)
    with ExitStack() as mounts:
        short, long = histories = [History(setting, commits, keyed, mounts) for commits in sizes]
        pair = Pair(setting, histories)
        pair.time("making them, through the Go API", lambda h: h.making, 1, large / sizes[0])
        pair.note("the lake's size", lambda h: size(bytes_in(h.lake.folder)))
        pair.note("files in `latest/`", lambda h: str(len(os.listdir(h.mount.latest))))
        # Means, so that the commits which auto-compact count too.
        pair.time("a commit, as a command", History.commit, 3 * rounds, average=statistics.mean)
        pair.time("a commit through the mount", History.copy_in, 3 * rounds, average=statistics.mean)
        pair.time("listing `latest/` after a commit", History.list_latest, rounds)
        pair.time("listing an old version", History.list_old, rounds)
        pair.time("opening the oldest file of one", History.open_oldest_file, rounds)
        pair.time("listing the table's folder", History.list_table, rounds)
        pair.time("`history --limit 10`", History.history, rounds)
        pair.time(f"reading the changes of {SHORT_RANGE} commits", History.read_few_changes, rounds)
        grows = long.commits / short.commits
        pair.time("reading all changes", lambda h: h.read_changes(1, h.commits), 1, grows)
        for history in histories:
            history.require_rows(history.mount.latest, history.commits)
    # Unmounted, as vacuum spares what a mount has listed.
    pair.time("`check`", lambda h: h.lake.check(), 1, grows)
    pair.time("`compact`", lambda h: h.lake.compact(), 1, grows)
    pair.time("`vacuum --retain 0`", lambda h: h.lake.vacuum(), 1, grows)
    for history in histories:
        history.verify()
    pair.print(f"A long history of {long.verb}s", (f"{commits:,} commits" for commits in sizes))
