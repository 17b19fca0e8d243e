"""Loading stays under 512 MB, on inputs that take well over that when decoded."""

import json
import subprocess
import sys

import duckdb
import pyarrow as pa
import pytest
from harness import BINARY, run

# A child starts with its parent's peak, so a small parent starts the binary.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def assert_loads(lake, file, rows, *flags):
    command = [sys.executable, "-c", MEASURE, BINARY, "create", lake / "t", file, *flags]
    assert int(subprocess.check_output(command)) < 512e6
    assert json.loads(run("info", lake / "t", "--json").stdout)["rows"] == rows


@pytest.mark.parametrize("flags", [[], ["--partition-by", "p"]])
def test_one_huge_row_group(lake, flags):
    rows, file = 3_000_000, lake.work / "huge.parquet"
    sql = f"SELECT range AS id, range % 500 AS p, repeat('x', 300) || range AS text FROM range({rows})"
    duckdb.sql(f"COPY ({sql}) TO '{file}' (ROW_GROUP_SIZE {rows})")
    assert_loads(lake, file, rows, *flags)


def test_a_dictionary_that_expands(lake):
    text = pa.DictionaryArray.from_arrays(pa.array([0, 1] * 10_000, pa.int32()), ["a" * 50_000, "b" * 50_000])
    assert_loads(lake, lake.file(pa.table({"text": text}), compression="gzip"), 20_000)
