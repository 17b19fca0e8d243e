"""Spark's and Trino's scans through the catalog, against Iceberg tables that they wrote"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from .. import REPO, Failure
from ..checks import connect, require
from ..lake import Lake, bytes_in
from ..report import Cell, progress, size
from ..setting import Setting
from ..timing import Cost, take_turns
from .reads import judged

LIMIT, WARM_UP_ROUNDS = 1.1, 3
OURS, OWN = "lake.main.t", "own.main.t"
COLUMNS = ["id", "token", "ts", "dt", "rider", "driver", "fare", "distance", "status", "note"]

# Each engine's own table keeps its deletes as position deletes, like ours.
OPTIONS = {"spark": "TBLPROPERTIES ('write.merge.mode' = 'merge-on-read')", "trino": ""}
UPSERT = f"""
    MERGE INTO {OWN} t USING lake.main.changes s ON t.id = s.id
    WHEN MATCHED THEN UPDATE SET {", ".join(f"{name} = s.{name}" for name in COLUMNS[1:])}
    WHEN NOT MATCHED THEN INSERT ({", ".join(COLUMNS)}) VALUES ({", ".join(f"s.{name}" for name in COLUMNS)})
"""


def queries(rows: int) -> dict[str, str]:
    """None can be answered from metadata, and each gives exact integers in any engine."""
    texts = " + ".join(f"length({name})" for name in ("token", "dt", "rider", "driver", "status", "note"))
    cents = "CAST(round({} * 100) AS bigint)".format
    every = f"sum(id), sum({texts}), sum(hour(ts)), sum({cents('fare + distance')})"
    some = f"id >= {rows // 2} AND id < {rows * 51 // 100}"
    return {
        "all columns": f"SELECT {every} FROM {{}}",
        "two columns, grouped": f"SELECT status, sum({cents('fare')}) FROM {{}} GROUP BY status",
        "a filter on text": "SELECT count(*), sum(id) FROM {} WHERE driver = 'driver-7'",
        "a range of 1% of the ids": f"SELECT {every} FROM {{}} WHERE {some}",
    }


class Engine:
    def __init__(self, process: "subprocess.Popen[str]", log: Path) -> None:
        self.process, self.log = process, log
        self.release = self.answer()["release"]

    def answer(self) -> dict[str, Any]:
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise Failure(f"the engine failed:\n{self.log.read_text()[-4000:]}")
        return dict(json.loads(line))

    def sql(self, statement: str) -> dict[str, Any]:
        print(json.dumps(statement), file=self.process.stdin, flush=True)
        return self.answer()

    def scan(self, statement: str, wanted: list[list[Any]]) -> Cost:
        answer = self.sql(statement)
        require(f"what {self.release} finds for {statement}", sorted(answer["rows"]), wanted)
        return Cost(answer["seconds"])


@contextmanager
def started(name: str, lake: Lake, folder: Path) -> Iterator[Engine]:
    """The engine stops at the end of its input."""
    command = [sys.executable, "-m", "engines.statements", name, str(lake.folder), str(folder)]
    env = os.environ | {"PYTHONPATH": str(REPO / "tests"), "AWS_EC2_METADATA_DISABLED": "true"}
    pipe = subprocess.PIPE
    with (
        (folder / "errors").open("w") as log,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, text=True, env=env) as process,
    ):
        yield Engine(process, folder / "errors")


def scans(setting: Setting, engine: Engine, state: str, rows: str) -> Iterator[list[Cell]]:
    for name, query in queries(setting.rides.rows).items():
        progress(f"{engine.release}, {state}: {name}")
        with connect() as db:
            wanted = sorted(map(list, db.execute(query.format(f"({rows})")).fetchall()))
        trials = {table: partial(engine.scan, query.format(table), wanted) for table in (OWN, OURS)}
        take_turns(trials, WARM_UP_ROUNDS)  # for the JVM's compiler
        own, ours = take_turns(trials, setting.rounds(short=True)).values()
        yield [state, name, own, ours, *judged(ours, own, LIMIT)]


def run(setting: Setting) -> None:
    rides = setting.rides
    for name, options in OPTIONS.items():
        progress(f"installing and starting {name}")
        (folder := setting.work / name).mkdir()
        lake = Lake(folder / "lake")
        lake.run("create", rides.base, "--key", "id")
        Lake(lake.folder, "changes").run("create", rides.one_percent)
        with started(name, lake, folder) as engine:
            engine.sql("CREATE SCHEMA own.main")
            engine.sql(f"CREATE TABLE {OWN} {options} AS SELECT * FROM {OURS}")
            sizes = f"its own of {size(bytes_in(folder / 'own'))}, and ours of {size(lake.info()['bytes'])}"
            table = list(scans(setting, engine, "as loaded", rides.loaded))
            engine.sql(UPSERT)
            lake.run("upsert", rides.one_percent)
            table += scans(setting, engine, "after a 1% upsert", rides.upserted(rides.one_percent))
        header = ["table", "scan", "its own table", "through the catalog", "ratio", f"at most {LIMIT}x"]
        setting.report.table(f"{engine.release} scans two tables: {sizes}", header, table)
