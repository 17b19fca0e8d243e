"""Random writes, each with the state that it must leave. Every one makes a version."""

import json
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from random import Random

from .process import run
from .table import Row, State, Table, Write

COLUMNS = {"id": "string", "part": "string", "n": "int64", "code": "int64", "note": "string"}
PARTS = ("a", "b")
FULL_ROWS = 100  # more than a lake's deletes take, so that no table runs empty


class Writes:
    """Makes a table, and writes for its newest version. Their inputs lie beside the lake."""

    def __init__(self, rng: Random, lake: Path, name: str, keyed: bool, *flags: str) -> None:
        self.rng, self.work, self.numbers = rng, lake.parent, count()
        self.table = Table(lake, name, keyed, {0: State(COLUMNS, {})})
        rows = self.rows(self.new_ids(FULL_ROWS))
        schema = ", ".join(f"{column} {kind}" for column, kind in COLUMNS.items())
        key = ["--key", "id"] if keyed else []
        run("create", self.table.path, self.file(rows.values()), "--schema", schema, *key, *flags)
        self.table.kept[0] = State(COLUMNS, rows)

    def name(self, prefix: str) -> str:
        return f"{prefix}_{self.table.name}{next(self.numbers)}"

    def new_ids(self, number: int) -> list[str]:
        return [self.name("id") for _ in range(number)]

    def some_ids(self, most: int) -> list[str]:
        return self.rng.sample(sorted(self.table.state.rows), self.rng.randint(1, most))

    def rows(self, ids: Iterable[str], **fixed: str) -> dict[str, Row]:
        def value(kind: str) -> int | str:
            number = self.rng.randrange(10**12)
            return str(number) if kind == "string" else number

        def row(id_: str) -> Row:
            values: Row = {column: value(kind) for column, kind in self.table.state.columns.items()}
            return {**values, "id": id_, "part": self.rng.choice(PARTS), **fixed}

        return {id_: row(id_) for id_ in ids}

    def file(self, rows: Iterable[Row]) -> Path:
        path = self.work / f"{self.name('input')}.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    def load(self, operation: str, rows: dict[str, Row]) -> Write:
        state = self.table.state
        after = State(state.columns, rows) if operation == "overwrite" else state.plus(rows)
        return Write([operation, self.table.path, self.file(rows.values())], after)

    def choosing(self, ids: list[str]) -> list[str | Path]:
        """Returns the flags by which delete and purge take some rows."""
        if self.table.keyed and self.rng.random() < 0.7:
            return ["--keys", self.file({"id": id_} for id_ in ids)]
        return ["--where", among(ids)]

    def append(self) -> Write:
        return self.load("append", self.rows(self.new_ids(self.rng.randint(1, 8))))

    def upsert(self) -> Write:
        return self.load("upsert", self.rows(self.some_ids(8) + self.new_ids(2)))

    def overwrite(self) -> Write:
        return self.load("overwrite", self.rows(self.some_ids(8) + self.new_ids(FULL_ROWS)))

    def delete(self) -> Write:
        ids = self.some_ids(3)
        return Write(["delete", self.table.path, *self.choosing(ids)], self.table.state.minus(*ids))

    def update(self) -> Write:
        ids, state = self.some_ids(8), self.table.state
        rows = {id_: state.rows[id_] | {"n": int(state.rows[id_]["n"] or 0) + 1} for id_ in ids}
        statement = f"UPDATE {self.table.name} SET n = n + 1 WHERE {among(ids)}"
        return Write(["sql", self.table.lake, statement], state.plus(rows))

    def alter(self) -> Write:
        """Replaces a column, which rewrites nothing, and may convert another, which rewrites every file."""
        columns, rows = self.table.state
        old, new = next(c for c in columns if c.startswith("note")), self.name("note")
        code = self.rng.choice(["int64", "string"])
        convert = str if code == "string" else int
        after = State(
            {c: kind for c, kind in columns.items() if c != old} | {new: "string", "code": code},
            {
                id_: {c: v for c, v in row.items() if c != old}
                | {new: None, "code": convert(str(row["code"]))}
                for id_, row in rows.items()
            },
        )
        flags = ["--drop", old, "--add", f"{new} string", "--type", f"code={code}"]
        return Write(["alter", self.table.path, *flags], after)

    def option(self, setting: str) -> Write:
        return Write(["alter", self.table.path, "--set", setting], self.table.state)

    def restore(self) -> Write:
        table = self.table
        version = self.rng.choice([v for v, state in table.kept.items() if state != table.state])
        return Write(["restore", table.path, str(version)], table.kept[version])

    def revise(self) -> Write:
        """Takes some stored rows out of their files."""
        return self.upsert() if self.table.keyed else self.rng.choice([self.update, self.delete])()

    def small(self) -> Write:
        return self.rng.choice([self.append, self.revise])()


def among(ids: list[str]) -> str:
    return f"id IN ({', '.join(map(repr, ids))})"
