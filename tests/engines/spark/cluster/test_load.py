"""The workers load a large table. LOAD_ROWS sets its size."""

import os
import re
import time
from pathlib import Path

import pytest

from engines.spark.session import rows, sql

ROWS = int(os.environ.get("LOAD_ROWS", 20_000_000))
TOTALS = (
    "count(*) AS n, sum(id) AS ids, sum(cents) AS cents, sum(length(rider)) AS riders, max(token) AS token"
)


def rides(start, end, step=1):
    return f"""
        SELECT id, md5(string(id)) AS token, timestamp_seconds(1767225600 + id) AS at,
            date_add(date'2026-01-01', int(id % 8)) AS day, concat('rider ', abs(hash(id) % 100000)) AS rider,
            abs(hash(id, 1) % 10000) AS cents, hash(id, 2) / 1e8 AS distance
        FROM range({start}, {end}, {step}, 8)
    """


def usage(process):
    """Returns the CPU seconds and the peak megabytes of a process."""
    folder = Path(f"/proc/{process.pid}")
    ticks = sum(map(int, (folder / "stat").read_text().rpartition(")")[2].split()[11:13]))
    peak = int(re.search(r"VmHWM:\s*(\d+)", (folder / "status").read_text())[1])
    return ticks / os.sysconf("SC_CLK_TCK"), peak * 1024 / 1e6


@pytest.mark.parametrize("key", [False, True])
def test_load_and_merge(machine, catalog, table, key, capsys):
    def measure(what, statement):
        start, (before, _) = time.monotonic(), usage(catalog.process)
        sql(statement)
        seconds, (after, peak) = time.monotonic() - start, usage(catalog.process)
        with capsys.disabled():
            print(f"\n{what}: {seconds:.1f} s; serve used {after - before:.1f} s of CPU, peak {peak:.0f} MB")
        assert peak < 512

    def assert_totals(select):
        ((*expected,),) = rows(sql(f"SELECT {TOTALS} FROM ({select})"))
        assert rows(sql(f"SELECT {TOTALS} FROM {table.name}")) == [tuple(expected)]
        (ours,) = machine.json("sql", machine.dir, f"SELECT {TOTALS} FROM {table.name}")
        assert list(map(str, ours.values())) == list(map(str, expected))

    options = "PARTITIONED BY (day)" + " TBLPROPERTIES ('key' = 'id')" * key
    measure(f"load of {ROWS} rows, key {key}", f"CREATE TABLE {table.name} {options} AS {rides(0, ROWS)}")
    assert_totals(rides(0, ROWS))

    measure(
        "MERGE of 1%",
        f"""
        MERGE INTO {table.name} t USING ({rides(0, ROWS + 1000, 100)}) s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET cents = t.cents + 1 WHEN NOT MATCHED THEN INSERT *
        """,
    )
    commit, changed = table.json("history", "--limit", 1)[0], len(range(0, ROWS, 100))
    expected = (10, changed, 0) if key else (10 + changed, 0, changed)
    assert (commit["version"], commit["inserted"], commit["updated"], commit["deleted"]) == (1, *expected)
    raised = f"SELECT id, token, rider, cents + int(id % 100 = 0) AS cents FROM ({rides(0, ROWS)})"
    assert_totals(f"{raised} UNION ALL SELECT id, token, rider, cents FROM ({rides(ROWS, ROWS + 1000, 100)})")
