"""Runs lakefs-mount on a lake, and checks what it leaves."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import REPO, Failure
from .checks import checksum, expected, require, scan
from .cleanup import remove
from .timing import Cost, Trial, Word, output_of, time_command

BINARY = REPO / "bin" / "lakefs-mount"
API = REPO / "bin" / "bench" / "api"
LAKE_COMMANDS = ("sql", "tables", "backup", "check", "vacuum", "branch", "merge")


def bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # a cache evicts while it is measured
                total += os.stat(os.path.join(parent, name)).st_size
    return total


@dataclass(frozen=True)
class Lake:
    """A lake, and the table in it that commands act on."""

    folder: Path
    name: str = "t"

    @property
    def table(self) -> Path:
        return self.folder / self.name

    def on(self, branch: str) -> "Lake":
        return Lake(self.folder.with_name(f"{self.folder.name}@{branch}"), self.name)

    def run(self, command: str, *args: Word) -> Cost:
        return time_command(BINARY, command, self.table, *args)[0]

    def ask(self, command: str, *args: Word) -> tuple[Cost, Any]:
        """Also returns what the command prints as JSON."""
        target = self.folder if command in LAKE_COMMANDS else self.table
        cost, output = time_command(BINARY, command, target, *args, "--json")
        return cost, json.loads(output)

    def call_api(self, *args: Word, stdin: str = "") -> tuple[Cost, int]:
        """Returns the time inside the Go API, and the rows of the version that it ended on."""
        process, output = time_command(API, self.table, *args, stdin=stdin)
        result = json.loads(output)
        return Cost(result["seconds"], process.peak_bytes), result["rows"]

    def count(self, source: str, wanted: int) -> Cost:
        """Times an SQL query that counts rows."""
        cost, answer = self.ask("sql", f"SELECT count(*) AS n FROM {source}")
        require(f"the count of {source}", answer, [{"n": wanted}])
        return cost

    def compact(self) -> Cost:
        cost = self.run("compact")
        require("what is left to compact", self.ask("compact", "--dry-run")[1].get("files_in", 0), 0)
        return cost

    def check(self, tables: int = 1) -> Cost:
        cost, answer = self.ask("check")
        require("what check has seen", (answer["tables"], answer["faults"]), (tables, []))
        return cost

    def vacuum(self, tables: int = 1) -> Cost:
        cost, answer = self.ask("vacuum", "--retain", "0")
        require("the versions that vacuum keeps", [table["kept"] for table in answer], [1] * tables)
        return cost

    def info(self) -> dict[str, Any]:
        return dict(self.ask("info")[1])

    def export(self, folder: Path) -> Path:
        remove(folder)
        output_of(BINARY, "export", self.table, folder)
        return folder

    def copy_to(self, folder: Path) -> "Lake":
        """Returns a fresh copy, with nothing waiting to be written. A lake not yet made has an empty one."""
        remove(folder)
        if self.folder.exists():
            shutil.copytree(self.folder, folder, ignore=shutil.ignore_patterns("_data", "_cache"))
            shutil.copytree(self.folder / "_data", folder / "_data", copy_function=os.link)
        os.sync()
        return Lake(folder, self.name)

    def verify(self, query: str) -> None:
        """Reads all rows back, and compares them with those of a query of the inputs."""
        file = self.folder.with_name(f"{self.folder.name}.parquet")
        with file.open("wb") as output:  # an export to a path would wait for the disk
            done = subprocess.run([BINARY, "export", self.table, "-"], stdout=output, stderr=subprocess.PIPE)
        if done.returncode != 0:
            raise Failure(f"{self.table} cannot be read back: {done.stderr.decode()}")
        require(f"the table of {self.folder.name}", checksum(scan(file)), expected(query))
        file.unlink()

    def trial(self, copy: Path, write: Callable[["Lake"], Cost], leaves: str, short: bool = False) -> Trial:
        """Returns a trial that writes to a fresh copy, which must then have the rows of the query `leaves`.

        A short write is repeated so often that only its first result is read back. The others are counted.
        """
        verified = False

        def run() -> Cost:
            nonlocal verified
            lake = self.copy_to(copy)
            cost = write(lake)
            if short and verified:
                require(f"the row count of {copy.name}", lake.info()["rows"], expected(leaves).rows)
            else:
                lake.verify(leaves)
                verified = True
            return cost

        return run


def command(name: str, *args: Word) -> Callable[[Lake], Cost]:
    return lambda lake: lake.run(name, *args)
