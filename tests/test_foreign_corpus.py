"""Public Delta and Hudi tables, attached and imported."""

import json
import os

import pyarrow.parquet as pq
import pytest
from foreign import assert_all_readers_count, assert_changes_lead, bag, read, snapshot_of
from harness import BINARY, REPO, run_plain

CORPUS = REPO.parent / "shared" / "corpus"


@pytest.fixture(params=["delta", "hudi"])
def cases(request):
    if not (CORPUS / request.param).is_dir():
        if os.environ.get("CI") and CORPUS.parents[0].is_dir():
            pytest.fail(f"{CORPUS} is missing")
        pytest.skip(f"the corpus is not at {CORPUS}")
    found = sorted((CORPUS / request.param).iterdir())
    assert found
    return found


def assert_expected(case, table):
    for file in (case / "expected").iterdir():
        want, got = pq.read_table(file), read(table / file.stem)
        assert bag(got, want.column_names) == bag(want), f"{table.name} {file.stem}"
        if file.stem != "latest":  # Hudi's expected rows have only some of the columns, in other types
            assert got.schema.names == want.schema.names
            assert got.schema.types == want.schema.types, f"{table.name} {file.stem}"
    assert not [name for name in got.column_names if name.startswith("_hoodie_")]


def assert_history(table):
    commits = sorted(int(name) for name in os.listdir(table / "changes"))
    for version in commits[:3] + commits[3:][-2:]:
        after = read(table / f"v{version}")
        before = read(table / f"v{version - 1}") if version else after.slice(0, 0)
        if before.schema == after.schema:
            assert_changes_lead(table, version, bag(before), bag(after))


def test_every_version_has_its_rows(lake, cases):
    untouched = snapshot_of(cases[0].parent)
    for case in cases:
        run_plain("attach", lake / case.name, case / "table")
        run_plain("import", lake / f"{case.name}-imported", case / "table", "--history")
    mount = lake.mount(binary=BINARY)
    for case in cases:
        attached, imported = mount / case.name, mount / f"{case.name}-imported"
        for table in attached, imported:
            assert_expected(case, table)
            assert_history(table)
        theirs, ours = (json.loads((table / "table.json").read_text()) for table in (attached, imported))
        for fact in "version", "rows", "key", "precombine":
            assert ours[fact] == theirs[fact], case.name
        assert_all_readers_count(attached / "latest", theirs["rows"])
    run_plain("check", lake.dir)
    assert snapshot_of(cases[0].parent) == untouched
