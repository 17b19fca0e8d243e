"""Deals the kills out among the victims, on one lake after another."""

import shutil
from collections import Counter
from collections.abc import Callable
from itertools import count
from pathlib import Path
from random import Random

from . import branches, maintenance, mounts, writers
from .process import Killer, Outcome, run
from .writes import Writes

VICTIMS: dict[str, Callable[[Writes, Killer], Outcome]] = {
    "append": writers.plain(Writes.append),
    "append that auto-compacts": writers.compacting_append,
    "upsert": writers.plain(Writes.upsert),
    "delete": writers.plain(Writes.delete),
    "overwrite": writers.plain(Writes.overwrite),
    "SQL update": writers.plain(Writes.update),
    "alter": writers.plain(Writes.alter),
    "restore": writers.restore,
    "compact": writers.compact,
    "compact --sort-by": writers.sort,
    "compact beside a writer": writers.compact_beside_writer,
    "vacuum": maintenance.vacuum,
    "vacuum of a dropped table": maintenance.vacuum_dropped,
    "purge": maintenance.purge,
    "first backup": maintenance.first_backup,
    "later backup": maintenance.later_backup,
    "mount under cp": mounts.copy,
    "mount under mv": mounts.move,
    "mount under a reader": mounts.read,
    "merge": branches.merge,
    "vacuum with branches": branches.vacuum,
}
NEED_A_KEY = {"upsert"}
# Whether a table has a key, and how it merges.
KINDS = [(True, "on-read"), (False, "on-write"), (True, "on-write"), (False, "on-read")]
# A lake is short-lived, since every kill reads all its versions.
ATTEMPTS_PER_LAKE = 8


class Loop:
    """A seed fixes the inputs and the choices, but not where in a run each kill lands."""

    def __init__(self, work: Path, seed: int) -> None:
        self.work, self.seed = work, seed
        self.killers = {name: Killer(Random(f"{seed} {name}")) for name in VICTIMS}
        self.kills: dict[str, Counter[bool | None]] = {
            name: Counter() for name in VICTIMS
        }  # by Outcome.committed
        self.victim = ""

    def run(self, kills: int) -> None:
        """Raises Fault at the first one, and then leaves the lake in the work folder."""
        wanted = {name: len(range(i, kills, len(VICTIMS))) for i, name in enumerate(VICTIMS)}
        for number in count():
            left = {name: wanted[name] - self.kills[name].total() for name in VICTIMS}
            if not any(left.values()):
                return
            rng, (keyed, merge) = Random(f"{self.seed} {number}"), KINDS[number % len(KINDS)]
            names = [name for name in VICTIMS if left[name] and (keyed or name not in NEED_A_KEY)]
            rng.shuffle(names)
            names.sort(key=lambda name: -left[name])  # so that all victims end at about the same time
            if names:
                self.use_lake(rng, names[:ATTEMPTS_PER_LAKE], keyed, merge, is_inline=number % 3 != 1)

    def use_lake(self, rng: Random, names: list[str], keyed: bool, merge: str, is_inline: bool) -> None:
        self.victim = ""
        folder = self.work / "current"
        folder.mkdir()
        partitions = rng.choice([[], ["--partition-by", "part"]])
        w = Writes(rng, folder / "lake", "t", keyed, "--merge", merge, *partitions)
        w.table.tag("first", 0)
        if not is_inline:
            w.table.commit(w.option("inline=false"))
        for name in names:
            self.victim = name
            outcome = VICTIMS[name](w, self.killers[name])
            if outcome.killed:
                self.kills[name][outcome.committed] += 1

        run("vacuum", w.table.lake, "--retain", "0")  # it must free what every victim has left
        w.table.expire()
        w.table.verify()
        w.table.verify_tidy()
        shutil.rmtree(folder)

    def report(self) -> str:
        def line(*cells: object) -> str:
            return "{:<26}{:>6}{:>15}{:>14}".format(*cells)

        lines = [line("victim", "kills", "before commit", "after commit")]
        for name, kills in (*self.kills.items(), ("all", sum(self.kills.values(), Counter[bool | None]()))):
            sides = ("-", "-") if set(kills) == {None} else (kills[False], kills[True])
            lines.append(line(name, kills.total(), *sides))
        return "\n".join(lines)
