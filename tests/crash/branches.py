"""Kills a merge of several tables, and a vacuum of a lake with branches."""

import copy
import json

from .process import BINARY, Command, Killer, Outcome, ask, expect, run
from .table import State, Table, Write
from .writes import Writes


def on_branch(w: Writes, branch: str) -> Writes:
    """Returns writes for the same table on a branch that has just been made."""
    forked = copy.copy(w)
    forked.table = w.table.copy_in(w.work / f"{w.table.lake.name}@{branch}")
    return forked


def merged(base: State, source: State, target: State) -> State:
    """Applies the source's changes to the target, which must not have changed the same rows."""
    changed = {id_: row for id_, row in source.rows.items() if base.rows.get(id_) != row}
    return target.minus(*(base.rows.keys() - source.rows.keys())).plus(changed)


def tidy(table: Table, branch: str) -> None:
    """Deletes a branch that has been merged, and expects vacuum to free all that only it needed."""
    run("branch", table.lake, branch, "--delete")
    run("vacuum", table.lake, "--retain", "0")
    table.expire()
    table.verify_tidy()


def merge(w: Writes, killer: Killer) -> Outcome:
    lake, branch = w.table.lake, w.name("branch")
    other = Writes(w.rng, lake, w.name("other"), not w.table.keyed)
    run("branch", lake, branch)
    outcomes = []
    for target in (w, other):
        base, source = target.table.state, on_branch(target, branch)
        source.table.commit(source.revise())
        source.table.commit(source.append())
        target.table.commit(target.append())
        outcomes.append((target.table, merged(base, source.table.state, target.table.state)))
    if w.rng.random() < 0.5:
        w.table.commit(Write(["compact", w.table.path, "--sort-by", "n"], w.table.state))

    def advance() -> None:
        for table, state in outcomes:
            table.add(state)

    command: Command = [BINARY, "merge", source.table.lake, "--txn-id", w.name("txn"), "--json"]
    ending = killer.strike(command, lake)
    committed, with_other = (table.has_advanced(ending) for table, _ in outcomes)
    expect(committed == with_other, "the merge reached only one of its two tables")
    if committed:
        advance()
    if ending.killed:
        for table, _ in outcomes:
            table.verify()
        result = json.loads(killer.repeat(command, committed))
        if not committed:
            advance()
        versions = {each["table"]: each["version"] for each in result["tables"]}
        wanted = {table.name: table.head for table, _ in outcomes}
        expect(versions == wanted, f"the repeat should report {wanted}: {result}")
    for table, _ in outcomes:
        table.verify_newest()
    run("drop", other.table.path)
    tidy(w.table, branch)
    return Outcome(ending.killed, committed)


def vacuum(w: Writes, killer: Killer) -> Outcome:
    """Only a branch and its merge base need the files that main has overwritten."""
    table, base = w.table, w.table.state
    live, deleted = w.name("branch"), w.name("branch")
    for name in (deleted, live):
        run("branch", table.lake, name)
        source = on_branch(w, name)
        source.table.commit(source.append())
    run("branch", table.lake, deleted, "--delete", "--force")
    table.commit(w.overwrite())

    command: Command = [BINARY, "vacuum", table.lake, "--retain", "0"]
    ending = killer.strike(command, table.lake)
    committed = ask("branch", table.lake, "--deleted") == []
    expect(committed or not ending.acknowledged, "vacuum succeeded, and left the deleted branch")
    for each in (table, source.table):
        each.expire()
        each.verify()
    killer.repeat(command, committed)
    run("merge", source.table.lake)
    table.add(merged(base, source.table.state, table.state))
    table.verify_newest()
    tidy(table, live)
    return Outcome(ending.killed, committed)
