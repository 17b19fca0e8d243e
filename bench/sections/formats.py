"""other loads, and against DuckDB: loading and querying text, and exporting it"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..checks import checksum, connect, expected, literal, require
from ..lake import BINARY, Lake, command
from ..report import Cell, progress, size, times, verdict
from ..setting import Setting
from ..timing import Cost, Trial, Word, take_turns, time_call, time_command
from .compare import MEMORY_LIMIT

TYPES = ("--schema", "ts timestamp(us), dt string")
CSV_FILES = 8


@dataclass(frozen=True)
class Match:
    """The same work for lakefs-mount and for DuckDB."""

    ours: Trial
    theirs: Trial
    has_target: bool = True


def with_dates(rows: str) -> str:
    """Returns the rows as inference types them."""
    return f"SELECT * REPLACE (dt::DATE AS dt) FROM ({rows})"


def check_file(file: Path, rows: str) -> None:
    require(f"the rows of {file.name}", checksum(f"FROM {literal(file)}"), expected(rows))
    file.unlink()


def duckdb_copy(source: Path, file: Path, rows: str) -> Cost:
    options = "(FORMAT csv, DELIMITER '\t')" if file.suffix == ".tsv" else ""
    os.sync()
    with connect() as db:
        cost, _ = time_call(lambda: db.execute(f"COPY (FROM {literal(source)}) TO {literal(file)} {options}"))
    check_file(file, rows)
    return cost


def loads(setting: Setting, lines: Path) -> dict[str, Match]:
    rides, rows = setting.rides, with_dates(setting.rides.csv_rows)
    trip = "{fare: fare, distance: distance} AS trip, [rider, driver] AS people"
    nested = f"SELECT * EXCLUDE (fare, distance, rider, driver), {trip} FROM ({rows})"
    array = rides.file("rides.json", rides.csv_rows)
    nothing, empty = Lake(setting.work / "nothing"), Lake(setting.work / "empty")
    empty.run("create", rides.file("empty.parquet", f"{rows} LIMIT 0"))

    def match(start: Lake, action: str, file: Path, leaves: str, has_target: bool = False) -> Match:
        ours = start.trial(setting.work / "loaded", command(action, file), leaves)
        return Match(ours, partial(duckdb_copy, file, setting.work / "copy.parquet", leaves), has_target)

    return {
        "`create` from JSON Lines": match(nothing, "create", lines, rows, has_target=True),
        "`append` of JSON Lines": match(empty, "append", lines, rows, has_target=True),
        "`create` from nested JSON Lines": match(
            nothing, "create", rides.file("nested.jsonl", nested), nested
        ),
        "`create` from JSON Lines with gzip": match(
            nothing, "create", rides.file("rides.jsonl.gz", rides.csv_rows), rows
        ),
        "`create` from a JSON array": match(nothing, "create", array, rows),
    }


def queries(setting: Setting, lake: Lake, lines: Path) -> dict[str, Match]:
    rows = setting.rides.csv_rows
    parts = [setting.rides.file("part.csv", f"{rows} AND id % {CSV_FILES} = {i}") for i in range(CSV_FILES)]
    totals = "SELECT status, max(fare) AS fare, count(*) AS n FROM {} GROUP BY status ORDER BY status".format
    with connect() as db:
        wanted = db.execute(totals(f"({rows})")).fetchall()

    def ours(source: str) -> Cost:
        cost, answer = lake.ask("sql", totals(source))
        require(f"the totals of {source}", [tuple(row.values()) for row in answer], wanted)
        return cost

    def theirs(source: str) -> Cost:
        with connect() as db:
            cost, answer = time_call(lambda: db.execute(totals(source)).fetchall())
        require(f"DuckDB's totals of {source}", answer, wanted)
        return cost

    sources = {
        "`sql` over JSON Lines": literal(lines),
        f"`sql` over {CSV_FILES} CSV files": f"read_csv([{', '.join(map(literal, parts))}])",
    }
    return {
        label: Match(partial(ours, source), partial(theirs, source), has_target=False)
        for label, source in sources.items()
    }


def exports(setting: Setting, lake: Lake, source: Path) -> dict[str, Match]:
    rows = with_dates(setting.rides.csv_rows)

    def redirected(file: Path, *words: Word) -> Cost:
        script = 'file=$1; shift; exec "$@" > "$file"'
        return time_command("sh", "-c", script, "sh", file, BINARY, *words, "--format", file.suffix[1:])[0]

    def ours(write: Callable[[Path], Cost], file: Path) -> Cost:
        os.sync()
        cost = write(file)
        check_file(file, rows)
        return cost

    ways: dict[str, Callable[[Path], Cost]] = {
        "`export` as {}, with a sync": lambda file: lake.run("export", file),
        "`export -` as {}": lambda file: redirected(file, "export", lake.table, "-"),
        "`sql` printing {}": lambda file: redirected(file, "sql", lake.folder, f"FROM {lake.name}"),
    }
    files = {"CSV": "export.csv", "TSV": "export.tsv", "JSON Lines": "export.jsonl"}
    return {
        label.format(name): Match(
            partial(ours, write, setting.work / file), partial(duckdb_copy, source, setting.work / file, rows)
        )
        for name, file in files.items()
        for label, write in ways.items()
    }


def against_duckdb(setting: Setting) -> None:
    rides, rows = setting.rides, setting.rides.csv_rows
    lines, source, lake = (
        rides.file("rides.jsonl", rows),
        rides.file("text.parquet", rows),
        Lake(setting.work / "text"),
    )
    lake.run("create", source)
    table: list[list[Cell]] = []
    for label, match in (
        loads(setting, lines) | queries(setting, lake, lines) | exports(setting, lake, source)
    ).items():
        progress(label)
        ours, theirs = take_turns({"ours": match.ours, "theirs": match.theirs}, setting.runs).values()
        is_met = ours.seconds <= theirs.seconds and ours.peak_bytes < MEMORY_LIMIT
        target = [f"1x, under {size(MEMORY_LIMIT)}", verdict(is_met)] if match.has_target else ["", ""]
        table.append([label, ours, theirs, times(theirs.seconds / ours.seconds), *target])
    title = f"Text, {expected(rows).rows:,} rows. DuckDB copies to or from Parquet, and never syncs"
    setting.report.table(title, ["command", "lakefs-mount", "DuckDB", "speed", "target", ""], table)


def other_loads(setting: Setting) -> None:
    rides, rows = setting.rides, setting.rides.csv_rows
    files = {
        "CSV, inferring every type": (rides.csv, (), with_dates(rows)),
        "CSV with gzip": (rides.file("rides.csv.gz", rows), TYPES, rows),
        "Parquet, `--partition-by dt`": (rides.base, ("--partition-by", "dt"), rides.loaded),
    }
    progress("loading other formats")
    nothing = Lake(setting.work / "nothing")
    trials = {
        label: nothing.trial(setting.work / "loaded", command("create", file, *flags), leaves)
        for label, (file, flags, leaves) in files.items()
    }
    table: list[list[Cell]] = [
        [f"`create` from {label}", size(files[label][0].stat().st_size), cost]
        for label, cost in take_turns(trials, setting.runs).items()
    ]
    title = f"Other formats: {expected(rows).rows:,} rows of text, and {rides.rows:,} of Parquet"
    setting.report.table(title, ["command", "input", "cost"], table)


def run(setting: Setting) -> None:
    other_loads(setting)
    against_duckdb(setting)
