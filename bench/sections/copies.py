"""cp into write/append/ against the append command"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ..checks import scan
from ..lake import Lake, command
from ..mount import mounted
from ..report import Cell, progress, size, times
from ..setting import Setting
from ..timing import Cost, take_turns, time_command


def copy_in(file: Path, lake: Lake) -> Cost:
    with mounted(lake) as mount:
        cost, _ = time_command("cp", file, mount.table / "write" / "append")
        return Cost(cost.seconds, mount.peak_bytes())


def run(setting: Setting) -> None:
    rides, empty = setting.rides, Lake(setting.work / "empty")
    empty.run("create", rides.empty)
    ten = scan(rides.ten_new)
    inputs = [
        ("Parquet", rides.base, rides.loaded, False),
        ("CSV", rides.csv, rides.csv_rows, False),
        ("10 rows of Parquet", rides.ten_new, ten, True),
        ("10 rows of CSV", rides.file("new.csv", ten), ten, True),
    ]
    table: list[list[Cell]] = []
    for label, file, rows, short in inputs:
        progress(f"copying {label}")
        ways: dict[str, Callable[[Lake], Cost]] = {
            "append": command("append", file),
            "cp": partial(copy_in, file),
        }
        trials = {name: empty.trial(setting.work / name, way, rows, short) for name, way in ways.items()}
        appended, copied = take_turns(trials, setting.rounds(short)).values()
        ratio = times(copied.seconds / appended.seconds)
        table.append([f"{label}, {size(file.stat().st_size)}", appended, copied, ratio])
    header = ["input", "`append`", "`cp`, and the mount's memory", "ratio"]
    setting.report.table("Writing through the mount", header, table)
