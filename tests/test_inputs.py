"""Files as people save them give the same table as their clean twins."""

import datetime as dt
import json
import os
import re
import shutil
import zipfile

import openpyxl
import pyarrow.parquet as pq
import pytest
from harness import BINARY, RACE_BINARY, assert_refused, query, run
from spreadsheets import SCHEMA, TABLE, Form, flags_for, forms, save

MIXTURES = int(os.environ.get("MIXTURES", "30"))


def exported(table):
    out = table.parent.parent / "out.parquet"
    run("export", table, out, binary=BINARY)
    rows = pq.read_table(out).sort_by(pq.read_schema(out).names[0])
    out.unlink()
    return rows.rename_columns([name.lower() for name in rows.column_names])


@pytest.mark.parametrize("kind", ["csv", "jsonl", "xlsx"])
def test_create_and_upsert_read_every_form_as_its_clean_twin(lake, kind):
    stale = TABLE.slice(0, 1).set_column(1, "name", [["stale"]])
    run("create", lake / "upserted", lake.file(stale), "--key", "id")
    faults = []
    for form in forms(kind, MIXTURES):
        copy, file = shutil.copytree(lake.dir, lake.work / "copy"), save(lake.work, kind, form)
        types = ["--schema", "active bool"] if form.truths == ("t", "f") else []  # they may be codes
        for command, table, more in (("create", copy / "created", types), ("upsert", copy / "upserted", [])):
            try:
                run(command, table, file, *flags_for(form), *more, binary=BINARY)
                rows = exported(table)
                assert rows.schema.equals(SCHEMA), rows.schema
                assert rows.equals(TABLE), rows.to_pylist()
            except AssertionError as fault:
                faults.append(f"{command} {form}: {fault}")
        shutil.rmtree(copy)
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_inference_loses_nothing_however_late_the_odd_value_is(lake, kind):
    sql = """SELECT CASE WHEN range = 900000 THEN 'late' ELSE range::TEXT END AS text,
        ['007', '012'][1 + range % 2] AS code,
        CASE WHEN range = 950000 THEN 12345678901234567890123 ELSE range END AS id,
        CASE WHEN range = 999999 THEN '13/04/2026' ELSE '03/04/2026' END AS day
        FROM range(1000000)"""
    file, out = lake.work / f"late.{kind}", lake.work / "out.parquet"
    query(f"COPY ({sql}) TO '{file}' (FORMAT {kind.removesuffix('l')}); SELECT 1")
    run("create", lake / "t", file, binary=BINARY)
    run("export", lake / "t", out, binary=BINARY)
    want = f"SELECT text, code, id::DECIMAL(38) AS id, strptime(day, '%d/%m/%Y')::DATE AS day FROM ({sql})"
    assert query(f"FROM '{out}'").equals(query(want))


def test_a_new_table_keeps_an_index_that_stops_counting_late(lake):
    (file := lake.work / "late.csv").write_text(",v\n" + "".join(f"{i},5\n" for i in [*range(600_000), 0]))
    run("create", lake / "t", file, binary=BINARY)
    assert exported(lake / "t").column_names == ["index", "v"]


def test_a_late_fault_names_its_row_and_commits_nothing(lake):
    run("create", lake / "t", "--schema", "id int32, note string")
    file = lake.work / "late.csv"
    rows = [f'{i},"two\nlines"' for i in range(200_000)]
    rows[150_000], rows[190_000] = "2.75,x", "x,x"
    file.write_text("\n".join(["id,note", *rows]))
    assert_refused(lake, [file], 'row 150001, column "id": the value "2.75"')


@pytest.mark.parametrize(
    ("kind", "form"), [("csv", Form(compression="gz")), ("jsonl", Form(compression="zst")), ("xlsx", Form())]
)
def test_a_file_that_is_cut_short_is_refused(lake, kind, form):
    run("create", lake / "t", lake.file(TABLE))
    file = save(lake.work, kind, form)
    file.write_bytes(file.read_bytes()[:-5])
    assert_refused(lake, [file], "again")


def test_the_sheet_is_chosen_by_the_table_or_by_name(lake):
    book, file = openpyxl.Workbook(), lake.work / "book.xlsx"
    for name, rows in {
        "Orders": [["order", "at"], [1, dt.time(9, 30)]],
        "Trips": [["trip", "took"], [2, dt.timedelta(hours=26)]],
    }.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    assert '--sheet one of "Sheet", "Orders", "Trips"' in run("create", lake / "t", file, status=1).stderr
    for name, row in {
        "orders": {"order": 1, "at": dt.time(9, 30)},
        "trips": {"trip": 2, "took": dt.timedelta(hours=26)},
    }.items():
        run("create", lake / name, file, "--sheet", name)
        assert "is read; --sheet" in run("append", lake / name, file).stderr
        assert exported(lake / name).to_pylist() == [row, row]


@pytest.mark.parametrize(
    ("first", "late", "kind"),
    [
        ("7", "7", "int64"),
        ("7", "NA", "int64"),
        ("7", "007", "string"),
        ("7", "7.0", "float64"),
        ("7", "7,5", "float64"),
        ("0.5", "+0.5", "string"),
        ("2026-03-01", "2026-03-01 00:00:00", "timestamp(us)"),
        ("", "7", "int64"),
    ],
)
def test_a_large_file_gets_the_types_of_all_its_rows(lake, first, late, kind):
    file = lake.work / "large.csv"
    rows = [f"{i};{first if i < 50_000 else late};{'x' * 90}" for i in range(50_001)]
    file.write_text("\n".join(["id;v;padding", *rows]))
    binary = RACE_BINARY if late in ("7", "007") else BINARY  # a type that holds, and one that fails late
    assert "50001 inserted" in run("create", lake / "t", file, "--key", "id", binary=binary).stdout
    assert json.loads(run("info", lake / "t", "--json").stdout)["schema"][1]["type"] == kind
    assert len(list(lake.dir.glob("_data/*/*.parquet"))) == 1


def test_a_formula_that_was_never_calculated_is_refused(lake):
    book, file = openpyxl.Workbook(), lake.work / "book.xlsx"
    for row in (["qty", "total"], [5, "=A2*2"]):
        book.active.append(row)
    book.save(file)
    with zipfile.ZipFile(file) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for result in (b"<v />", b"<v>0</v>"):  # as openpyxl and XlsxWriter leave it
        with zipfile.ZipFile(file, "w") as archive:
            for name, text in parts.items():
                archive.writestr(name, re.sub(rb"</f><v ?(/>|></v>)", b"</f>" + result, text))
        assert "cell B2: its formula has no stored result" in run("create", lake / "t", file, status=1).stderr
