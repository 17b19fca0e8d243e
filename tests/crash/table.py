"""A real table beside the model of what it must hold."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from inline import inline_objects

from .process import Command, Ending, Fault, ask, expect, run

Row = dict[str, int | str | None]


class State(NamedTuple):
    """One version. Neither it nor its rows are ever changed."""

    columns: dict[str, str]  # types by name
    rows: dict[str, Row]  # by id, which is unique in tables with no key too

    def plus(self, rows: dict[str, Row]) -> "State":
        return State(self.columns, self.rows | rows)

    def minus(self, *ids: str) -> "State":
        return State(self.columns, {id_: row for id_, row in self.rows.items() if id_ not in ids})


class Write(NamedTuple):
    args: Command
    after: State


def expect_rows(found: Iterable[Row], state: State, where: str) -> None:
    rows = sorted(found, key=lambda row: str(row["id"]))
    wanted = [row for _, row in sorted(state.rows.items())]
    if rows != wanted:
        extra, missing = [r for r in rows if r not in wanted], [r for r in wanted if r not in rows]
        raise Fault(
            f"{where} has {len(rows)} rows and should have {len(wanted)}; "
            f"{len(extra)} are wrong: {extra[:3]}; {len(missing)} are missing: {missing[:3]}"
        )


@dataclass
class Table:
    lake: Path
    name: str
    keyed: bool
    kept: dict[int, State]  # by version
    tags: dict[str, int] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return self.lake / self.name

    @property
    def head(self) -> int:
        return max(self.kept)

    @property
    def state(self) -> State:
        return self.kept[self.head]

    def copy_in(self, lake: Path) -> "Table":
        return replace(self, lake=lake, kept=dict(self.kept), tags=dict(self.tags))

    def add(self, state: State) -> None:
        self.kept[self.head + 1] = state

    def commit(self, write: Write) -> None:
        version = ask(*write.args)["version"]
        self.add(write.after)
        expect(version == self.head, f"{write.args[0]} made v{version}, not v{self.head}")

    def tag(self, name: str, version: int) -> None:
        run("tag", self.path, name, str(version), "--force")
        self.tags[name] = version

    def expire(self) -> None:
        """Does to the model what vacuum --retain 0 does."""
        self.kept = {version: self.kept[version] for version in (*self.tags.values(), self.head)}

    def files(self) -> int:
        return int(ask("info", self.path)["files"])

    def has_advanced(self, ending: Ending) -> bool:
        """Tells whether a write made the next version, as it must have if it said so."""
        version = int(run("show", self.path / "version"))
        allowed = [self.head + 1] if ending.acknowledged else [self.head, self.head + 1]
        expect(version in allowed, f"{self.path} is at v{version}, which is not one of {allowed}: {ending}")
        return version > self.head

    def verify_newest(self) -> None:
        info = ask("info", self.path)
        expect(info["version"] == self.head, f"{self.path} is at v{info['version']}, not v{self.head}")
        columns = {column["name"]: column["type"] for column in info["schema"]}
        expect(columns == self.state.columns, f"{self.path} has {columns}, not {self.state.columns}")
        expect_rows(ask("show", self.path, "--limit", "0"), self.state, str(self.path))

    def verify(self) -> None:
        """Reads every kept version, by its tags if it has any, in one process, and checks the lake."""
        states = {
            f"v{version}": state for version, state in self.kept.items() if version not in self.tags.values()
        }
        states |= {tag: self.kept[version] for tag, version in self.tags.items()}
        script = "".join(f"SELECT '{v}' AS _of, * FROM {self.name} VERSION AS OF '{v}';" for v in states)
        lines = run("sql", self.lake, script, "--format", "jsonl").splitlines()
        found = defaultdict(list)
        for row in json.loads(f"[{','.join(lines)}]"):
            found[row.pop("_of")].append(row)
        for name, state in states.items():
            expect_rows(found[name], state, f"{name} of {self.path}")
        run("check", self.lake)

    def verify_tidy(self) -> None:
        """Expects a lake with this table alone, only its kept versions, and no file that they do not need."""
        report = ask("check", self.lake)
        counts = report["tables"], report["versions"]
        expect(counts == (1, len(self.kept)), f"{self.lake} should keep only {sorted(self.kept)}: {report}")
        files = {path for path in (self.lake / "_data").rglob("*") if path.is_file()}
        stored = len(files | {found.path for found in inline_objects(self.lake)})
        expect(stored == report["files"], f"{self.lake} stores {stored} files, and needs {report['files']}")
