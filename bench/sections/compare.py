"""lakefs-mount beside its peers"""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from ..jobs import COMMITS, Job, jobs_on
from ..ours import Ours, Way
from ..report import Cell, duration, progress, size, times, verdict
from ..rivals import Rival
from ..setting import Setting
from ..timing import Cost, Trial, take_turns

MEMORY_LIMIT = 256e6


class Case(NamedTuple):
    job: str
    summary: str
    target: float | None = None  # how many times as fast as the fastest peer
    key: str = ""
    way: Way | None = None


CASES = {
    "load": Case("load", "load the Parquet file", 3),
    "load_keyed": Case("load", "the same with a key and its index, against the peers' load", 2, "id"),
    "load_csv": Case("load_csv", "load 40% of the rows from CSV", 1),
    "upsert_id": Case("upsert_id", "upsert 1% by an ordered integer key", 3, "id"),
    "upsert_token": Case("upsert_token", "upsert 1% by a random string key", 3, "token"),
    "upsert_10": Case("upsert_10", "upsert 10 rows", 2, "id"),
    "update": Case("update", "update 1% by predicate", 1.5),
    "update_keyed": Case("update", "the same in a table with a key", key="id"),
    "delete": Case("delete", "delete 1% by predicate", 1),
    "delete_keyed": Case("delete", "the same in a table with a key", key="id"),
    "read": Case(
        "read", "read all into Arrow after upsert_id, from a new mount, whose memory counts", key="id"
    ),
    "append_1000": Case("append_1000", "1,000 commits of 10 rows, through the Go API", 5),
    "append_1000_command": Case("append_1000", "the same with a command for each", way="command"),
    "append_1000_mount": Case("append_1000", "the same with cp into the mount", way="mount"),
    "open_old": Case("open_old", "open version 500 of those and count its rows, through the Go API", 1),
    "open_old_command": Case("open_old", "the same with the sql command", way="command"),
    "open_old_mount": Case("open_old", "the same with pyarrow, from a new mount", way="mount"),
    "compact": Case("compact", "compact after those commits, whose files lakefs-mount has mostly merged", 3),
}


class Outcome(NamedTuple):
    ours: Cost
    peers: dict[str, Cost]
    configs: dict[str, str]  # the fastest of each peer


def run(setting: Setting, names: Iterable[str]) -> None:
    jobs = jobs_on(setting.rides, setting.shrunk(COMMITS))
    ours = Ours(setting.work)
    rivals = [Rival(peer, setting.rides, setting.work) for peer in setting.peers]
    outcomes: dict[str, Outcome] = {}
    for job, group in groupby(names, lambda name: CASES[name].job):
        progress(job)
        able = [rival for rival in rivals if job not in rival.peer.skips]
        trials = {name: ours.trial(jobs[job], CASES[name].key, CASES[name].way) for name in group}
        outcomes |= contest(jobs[job], trials, able, setting.rounds(jobs[job].short))

    peers = [peer.name for peer in setting.peers]
    rows = [time_row(name, outcome, peers, target_of(name, setting)) for name, outcome in outcomes.items()]
    if "upsert_id" in outcomes and "read" in outcomes:
        both = in_sequence(outcomes["upsert_id"], outcomes["read"])
        rows.insert(list(outcomes).index("read") + 1, time_row("upsert_id + read", both, peers, None))
    against = ["speed against the fastest peer", "target", ""] if peers else []
    setting.report.table("Time", ["case", "lakefs-mount", *peers, *against], rows)
    setting.report.table(
        "Peak memory",
        ["case", "lakefs-mount", *peers, "target", ""],
        (memory_row(name, outcome, peers, jobs[CASES[name].job]) for name, outcome in outcomes.items()),
    )


def target_of(name: str, setting: Setting) -> float | None:
    is_shrunk = setting.shrink > 1 and CASES[name].job in ("append_1000", "open_old", "compact")
    return None if is_shrunk else CASES[name].target


def contest(job: Job, ours: dict[str, Trial], rivals: list[Rival], rounds: int) -> dict[str, Outcome]:
    trials = {("ours", name): trial for name, trial in ours.items()}
    for rival in rivals:
        trials |= {(rival.peer.name, config): trial for config, trial in rival.trials(job).items()}
    costs = take_turns(trials, rounds)

    configs = {}
    for rival in rivals:
        own = {config: cost for (owner, config), cost in costs.items() if owner == rival.peer.name}
        configs[rival.peer.name] = rival.choose(job, own)
    peers = {peer: costs[peer, config] for peer, config in configs.items()}
    return {name: Outcome(costs["ours", name], peers, configs) for name in ours}


def in_sequence(first: Outcome, second: Outcome) -> Outcome:
    peers = {peer: Cost(cost.seconds + second.peers[peer].seconds) for peer, cost in first.peers.items()}
    return Outcome(Cost(first.ours.seconds + second.ours.seconds), peers, first.configs)


def time_row(name: str, outcome: Outcome, peers: list[str], target: float | None) -> list[Cell]:
    row: list[Cell] = [name, outcome.ours._replace(peak_bytes=0)]
    for peer in peers:
        cost, config = outcome.peers.get(peer), outcome.configs.get(peer)
        row.append("" if not cost else duration(cost.seconds) + (f" ({config})" if config else ""))
    if not outcome.peers:
        return row + [""] * 3 if peers else row
    speed = min(cost.seconds for cost in outcome.peers.values()) / outcome.ours.seconds
    return [*row, times(speed), *([f"{target:g}x", verdict(speed >= target)] if target else ["", ""])]


def memory_row(name: str, outcome: Outcome, peers: list[str], job: Job) -> list[Cell]:
    peak = outcome.ours.peak_bytes
    theirs = [size(outcome.peers[peer].peak_bytes) if peer in outcome.peers else "" for peer in peers]
    if job.action not in ("load", "upsert"):
        return [name, size(peak), *theirs, "", ""]
    return [name, size(peak), *theirs, f"under {size(MEMORY_LIMIT)}", verdict(peak < MEMORY_LIMIT)]
