"""Kills the commands that make a version."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from .process import BINARY, Command, Killer, Outcome, ask, expect
from .table import Table, Write
from .writes import PARTS, Writes

COMPACTED_FILES = 8  # how many small files a commit auto-compacts at the least


def kill_write(
    w: Writes, killer: Killer, write: Write, redo: Callable[[Table], None] | None = None
) -> Outcome:
    """Kills a write, and repeats it. redo does to the model what the write does to older versions."""
    table = w.table

    def advance() -> None:
        table.add(write.after)
        if redo:
            redo(table)

    command: Command = [BINARY, *write.args, "--txn-id", w.name("txn"), "--json"]
    ending = killer.strike(command, table.lake)
    if committed := table.has_advanced(ending):
        advance()
    if ending.killed:
        table.verify()
        result = json.loads(killer.repeat(command, committed))
        if not committed:
            advance()
        expect(result["version"] == table.head, f"the repeat should report v{table.head}: {result}")
    table.verify_newest()
    return Outcome(ending.killed, committed)


def plain(make: Callable[[Writes], Write]) -> Callable[[Writes, Killer], Outcome]:
    return lambda w, killer: kill_write(w, killer, make(w))


def restore(w: Writes, killer: Killer) -> Outcome:
    w.table.commit(w.small())
    return kill_write(w, killer, w.restore())


def compacting_append(w: Writes, killer: Killer) -> Outcome:
    def one_file() -> Write:
        return w.load("append", w.rows(w.new_ids(2), part=PARTS[0]))

    w.table.commit(w.option("auto-compact=false"))
    for _ in range(COMPACTED_FILES - 1):
        w.table.commit(one_file())
    w.table.commit(w.option("auto-compact=true"))
    before = w.table.files()
    outcome = kill_write(w, killer, one_file())
    expect(w.table.files() < before, "the append compacted no files")
    return outcome


def scatter(w: Writes) -> None:
    """Leaves a partition with several files, so that a compaction has work."""
    w.table.commit(w.revise())
    while w.table.files() <= len(PARTS):
        w.table.commit(w.append())


def compact(w: Writes, killer: Killer) -> Outcome:
    scatter(w)
    return kill_write(w, killer, Write(["compact", w.table.path], w.table.state))


def sort(w: Writes, killer: Killer) -> Outcome:
    return kill_write(w, killer, Write(["compact", w.table.path, "--sort-by", "n"], w.table.state))


def compact_beside_writer(w: Writes, killer: Killer) -> Outcome:
    scatter(w)
    table, txn = w.table, w.name("txn")
    start, writes = table.head, []
    for make in (w.revise, w.small):
        writes.append(make())
        table.add(writes[-1].after)
    table.kept = {version: state for version, state in table.kept.items() if version <= start}

    command: Command = [
        BINARY,
        "compact",
        table.path,
        "--txn-id",
        txn,
        "--json",
        *w.rng.choice([[], ["--sort-by", "n"]]),
    ]
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(lambda: {ask(*write.args)["version"]: write.after for write in writes})
        ending = killer.strike(command, table.lake)
    written = writer.result()

    def compactions() -> list[int]:
        return [commit["version"] for commit in ask("history", table.path) if commit.get("txn_id") == txn]

    before = compactions()
    versions = sorted([*written, *before])
    in_a_row = list(range(start + 1, start + 1 + len(writes) + len(before)))
    expect(versions == in_a_row, f"after v{start}, the writer made {list(written)} and compact {before}")
    for version in versions:
        table.add(written.get(version, table.state))
    table.verify()

    # The writer may have left a compaction nothing to do.
    result = json.loads(killer.repeat(command, bool(before)))
    if not before and not result.get("unchanged"):
        table.add(table.state)
    once = [] if result.get("unchanged") else [result["version"]]
    expect(compactions() == once and before in ([], once), f"compact made {before}, and its repeat {result}")
    table.verify_newest()
    return Outcome(ending.killed, bool(before))
