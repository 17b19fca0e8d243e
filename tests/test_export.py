"""Rows that are exported as text load back the same, here and in other programs."""

import csv
import io
import json
import os
import pty
import shutil
import subprocess

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import BINARY, query, run, run_plain
from samples import every_type
from spreadsheets import TABLE
from traces import SECRET, holders

AWKWARD = [
    None,
    "",
    " ",
    "NULL",
    "NA",
    "\\N",
    "007",
    "1.10",
    "1,5",
    "true",
    "03/04/2026",
    "'x'",
    '"',
    '\\"',
    "a;b",
    "\r",
    "=1+1",
    "'=1+1",
]
FORMULAS = ["=1+1", "+A1", "-2+cmd|x", "@me", "-1e5", "\t=A1", "\r=A1", "  =A1", "'=A1", "''@me", "' -x"]
HARMLESS = ["-5", "+49 151", "@", "-", "a=b", "'tis", "'007", "'-5", "'"]


def exported(lake, table):
    out = lake.work / f"{table}.parquet"
    run("export", lake / table, out)
    return pq.read_table(out)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.jsonl", "out.json.zst"])
@pytest.mark.parametrize(
    "table",
    [
        every_type(),
        pa.table({"only": AWKWARD}),
        pa.table({" a;": AWKWARD, "1": AWKWARD}),
        pa.table({"n": [None, 1.234, None]}),
        pa.table({"n": pa.array([], pa.int8())}),
    ],
    ids=["every type", "one text", "two texts", "one number", "no rows"],
)
def test_an_export_loads_back_to_the_same_rows(lake, table, name):
    run_plain("create", lake / "t", lake.file(table))
    run("export", lake / "t", lake.work / name)
    run_plain("create", lake / "copy", lake.file(table.slice(0, 0)))
    run("append", lake / "copy", lake.work / name)
    assert exported(lake, "copy").equals(exported(lake, "t"))


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_a_new_table_infers_the_usual_types_from_an_export(lake, kind):
    table = TABLE.append_column("code", [["1.10", "2", "3", "4"]]).append_column(
        "whole", [[1.0, 2.0, 3.0, 4.0]]
    )
    run("create", lake / "t", lake.file(table))
    text = run("export", lake / "t", "-", "--format", kind).stdout
    run("create", lake / "copy", "-", "--format", kind, input=text)
    assert exported(lake, "copy").equals(table)


@pytest.mark.parametrize("kind, delimiter", [("csv", ","), ("tsv", "\t")])
def test_formulas_are_escaped_unless_asked_otherwise(lake, kind, delimiter):
    run_plain("create", lake / "t", lake.file(pa.table({"=name": FORMULAS + HARMLESS})))

    def cells(*args):
        text = subprocess.run([BINARY, *args, "--format", kind], capture_output=True, check=True).stdout
        return [cell for (cell,) in csv.reader(io.StringIO(text.decode(), newline=""), delimiter=delimiter)]

    for command in ["export", lake / "t", "-"], ["sql", lake.dir, "FROM t"]:
        escaped = [f"'{text}" for text in ["=name", *FORMULAS]] + HARMLESS
        assert cells(*command) == cells(*command, "--escape-formulas") == escaped
        assert cells(*command, "--escape-formulas=false") == ["=name", *FORMULAS, *HARMLESS]


def test_escaped_formulas_load_back_on_every_route(lake):
    texts = FORMULAS + HARMLESS
    table, file = pa.table({"@key": texts, "'=value": texts[::-1]}), lake.work / "out.csv"
    run_plain("create", lake / "t", lake.file(table))
    run_plain("export", lake / "t", file)
    run_plain("create", lake / "copy", file, "--key", "@key")
    mount = lake.mount(binary=BINARY)

    def rows():
        return pq.read_table(mount / "copy/latest").sort_by("@key")

    # A spreadsheet that saves the file again drops the quotes that it does not need.
    saved, raw = lake.work / "saved.csv", lake.work / "raw.csv"
    with open(file, newline="") as source, open(saved, "w", newline="") as target:
        csv.writer(target).writerows(csv.reader(source))
    run_plain("export", lake / "t", raw, "--escape-formulas=false")
    for load in [
        lambda: run_plain("append", lake / "copy", file),
        lambda: run_plain("upsert", lake / "copy", saved),
        lambda: run_plain("overwrite", lake / "copy", raw, "--formulas", "raw"),
        lambda: run_plain("sql", lake.dir, f"INSERT INTO copy BY NAME SELECT out.* FROM '{file}'"),
        lambda: shutil.copy(file, mount / "copy/write/upsert"),
    ]:
        assert rows().equals(table.sort_by("@key"))
        run_plain("delete", lake / "copy", "--keys", file)
        assert rows().num_rows == 0
        load()
    assert rows().equals(table.sort_by("@key"))


def test_sql_reads_escaped_formulas_as_append_does(lake):
    run_plain("create", lake / "t", "--schema", "id int64")
    (lake.work / "a.csv").write_text("n,s\n1,'=A1\n")
    (lake.work / "b.csv").write_text("filename\n'=A1\n")
    for statement, value in {
        "SELECT typeof(n) || s FROM 'a.csv'": "BIGINT=A1",
        "SELECT filename FROM 'a.csv'": "a.csv",
        "SELECT filename FROM 'b.csv'": "=A1",
        "SELECT s AS old_filename FROM 'a.csv' WHERE s <> 'filename'": "=A1",
        "SELECT s FROM read_csv('a.csv', formulas = 'raw')": "'=A1",
        "SELECT s FROM read_csv_auto('a.csv', header = true)": "=A1",
    }.items():
        (row,) = json.loads(run_plain("sql", lake.dir, statement, "--json", cwd=lake.work).stdout)
        assert list(row.values()) == [value], statement


def test_no_export_holds_a_deleted_row_or_a_dropped_column(lake):
    table = pa.table({"id": [1, 2, 3], "name": ["a", SECRET, "a"], "note": [SECRET] * 3})
    run_plain("create", lake / "t", lake.file(table), "--key", "id")
    run_plain("delete", lake / "t", "--where", "id = 2")
    run_plain("alter", lake / "t", "--drop", "note")
    for name, *flags in ["folder"], ["one.parquet"], ["delta", "--format=delta"]:
        run_plain("export", lake / "t", lake.work / "out" / name, *flags)
    assert holders(lake.dir) and holders(lake.work / "out") == []


def test_other_programs_read_an_export_and_we_read_theirs(lake):
    table, ours = TABLE.drop_columns("zip"), lake.work / "ours.csv"
    run("create", lake / "t", lake.file(table))
    run("export", lake / "t", ours)
    assert query(f"FROM '{ours}'").equals(table)
    assert pl.read_csv(ours, try_parse_dates=True).equals(pl.from_arrow(table))
    assert pd.read_csv(ours)["name"].tolist() == table["name"].to_pylist()

    frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    writers = {
        "pandas.csv": frame.to_csv,
        "german.csv": lambda path: table.to_pandas().to_csv(
            path, sep=";", decimal=",", encoding="utf-8-sig", index=False
        ),
        "pandas.xlsx": frame.to_excel,
        "polars.csv": pl.from_arrow(table).write_csv,
        "polars.jsonl": pl.from_arrow(table).write_ndjson,
        "duckdb.json": lambda path: query(f"COPY (FROM '{ours}') TO '{path}' (ARRAY); SELECT 1"),
    }
    for name, write in writers.items():
        write(lake.work / name)
        run("overwrite", lake / "t", lake.work / name)
        assert exported(lake, "t").equals(table), name
        (lake.work / "t.parquet").unlink()


def test_changes_replicate_through_text(lake):
    for name in ("t", "copy"):
        run("create", lake / name, lake.file(TABLE), "--key", "id")
    run("upsert", lake / "t", "-", "--format", "csv", input="id,name\n1,\n9,New\n")
    run("delete", lake / "t", "--keys", "-", "--format", "csv", input="id\n2\n")
    run("export", lake / "t/changes/0..2", lake.work / "changes.csv")
    run("upsert", lake / "copy", lake.work / "changes.csv")
    assert exported(lake, "copy").sort_by("id").equals(exported(lake, "t").sort_by("id"))


@pytest.mark.parametrize("command", ["show {t}", "export {t} - --format csv", "append {t} {file} --dry-run"])
def test_control_characters_do_not_reach_a_terminal(lake, command):
    file = lake.work / "in.jsonl"
    file.write_text(json.dumps({"a\x1b[1m": "\x1b]0;x\x07\x9b\u202e"}))
    run("create", lake / "t", file)
    screen, terminal = pty.openpty()
    subprocess.run([BINARY, *command.format(t=lake / "t", file=file).split()], stdout=terminal, check=True)
    os.write(terminal, b"the end")
    shown = b""
    while not shown.endswith(b"the end"):
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert "\\u001b]0;x\\u0007\\u009b\\u202e" in shown.decode()
    assert b"\x1b" not in shown
