"""Kills the commands that delete or copy files: vacuum, purge and backup."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from inline import inline_objects

from .mounts import mounted
from .process import BINARY, Command, Killer, Outcome, ask, expect, run
from .table import Table, Write
from .writers import kill_write
from .writes import Writes, among


def age(w: Writes) -> None:
    """Leaves a tagged version with files of its own, and one that nothing keeps."""
    w.table.tag("pinned", w.table.head)
    w.table.commit(w.revise())
    w.table.commit(w.overwrite())


def has_expired(table: Table, acknowledged: bool) -> bool:
    """Follows a vacuum in the model, if it has removed the old versions. It must remove all or none."""
    before, found = len(table.kept), ask("check", table.path)["versions"]
    if expired := acknowledged or found != before:
        table.expire()
    expect(found == len(table.kept), f"vacuum left {found} of {before} versions, not {sorted(table.kept)}")
    return expired


def vacuum(w: Writes, killer: Killer) -> Outcome:
    age(w)
    table = w.table
    command: Command = [BINARY, "vacuum", w.rng.choice([table.lake, table.path]), "--retain", "0"]
    ending = killer.strike(command, table.lake)
    committed = has_expired(table, ending.acknowledged)
    table.verify()
    killer.repeat(command, committed)
    table.expire()
    table.verify_tidy()
    return Outcome(ending.killed, committed)


def vacuum_dropped(w: Writes, killer: Killer) -> Outcome:
    table = w.table
    other = Writes(w.rng, table.lake, w.name("gone"), table.keyed, "--partition-by", "part")
    other.table.commit(other.small())
    run("drop", other.table.path)

    command: Command = [BINARY, "vacuum", table.lake, "--retain", "0"]
    ending = killer.strike(command, table.lake)
    has_expired(table, ending.acknowledged)
    table.verify()
    if not (committed := ask("tables", table.lake, "--dropped") == []):
        expect(not ending.acknowledged, "vacuum succeeded, and left the dropped table")
        run("undrop", other.table.path)
        other.table.verify()
        run("drop", other.table.path)
    killer.repeat(command, committed)
    table.expire()
    table.verify_tidy()
    return Outcome(ending.killed, committed)


def holders(lake: Path, value: str) -> list[Path]:
    """Returns the files that have a value in their bytes, or in their rows if they are Parquet."""

    def holds(content: bytes) -> bool:
        if value.encode() in content:
            return True
        if not content.endswith(b"PAR1"):
            return False
        return value in str(pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False).to_pydict())

    files = [path for path in lake.rglob("*") if path.is_file() and holds(path.read_bytes())]
    return files + [found.path for found in inline_objects(lake) if holds(found.read_bytes())]


def purge(w: Writes, killer: Killer) -> Outcome:
    table, secret, neighbour = w.table, f"{w.rng.getrandbits(96):024x}", w.name("id")
    table.commit(w.load("append", w.rows([secret, neighbour, *w.new_ids(2)], part="a")))
    table.tag("exposed", table.head)
    # The value also gets into a mount's merged chunks, and perhaps a recorded predicate.
    table.commit(Write(["delete", table.path, *w.choosing([neighbour])], table.state.minus(neighbour)))
    with mounted(w) as mount:
        mount.verify_newest()
    if w.rng.random() < 0.5:
        table.commit(Write(["delete", table.path, "--where", among([secret])], table.state.minus(secret)))
    expect(holders(table.lake, secret), "the search does not find the value even before the purge")

    def erase(table: Table) -> None:
        table.kept = {version: state.minus(secret) for version, state in table.kept.items()}

    write = Write(["purge", table.path, *w.choosing([secret]), "--yes"], table.state)
    outcome = kill_write(w, killer, write, erase)
    left = holders(table.lake, secret)
    expect(not left, f"the purged value {secret} is still in {', '.join(map(str, left))}")
    return outcome


def kill_backup(table: Table, killer: Killer, dest: Path, earlier: Table | None) -> Outcome:
    command: Command = [BINARY, "backup", table.lake, dest]
    ending, new = killer.strike(command), table.copy_in(dest)
    is_lake = (dest / "lake.json").exists()
    committed = is_lake and int(run("show", new.path / "version")) == new.head
    expect(committed or not ending.acknowledged, f"backup succeeded, but {dest} is not at v{new.head}")
    if found := new if committed else earlier:
        found.verify_newest()
        found.verify()
    else:
        expect(not is_lake, f"{dest} is a lake, but not the backup")
    killer.repeat(command, committed)
    new.verify_newest()
    new.verify_tidy()
    shutil.rmtree(dest)
    return Outcome(ending.killed, committed)


def first_backup(w: Writes, killer: Killer) -> Outcome:
    return kill_backup(w.table, killer, w.work / "backup", None)


def later_backup(w: Writes, killer: Killer) -> Outcome:
    table, dest = w.table, w.work / "backup"
    run("backup", table.lake, dest)
    earlier = table.copy_in(dest)
    table.commit(w.overwrite())
    if w.rng.random() < 0.5:  # then the backup also has files to remove
        run("vacuum", table.lake, "--retain", "0")
        table.expire()
    return kill_backup(table, killer, dest, earlier)
