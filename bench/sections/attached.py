"""Delta tables that deltalake has written: reads through the mount, a long log, import"""

import os
from functools import partial
from pathlib import Path

from ..checks import require
from ..cleanup import remove
from ..jobs import jobs_on
from ..lake import Lake
from ..mount import mounted
from ..peers import Peer
from ..readers import READERS, read
from ..report import Cell, progress, times, verdict
from ..rivals import call_worker
from ..setting import Setting
from ..timing import Cost, Trial, take_turns, time_call
from ..workload import BATCH
from .reads import judged

PEER, READ_LIMIT, COMMITS = "deltalake", 1.1, 10_000


def run(setting: Setting) -> None:
    for peer in setting.peers:
        if peer.name == PEER:
            read_table(setting, peer)
            open_log(setting, peer)
            return
    progress(f"attached needs the peer {PEER}, and is left out")


def load(setting: Setting, peer: Peer, file: Path, table: Path) -> Path:
    call_worker(peer, config="defaults", table=table, action="load", files=[file], like=setting.rides.empty)
    return table


def read_table(setting: Setting, peer: Peer) -> None:
    source = load(setting, peer, setting.rides.base, setting.work / "delta")
    lake, native, rows = (
        Lake(setting.work / "lake"),
        setting.work / "native",
        jobs_on(setting.rides)["load"].leaves(),
    )
    lake.run("attach", source)
    native.mkdir()
    for file in source.glob("*.parquet"):
        os.link(file, native / file.name)
    os.sync()
    table: list[list[Cell]] = []
    with mounted(lake) as direct, mounted(lake, "--no-passthrough") as served:
        folders = {"native": native, "direct": direct.latest, "served": served.latest}
        kind = "passthrough" if direct.has_passthrough() else "the mount (passthrough is not available)"
        for reader in READERS:
            progress(f"reading an attached table with {reader}")
            trials = {name: partial(read, reader, folder, rows) for name, folder in folders.items()}
            take_turns(trials, rounds=1)  # fills the page cache
            own, passed, warm = take_turns(trials, setting.rounds(short=True)).values()
            table.append([reader, own, *judged(passed, own, READ_LIMIT), *judged(warm, own, READ_LIMIT)])
    target = f"at most {READ_LIMIT}x"
    header = ["reader", "the table's own files", kind, target, "no passthrough", target]
    setting.report.table("Reading an attached Delta table", header, table)

    empty, copy = Lake(setting.work / "none"), setting.work / "imported"
    trial = empty.trial(copy, lambda lake: lake.run("import", source), rows)
    setting.report.table(
        "Importing it", ["import"], [list(take_turns({"import": trial}, setting.runs).values())]
    )


def open_log(setting: Setting, peer: Peer) -> None:
    commits = setting.shrunk(COMMITS)
    progress(f"writing a log of {commits:,} commits")
    source = load(setting, peer, setting.rides.batches(1)[0], setting.work / "log")
    call_worker(peer, config="", table=source, action="grow", files=[], words=[commits])
    lake = Lake(setting.work / "long")
    lake.run("attach", source)

    def theirs() -> Cost:
        answer = call_worker(peer, config="", table=source, action="open", files=[], words=[])
        require("the rows that deltalake finds", answer["rows"], commits * BATCH)
        return Cost(answer["seconds"])

    def ask(lake: Lake, command: str, *args: Path) -> Cost:
        cost, answer = lake.ask(command, *args)
        require(f"the rows that {command} finds", answer["rows"], commits * BATCH)
        return cost

    def attach() -> Cost:
        remove(setting.work / "new")
        return ask(Lake(setting.work / "new"), "attach", source)

    def first_listing() -> Cost:
        with mounted(lake) as mount:
            cost, names = time_call(lambda: os.listdir(mount.latest))
        require("the files that are listed", len(names), commits)
        return cost

    trials: dict[str, Trial] = {
        "deltalake": theirs,
        "attach": attach,
        "info": partial(ask, lake, "info"),
        "the first listing of latest/": first_listing,
    }
    costs = take_turns(trials, setting.rounds(short=True))
    rival = costs.pop("deltalake")
    table: list[list[Cell]] = [
        [name, cost, rival, times(rival.seconds / cost.seconds), verdict(cost.seconds <= rival.seconds)]
        for name, cost in costs.items()
    ]
    header = ["opened by", "lakefs-mount", "deltalake", "speed", "at least 1x"]
    setting.report.table(f"Opening a Delta log of {commits:,} commits", header, table)
