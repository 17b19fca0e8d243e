"""Prints results as Markdown tables, and keeps them as JSON."""

import json
import os
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from .timing import Cost, output_of

Cell = str | Cost


def duration(seconds: float) -> str:
    value, unit = (seconds * 1000, "ms") if seconds < 0.9995 else (seconds, "s")
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def size(count: float) -> str:
    value, unit = (count / 1e3, "kB") if count < 1e6 else (count / 1e6, "MB")
    return f"{value:,.{1 if value < 10 else 0}f} {unit}"


def times(ratio: float) -> str:
    return f"{ratio:,.{2 if ratio < 10 else 1 if ratio < 100 else 0}f}x"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def text_of(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    if cell.cut_off:
        return f"over {cell.seconds:.0f} s"
    return duration(cell.seconds) + (f", {size(cell.peak_bytes)}" if cell.peak_bytes else "")


def progress(text: str) -> None:
    print(f"... {text}", file=sys.stderr, flush=True)


def machine(folder: Path) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    file_system = output_of("df", "--output=fstype", folder).split()[-1]
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory / 2**30:.0f} GiB, Linux {platform.release()}, {file_system}"
    )


class Report:
    def __init__(self, setting: str, json_file: Path | None) -> None:
        self.setting, self.json_file = setting, json_file
        self.tables: list[dict[str, object]] = []
        print(setting, flush=True)
        self.save()

    def table(self, title: str, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
        rows = list(rows)
        lines = ["| " + " | ".join(map(text_of, row)) + " |" for row in (header, *rows)]
        lines.insert(1, "|" + "---|" * len(header))
        print(f"\n### {title}\n", *lines, sep="\n", flush=True)

        cells = [[cell._asdict() if isinstance(cell, Cost) else cell for cell in row] for row in rows]
        self.tables.append({"title": title, "header": header, "rows": cells})
        self.save()  # now, so that a later failure loses nothing

    def save(self) -> None:
        if self.json_file:
            self.json_file.write_text(json.dumps({"setting": self.setting, "tables": self.tables}, indent=1))
