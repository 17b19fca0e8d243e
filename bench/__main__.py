"""Runs the chosen sections, each in a folder of its own."""

import argparse
import signal
import sys
from importlib.metadata import version
from pathlib import Path

from . import Failure, options
from .cleanup import scratch_in
from .lake import BINARY
from .report import Report, machine
from .setting import Setting
from .timing import output_of
from .workload import Rides


def describe(args: argparse.Namespace, folder: Path) -> str:
    software = [
        output_of(BINARY, "--version").strip(),
        output_of("go", "version", BINARY).split()[-1],
        *(peer.release for peer in args.peers if peer.name != "duckdb"),
        *(f"{name} {version(name)}" for name in ("duckdb", "pandas", "polars", "pyarrow")),
    ]
    shrunk = f" --shrink {args.shrink}" if args.shrink > 1 else ""
    return f"{machine(folder)}. {', '.join(software)}. `--rows {args.rows} --runs {args.runs}{shrunk}`."


def run(args: argparse.Namespace) -> None:
    folder = args.dir.resolve()
    rides = Rides(folder / "rides", args.rows)
    rides.folder.mkdir(parents=True, exist_ok=True)
    for peer in args.peers:
        peer.install()
    report = Report(describe(args, folder), args.json)

    for section in args.sections:
        with scratch_in(folder) as work:
            section(Setting(rides, args.runs, args.shrink, args.peers, report, work))


def main(words: list[str]) -> int:
    args = options.parse(words)
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        if not interrupted:  # a second signal must not cut the clean-up short
            interrupted = True
            raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, interrupt)
    try:
        run(args)
    except BaseException as error:
        if interrupted:  # libraries turn KeyboardInterrupt into errors of their own
            return 130
        if not isinstance(error, Failure | OSError):
            raise
        print(f"scripts/bench: {error}", *getattr(error, "__notes__", []), sep="\n", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
