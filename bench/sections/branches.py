"""merging a branch, beside the write that it merges, and making a branch of 100 tables"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..checks import require, scan
from ..cleanup import remove
from ..jobs import jobs_on
from ..lake import Lake, bytes_in, command
from ..ours import Ours
from ..report import Cell, duration, progress, times, verdict
from ..setting import Setting
from ..timing import Cost, Word, take_turns
from ..workload import BATCH, Rides, commit_ids, ids

BRANCH = "work"
MOST_RATIO = 2
TABLES, COMMITS, MOST_SECONDS = 100, 5000, 0.1

Step = Sequence[Word]  # a command, and its arguments after the table


@dataclass(frozen=True)
class Case:
    """A merge after an upsert of `file` on the source, and then some steps on either side."""

    label: str
    file: Path
    leaves: str
    on_source: Sequence[Step] = ()
    on_target: Sequence[Step] = ()
    key: str = "id"
    has_target: bool = True
    short: bool = False


def cases_on(rides: Rides) -> list[Case]:
    ours, ten = rides.one_percent, rides.ten_changes
    count = max(rides.rows // 100, BATCH)
    stored = f"SELECT id, 2 AS revision FROM range({rides.rows}) ids(id) ANTI JOIN ({scan(ours)}) USING (id)"
    new = ids(2 * rides.rows, 2 * rides.rows + count // 5)
    scattered = f"({stored} ORDER BY hash(id, 'other') LIMIT {count * 4 // 5})"
    theirs = rides.file("others.parquet", rides.query(f"{scattered} UNION ALL {new}") + " ORDER BY id")
    updated = f"id IN (SELECT id {scan(ours)} WHERE id < {rides.rows})"
    notes = rides.file("notes.parquet", f"SELECT id, 'noted' AS note {rides.loaded} WHERE {updated}")
    load = rides.file("load.parquet", rides.new_rows(rides.rows // 5))

    one = rides.upserted(ours)
    both = f"FROM ({one}) ANTI JOIN ({scan(theirs)}) USING (id) UNION ALL {scan(theirs)}"
    noted = f"SELECT * REPLACE (if({updated}, 'noted', note) AS note) FROM ({one})"
    other: list[Step] = [["upsert", theirs]]
    compact: list[Step] = [["compact"]]
    sort: list[Step] = [["compact", "--sort-by", "rider"]]
    return [
        Case("1%", ours, one),
        Case("1%, and the target has changed another 1%", ours, both, on_target=other),
        Case("the same with a random key", ours, both, on_target=other, key="token"),
        Case("the same after `compact` of the source", ours, both, compact, other),
        Case("the same after `compact` of the target", ours, both, on_target=other + compact),
        Case("10 rows", ten, rides.upserted(ten), short=True),
        Case("20% more rows", load, rides.upserted(load)),
        Case("1%, after `compact --sort-by` of the source", ours, both, sort, other, has_target=False),
        Case("1%, after `compact --sort-by` of the target", ours, both, (), other + sort, has_target=False),
        Case("1%, whose rows the target changed too", ours, noted, (), [["upsert", notes]], has_target=False),
    ]


def merge(lake: Lake) -> Cost:
    return lake.on(BRANCH).ask("merge")[0]


def time_merge(setting: Setting, case: Case, ours: Ours) -> list[Cell]:
    progress(f"merging {case.label}")
    loaded = ours.lake_after(jobs_on(setting.rides)["load"], case.key)
    start, copy = loaded.copy_to(setting.work / "diverged"), setting.work / "copy"
    start.ask("branch", BRANCH)
    start.on(BRANCH).run("upsert", case.file)
    for lake, steps in ((start.on(BRANCH), case.on_source), (start, case.on_target)):
        for verb, *args in steps:
            lake.run(str(verb), *args)
    trials = {
        "upsert": loaded.trial(copy, command("upsert", case.file), setting.rides.upserted(case.file), True),
        "merge": start.trial(copy, merge, case.leaves, short=True),
    }
    upsert, merged = take_turns(trials, setting.rounds(case.short)).values()
    remove(start.folder)
    ratio = merged.seconds / upsert.seconds
    judged = [f"{MOST_RATIO}x", verdict(ratio <= MOST_RATIO)] if case.has_target else ["", ""]
    return [case.label, upsert, merged, times(ratio), *judged]


def listing(lake: Lake) -> list[tuple[str, int, int]]:
    return [(table["name"], table["version"], table["rows"]) for table in lake.ask("tables")[1]]


def make_branch(start: Lake, copy: Path) -> Cost:
    lake = start.copy_to(copy)
    cost, _ = lake.ask("branch", BRANCH)
    require("the tables of the branch", listing(lake.on(BRANCH)), listing(lake))
    require("the size of _data", bytes_in(lake.folder / "_data"), bytes_in(start.folder / "_data"))
    return cost


def time_branches(setting: Setting) -> list[list[Cell]]:
    rides, tables, commits = setting.rides, setting.shrunk(TABLES), setting.shrunk(COMMITS)
    progress(f"making {tables} tables")
    small = Lake(setting.work / "small")
    for name in [small.name, *(f"other{n}" for n in range(1, tables))]:
        Lake(small.folder, name).run("create", rides.ten_new, "--key", "id")
    progress(f"making {commits:,} commits")
    large = small.copy_to(setting.work / "large")
    large.run("alter", "--set", "auto-compact=false")
    text = rides.file("commits.csv", rides.query(commit_ids(0, commits, False))).read_text()
    large.call_api("upsert", str(BATCH), stdin=text)
    starts = {f"{tables} tables": small, f"the same, one with {commits:,} files and commits": large}
    trials = {label: partial(make_branch, start, setting.work / "copy") for label, start in starts.items()}
    return [
        [label, cost, duration(MOST_SECONDS), verdict(cost.seconds < MOST_SECONDS)]
        for label, cost in take_turns(trials, setting.runs).items()
    ]


def run(setting: Setting) -> None:
    ours = Ours(setting.work)
    merges = [time_merge(setting, case, ours) for case in cases_on(setting.rides)]
    setting.report.table("Merging a branch", ["changes", "upsert", "merge", "ratio", "target", ""], merges)
    setting.report.table("Making a branch", ["lake", "`branch`", "target", ""], time_branches(setting))
