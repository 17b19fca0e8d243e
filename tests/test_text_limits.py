"""Text just past a limit is refused by name, and a large one within it loads, in little memory."""

import json
import zipfile

import openpyxl
import pyarrow as pa
import pytest
from harness import BINARY, run, run_in_little_memory

MIB = 1 << 20
LINKS = "xl/_rels/workbook.xml.rels"


def write(path, *parts):
    """Each part is some bytes and how many times they come."""
    with pa.output_stream(path) as out:
        for text, times in parts:
            for _ in range(times):
                out.write(text)
    return path


def columns(count):
    return b",".join(b"c%d" % i for i in range(count)) + b"\n"


def keys(start, stop):
    return json.dumps({f"k{i}": 1 for i in range(start, stop)}).encode()


@pytest.mark.parametrize(
    ("name", "parts", "limit"),
    [
        ("line.csv.gz", [(b"a\n", 1), (b"x" * MIB, 65)], "longer than the limit of 64 MiB"),
        ("header.csv.gz", [(b"x" * MIB, 65)], "first 4 MiB, which is the limit"),
        ("quote.csv.gz", [(b'a,b\n1,"', 1), (b"x,y\n" * (MIB // 4), 200)], "a quote is never closed"),
        ("cells.csv.gz", [(b"a,b\n1", 1), (b"," * MIB, 60)], "the limit is 10000 columns"),
        ("wide.csv", [(columns(10_001), 1)], "more than 10000 columns"),
        ("value.json.gz", [(b'[{"a":"', 1), (b"x" * MIB, 65)], "longer than the limit of 64 MiB"),
        ("deep.jsonl", [(b'{"a":', 1), (b"[" * MIB, 1), (b"]" * MIB, 1), (b"}", 1)], "exceeded max depth"),
        (
            "keys.jsonl",
            [(keys(i, i + 100), 1) for i in range(0, 50_000, 100)],
            "more than 10000 different keys",
        ),
        ("bomb.csv.gz", [(b"a\n", 1), (b"x" * MIB + b"\n", 300)], "250 times its size"),
        ("bomb.jsonl.zst", [(b" " * MIB, 4096)], "250 times its size"),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value else "",
)
def test_text_past_a_limit_is_refused(lake, name, parts, limit):
    file = write(lake.work / name, *parts)
    assert limit in run_in_little_memory("create", lake / "t", file, status=1).stderr
    assert not lake.dir.exists()


@pytest.mark.parametrize(
    ("name", "parts", "rows"),
    [
        ("lines.csv", [(b"a\n", 1), (b"x" * MIB, 63), *[(b"\n", 1), (b"x" * MIB, 16)] * 8], 9),
        ("values.jsonl", [(b'{"a":"', 1), (b"x" * MIB, 63), (b'"}\n', 1)], 1),
        ("wide.csv", [(columns(10_000), 1), (b"1," * 9_999 + b"1\n", 1000)], 1000),
        ("sparse.jsonl", [(keys(0, 10_000), 1), (b"{}", 10_000)], 10_001),
        (
            "array.json",
            [(b"[", 1), ((b'{"a":1,"b":"%s"},' % (b"x" * 2000)) * 1000, 300), (b'{"a":1}]', 1)],
            300_001,
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_large_text_within_the_limits_loads(lake, name, parts, rows):
    run_in_little_memory("create", lake / "t", write(lake.work / name, *parts))
    assert json.loads(run("info", lake / "t", "--json", binary=BINARY).stdout)["rows"] == rows


def workbook(lake, texts, rows):
    """Returns a workbook with some XML for its shared strings, of which the first few fill column A."""
    book, plain, file = openpyxl.Workbook(), lake.work / "plain.xlsx", lake.work / "book.xlsx"
    book.save(plain)
    cells = [b'<row><c t="s"><v>%d</v></c></row>' % i for i in range(rows)]
    parts = {
        "xl/sharedStrings.xml": [b"<sst>", *texts, b"</sst>"],
        "xl/worksheets/sheet1.xml": [b"<worksheet><sheetData>", *cells, b"</sheetData></worksheet>"],
    }
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        link = b'<Relationship Id="s" Type="/sharedStrings" Target="sharedStrings.xml"/></'
        parts[LINKS] = [link.join(old.read(LINKS).rsplit(b"</", 1))]
        for name in {*old.namelist(), *parts}:
            with new.open(name, "w") as out:
                out.writelines(parts.get(name) or [old.read(name)])
    return file


@pytest.mark.parametrize(
    ("texts", "limit"),
    [
        ([b"<si><t>", b"x" * 2 * MIB, b"</t></si>"], "limit of 1 MiB"),
        ([b"<si/>" * MIB] * 60, "250 times its size"),
    ],
    ids=["long text", "bomb"],
)
def test_a_workbook_past_a_limit_is_refused(lake, texts, limit):
    file = workbook(lake, texts, 1)
    assert limit in run_in_little_memory("create", lake / "t", file, status=1).stderr


def test_texts_of_a_workbook_that_do_not_fit_in_memory(lake):
    texts = [b"<si><t>%d %s</t></si>" % (i, b"x" * 30_000) for i in range(1000)]
    file = workbook(lake, [b"<si><t>name</t></si>", *texts], 1001)
    run_in_little_memory("create", lake / "t", file)
    rows = json.loads(run("show", lake / "t", "--json", "--limit", 0, binary=BINARY).stdout)
    assert rows == [{"name": f"{i} {'x' * 30_000}"} for i in range(1000)]
