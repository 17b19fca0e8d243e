"""scripts/bench at a tiny size, with DuckDB as the only peer. Its times are not looked at."""

import json
import subprocess
import sys

import pytest
from harness import REPO

# The product as it would be if an update wrote something else. The number of rows stays right.
WRONG_UPDATE = """
import sys
from bench import __main__, lake

run = lake.Lake.run
lake.Lake.run = lambda self, *words: run(self, *(str(word).replace("'-x'", "'-y'") for word in words))
sys.exit(__main__.main(sys.argv[1:]))
"""


@pytest.fixture(scope="module", autouse=True)
def programs():
    subprocess.run(["go", "build", "-o", "bin/bench/", "./bench/..."], cwd=REPO, check=True)


def bench(work, *words, program=("-m", "bench")):
    flags = ["--rows", "1000", "--runs", "1", "--shrink", "10000", "--dir", work]
    return subprocess.run(
        [sys.executable, *program, *words, *flags], cwd=REPO, capture_output=True, text=True
    )


def test_sections_print_their_tables(work):
    (work / "mine").write_text("kept")
    names = [
        "load_keyed",
        "upsert_10",
        "append_1000",
        "open_old",
        "compact",
        "warm",
        "first_id",
        "max",
        "du",
        "copy_size",
        "scale",
        "branches",
        "growth",
        "shared",
        "latency",
    ]
    done = bench(work, *names, "--peers", "duckdb", "--json", work / "tables.json")
    assert done.returncode == 0, done.stderr

    tables = json.loads((work / "tables.json").read_text())["tables"]
    assert len(tables) == 28
    for table in tables:
        assert f"### {table['title']}\n\n| {' | '.join(table['header'])} |\n|---|" in done.stdout
        assert {len(row) for row in table["rows"]} == {len(table["header"])}
    name, ours, duckdb, _, target, verdict = tables[0]["rows"][1]
    assert (name, ours["runs"], target) == ("upsert_10", 1, "2x")
    assert duckdb.endswith(("s (merge)", "s (delete and insert)")) and verdict in ("met", "**missed**")
    assert sorted(path.name for path in work.iterdir()) == ["mine", "rides", "tables.json"]


def test_a_wrong_result_ends_it(work):
    done = bench(work, "update", "--peers", "none", program=("-c", WRONG_UPDATE))
    assert done.returncode == 1
    assert "wrong result: the table of update" in done.stderr
    assert "###" not in done.stdout
    assert [path.name for path in work.iterdir()] == ["rides"]
