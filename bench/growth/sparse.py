"""Upserts of JSON lines that each have the key and a few of a wide table's columns."""

import json
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..checks import scan
from ..lake import Lake, command
from ..report import Cell, progress, verdict
from ..setting import Setting
from ..timing import take_turns

COLUMNS, STORED_ROWS, CELLS = 3000, 2000, 3
TARGET_SECONDS = 1  # so under 2 CPU seconds on two cores

Rows = dict[int, dict[str, int]]  # the cells by id


def write_parquet(rows: Rows, names: list[str], file: Path) -> Path:
    columns = {name: pa.array([row.get(name) for row in rows.values()], pa.int64()) for name in names}
    pq.write_table(pa.table({"id": list(rows), **columns}), file)
    return file


def time_sparse_upserts(setting: Setting) -> None:
    progress("sparse upserts")
    names, count = [f"c{i}" for i in range(1, setting.shrunk(COLUMNS, 10))], setting.shrunk(STORED_ROWS)
    work, draw = setting.work, random.Random(1)
    stored = {key: {name: (key + i) % 100 for i, name in enumerate(names)} for key in range(count)}
    lake = Lake(work / "sparse")
    lake.run("create", write_parquet(stored, names, work / "stored.parquet"), "--key", "id")

    trials = {}
    for label, keys in {"stored": range(count), "new": range(count, 2 * count)}.items():
        lines = {key: dict.fromkeys(draw.sample(names, CELLS), 1000 + key) for key in keys}
        file = work / f"{label}.jsonl"
        file.write_text("".join(json.dumps({"id": key, **cells}) + "\n" for key, cells in lines.items()))
        after = stored | {key: stored.get(key, {}) | cells for key, cells in lines.items()}
        leaves = scan(write_parquet(after, names, work / f"after-{label}.parquet"))
        trials[label] = lake.trial(work / "upserted", command("upsert", file), leaves, short=True)
    rows: list[list[Cell]] = [
        [f"{count:,} {label} keys", cost, verdict(cost.seconds <= TARGET_SECONDS)]
        for label, cost in take_turns(trials, setting.runs).items()
    ]
    title = f"A JSON upsert with {CELLS} of {len(names) + 1:,} columns in each line"
    setting.report.table(title, ["lines", "cost", f"at most {TARGET_SECONDS} s"], rows)
