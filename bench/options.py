"""The command line of scripts/bench."""

import argparse
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from types import ModuleType

from . import REPO
from .growth import cache, columns, commits, partitions, tables, writers
from .peers import PEERS, Peer
from .sections import (
    alter,
    attached,
    branches,
    compare,
    copies,
    engines,
    formats,
    latency,
    maintenance,
    reads,
    scale,
    shared,
    sql,
    upserts,
)

# Each is named for its module, and --help shows its docstring.
SECTIONS = [
    compare,
    reads,
    scale,
    copies,
    formats,
    alter,
    upserts,
    sql,
    maintenance,
    branches,
    attached,
    engines,
    shared,
    latency,
]
GROWTH = [commits, partitions, columns, tables, writers, cache]
DEFAULT = ["compare", "reads"]

METHOD = """\
Measures lakefs-mount on generated taxi rides, and prints Markdown tables. With no names, it runs
compare and reads.

Each run starts from a fresh copy of its table, after a sync and with a warm page cache. Contenders
take turns, and the median counts. lakefs-mount is timed as a whole command unless a case says
otherwise; a peer is timed in a new process, after its imports, in its fastest configuration. A peer that
is far behind another is not run again, and one that takes over 30 s is cut off. A wrong result
ends the benchmark with status 1. A missed target does not."""


def name_of(section: ModuleType) -> str:
    return section.__name__.rpartition(".")[2]


MODULES = {name_of(section): section for section in SECTIONS + GROWTH}
CASES: dict[ModuleType, Iterable[str]] = {compare: compare.CASES, reads: reads.CASES}
GROUPS = {
    "growth": [name_of(section) for section in GROWTH],
    "first": list(reads.FIRST_READS),
    "all": list(MODULES),
}


def listing() -> str:
    groups: dict[str, Mapping[str, str | None]] = {
        "sections (`all` runs these and growth)": {name_of(section): section.__doc__ for section in SECTIONS},
        "cases of compare": {name: case.summary for name, case in compare.CASES.items()},
        "cases of reads (`first` runs the first reads)": {
            name: case.summary for name, case in reads.CASES.items()
        },
        "cases of `growth`": {name_of(section): section.__doc__ for section in GROWTH},
    }
    return "\n\n".join(
        "\n".join([f"{title}:", *(f"  {name:<22}{summary}" for name, summary in entries.items())])
        for title, entries in groups.items()
    )


def at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return number


def peers_named(text: str) -> list[Peer]:
    names, known = set() if text == "none" else set(text.split(",")), [peer.name for peer in PEERS]
    if not names <= set(known):
        raise argparse.ArgumentTypeError(f"takes some of {','.join(known)}, or none")
    return [peer for peer in PEERS if peer.name in names]


def parse(words: list[str]) -> argparse.Namespace:
    """Returns the flags, with the functions that run the chosen `sections`."""
    parser = argparse.ArgumentParser(
        "scripts/bench", description=METHOD, epilog=listing(), formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("names", metavar="SECTION or CASE", nargs="*", help="listed below")
    add("--rows", metavar="N", type=at_least(1000), default=5_000_000, help="in the table (5,000,000)")
    add(
        "--runs",
        metavar="N",
        type=at_least(1),
        default=5,
        help="of each case (5). Short cases get 5N-4, and a run of over 10 s is not repeated",
    )
    add(
        "--peers",
        metavar="A,B",
        type=peers_named,
        default=PEERS,
        help=f"some of {','.join(peer.name for peer in PEERS)}, or none (all).\n"
        "They are installed from PyPI in .tools",
    )
    add(
        "--shrink",
        metavar="N",
        type=at_least(1),
        default=1,
        help="divides the numbers of commits, partitions, columns, tables and writers, for a quick run",
    )
    add(
        "--dir",
        metavar="FOLDER",
        type=Path,
        default=REPO / ".tools" / "bench-data",
        help="where to work (.tools/bench-data). Only the inputs stay, in FOLDER/rides, for the next run.\n"
        "At 5,000,000 rows it needs about 10 GB, and 35 GB for scale",
    )
    add("--json", metavar="FILE", type=Path, help="also writes the tables there")
    args = parser.parse_intermixed_args(words)

    names = {member for name in args.names or DEFAULT for member in GROUPS.get(name, [name])}
    if unknown := names - {*MODULES, *compare.CASES, *reads.CASES}:
        parser.error(f"no such section or case: {', '.join(sorted(unknown))}. --help lists them")
    args.sections = []
    for name, module in MODULES.items():
        if cases := [case for case in CASES.get(module, []) if names & {name, case}]:
            args.sections.append(partial(module.run, names=cases))
        elif name in names:
            args.sections.append(module.run)
    if not names & {"compare", *compare.CASES}:
        args.peers = [peer for peer in args.peers if "attached" in names and peer.name == attached.PEER]
    # deltalake takes a path for a URL, and the readers take one for a pattern or a partition.
    if odd := re.search(r"[^A-Za-z0-9/._-]", str(args.dir.resolve())):
        parser.error(f"the peers misread a path with {odd[0]!r}; give a --dir with a plainer one")
    return args
