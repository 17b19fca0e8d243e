"""Helpers for the tests of Delta, Hudi and Iceberg tables."""

import json
import os
from collections import Counter

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from harness import glob, query, run_plain

STAMPS = ["_change_type", "_commit_version", "_commit_timestamp"]


def bag(table, columns=None):
    """Returns a pyarrow table's rows as a multiset."""
    columns = columns or [name for name in table.column_names if name not in STAMPS]
    return Counter(repr(tuple(row.values())) for row in table.select(columns).to_pylist())


def read(folder):
    """Returns a folder's rows, once its files have shown one schema."""
    table = pq.read_table(folder)
    for name in os.listdir(folder):
        assert pq.read_schema(folder / name) == table.schema
    return table


def assert_all_readers_count(folder, rows):
    assert len(pd.read_parquet(folder)) == len(pl.read_parquet(folder)) == rows
    assert query(f"FROM '{glob(folder)}'").num_rows == rows


def assert_filter_finds(lake, table, where, count):
    assert query(f"FROM '{glob(table / 'latest')}' WHERE {where}").num_rows == count, table.name
    found = run_plain("sql", lake.dir, f'SELECT count(*) FROM "{table.name}" WHERE {where}')
    assert found.stdout.split()[-1] == str(count), table.name


def attach_and_import(lake, corpus, names):
    for name in names:
        run_plain("attach", lake / name, corpus / name)
        run_plain("import", lake / f"{name}-imported", corpus / name, "--history")


def assert_changes_lead(table, version, before, after):
    """The changes of a commit turn one multiset of rows into another, and its record counts them."""
    changes = read(table / f"changes/{version}")
    found = Counter(changes["_change_type"].to_pylist())
    left, came = Counter(), Counter()
    for kind, row in zip(changes["_change_type"].to_pylist(), changes.drop(STAMPS).to_pylist(), strict=True):
        (left if kind in ("delete", "update_preimage") else came)[repr(tuple(row.values()))] += 1
    assert left <= before
    assert before - left + came == after
    assert set(changes["_commit_version"].to_pylist()) <= {version}
    commit = json.loads((table / f"commits/{version}.json").read_text())
    assert [commit[count] for count in ("inserted", "updated", "deleted", "rows")] == [
        found["insert"],
        found["update_postimage"],
        found["delete"],
        after.total(),
    ]
    return left, came


def commits_of(table):
    count = int((table / "version").read_text()) + 1
    return [json.loads((table / f"commits/{version}.json").read_text()) for version in range(count)]


def assert_versions(table, versions):
    """A mounted table has these pyarrow tables as its versions, and the changes that lead to each."""
    assert len(commits_of(table)) == len(versions)
    before = None
    for version, want in enumerate(versions):
        got = read(table / f"v{version}")
        assert got.column_names == want.column_names, f"v{version}"
        assert bag(got) == bag(want), f"v{version}"
        if before is None or before.schema.types == got.schema.types:
            left, came = assert_changes_lead(
                table, version, bag(got.slice(0, 0) if before is None else before), bag(got)
            )
            assert not left & came
        before = got


def assert_expected(case, table):
    for file in (case / "expected").iterdir():
        want, got = pq.read_table(file), read(table / file.stem)
        assert bag(got, want.column_names) == bag(want), f"{table.name} {file.stem}"
        if file.stem != "latest":  # Hudi's expected rows have only some of the columns, in other types
            assert got.schema.names == want.schema.names
            assert got.schema.types == want.schema.types, f"{table.name} {file.stem}"
    assert not [name for name in got.column_names if name.startswith("_hoodie_")]


def assert_history(table):
    commits = sorted(int(name) for name in os.listdir(table / "changes") if name != "vacuumed")
    for version in commits[:3] + commits[3:][-2:]:
        after = read(table / f"v{version}")
        before = read(table / f"v{version - 1}") if version else after.slice(0, 0)
        if before.schema == after.schema:
            assert_changes_lead(table, version, bag(before), bag(after))
    if commits:
        assert_diff_leads(table, commits[-1], commits[0])
        assert_diff_leads(table, commits[0], commits[-1])


def assert_diff_leads(table, start, end):
    """The net changes turn one version into another, and no row both leaves and comes."""
    before, after, changes = (
        read(table / folder) for folder in (f"v{start}", f"v{end}", f"diff/{start}..{end}")
    )
    leaves = pa.array(
        [kind in ("delete", "update_preimage") for kind in changes["_change_type"].to_pylist()], pa.bool_()
    )
    left, came = bag(changes.filter(leaves)), bag(changes.filter(pc.invert(leaves)))
    assert not left & came
    assert before.num_rows - left.total() + came.total() == after.num_rows
    if before.schema == after.schema:
        assert (left, came) == (bag(before) - bag(after), bag(after) - bag(before))


def snapshot_of(folder):
    """Returns all that a write to a folder would change."""
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in [folder, *folder.rglob("*")]}
