"""lakefs-mount beside its peers"""

from collections.abc import Collection
from itertools import groupby
from typing import NamedTuple

from ..jobs import COMMITS, Job, jobs_on
from ..ours import Ours, Way
from ..report import Cell, progress, size, text_of, times, verdict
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
    sums: tuple[str, ...] = ()  # the cases that it adds up, for each contender


CASES = {
    "load": Case("load", "load the Parquet file", 5),
    "load_keyed": Case("load", "the same with a key and its index, against the peers' load", 2, "id"),
    "load_copy": Case(
        "register", "the same as load, against peers that copy the file and register it unread"
    ),
    "load_csv": Case("load_csv", "load 40% of the rows from CSV", 1),
    "upsert_id": Case("upsert_id", "upsert 1% by an ordered integer key", 5, "id"),
    "upsert_id_api": Case("upsert_id", "the same through the Go API, as peers are timed", 5, "id", "api"),
    "upsert_token": Case("upsert_token", "upsert 1% by a random string key", 5, "token"),
    "upsert_10": Case("upsert_10", "upsert 10 rows", 2, "id"),
    "upsert_10_api": Case("upsert_10", "the same through the Go API", 2, "id", "api"),
    "update": Case("update", "update 1% by predicate", 1.5),
    "update_keyed": Case("update", "the same in a table with a key", 1.5, "id"),
    "delete": Case("delete", "delete 1% by predicate", 1.5),
    "delete_keyed": Case("delete", "the same in a table with a key", 1.5, "id"),
    "read": Case("read", "read all into Arrow after upsert_id, from a new mount", key="id"),
    "upsert_read": Case("", "upsert_id and read together", 1.5, sums=("upsert_id", "read")),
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


def run(setting: Setting, names: Collection[str]) -> None:
    jobs = jobs_on(setting.rides, setting.shrunk(COMMITS))
    ours = Ours(setting.work)
    rivals = [Rival(peer, setting.rides, setting.work) for peer in setting.peers]
    needed = {part for name in names for part in CASES[name].sums or [name]}
    outcomes: dict[str, Outcome] = {}
    for job, group in groupby((name for name in CASES if name in needed), lambda name: CASES[name].job):
        progress(job)
        able = [rival for rival in rivals if rival.can_do(jobs[job])]
        trials = {name: ours.trial(jobs[job], CASES[name].key, CASES[name].way) for name in group}
        outcomes |= contest(jobs[job], trials, able, setting.rounds(jobs[job].short))
    for name in names:
        if parts := CASES[name].sums:
            outcomes[name] = in_sequence([outcomes[part] for part in parts])

    peers = [peer.name for peer in setting.peers]
    shown = [(name, outcomes[name]) for name in CASES if name in outcomes]
    against = ["speed against the fastest peer", "target", ""] if peers else []
    setting.report.table(
        "Time",
        ["case", "lakefs-mount", *peers, *against],
        (time_row(name, outcome, peers, target_of(name, setting)) for name, outcome in shown),
    )
    setting.report.table(
        "Peak memory. For a read, ours is the mount's, and a peer's includes the rows that it returns",
        ["case", "lakefs-mount", *peers, "target", ""],
        (memory_row(name, outcome, peers) for name, outcome in shown),
    )
    syncs = [["lakefs-mount", "everything"], *([peer.name, peer.syncs] for peer in setting.peers)]
    setting.report.table("Durability", ["contender", "before a commit returns, it syncs"], syncs)


def target_of(name: str, setting: Setting) -> float | None:
    is_shrunk = setting.shrink > 1 and CASES[name].job in ("append_1000", "open_old", "compact")
    return None if is_shrunk else CASES[name].target


def contest(job: Job, ours: dict[str, Trial], rivals: list[Rival], rounds: int) -> dict[str, Outcome]:
    theirs = {
        (rival.peer.name, config): trial for rival in rivals for config, trial in rival.trials(job).items()
    }
    trials = {("ours", name): trial for name, trial in ours.items()} | theirs
    costs = take_turns(trials, rounds, rivals=theirs)

    configs = {}
    for rival in rivals:
        own = {config: cost for (owner, config), cost in costs.items() if owner == rival.peer.name}
        configs[rival.peer.name] = rival.choose(job, own)
    peers = {peer: costs[peer, config] for peer, config in configs.items()}
    return {name: Outcome(costs["ours", name], peers, configs) for name in ours}


def in_sequence(steps: list[Outcome]) -> Outcome:
    def total(costs: list[Cost]) -> Cost:
        seconds, peak_bytes = sum(cost.seconds for cost in costs), max(cost.peak_bytes for cost in costs)
        return Cost(seconds, peak_bytes, cut_off=any(cost.cut_off for cost in costs))

    # A peer lacks a later step only if it was cut off in an earlier one.
    peers = {
        peer: total([step.peers[peer] for step in steps if peer in step.peers]) for peer in steps[0].peers
    }
    return Outcome(total([step.ours for step in steps]), peers, {})


def time_row(name: str, outcome: Outcome, peers: list[str], target: float | None) -> list[Cell]:
    row: list[Cell] = [name, outcome.ours._replace(peak_bytes=0)]
    for peer in peers:
        cost, config = outcome.peers.get(peer), outcome.configs.get(peer)
        method = f" ({config})" if cost and config and not cost.cut_off else ""
        row.append(text_of(cost._replace(peak_bytes=0)) + method if cost else "")
    if not outcome.peers:
        return row + [""] * 3 if peers else row
    speed = min(cost.seconds for cost in outcome.peers.values()) / outcome.ours.seconds
    return [*row, times(speed), *([f"{target:g}x", verdict(speed >= target)] if target else ["", ""])]


def memory_row(name: str, outcome: Outcome, peers: list[str]) -> list[Cell]:
    peak = outcome.ours.peak_bytes
    peaks = {peer: size(cost.peak_bytes) for peer, cost in outcome.peers.items() if not cost.cut_off}
    target = [f"under {size(MEMORY_LIMIT)}", verdict(peak < MEMORY_LIMIT)] if CASES[name].target else ["", ""]
    return [name, size(peak), *(peaks.get(peer, "") for peer in peers), *target]
