"""Public Delta and Hudi tables, attached and imported."""

import errno
import json
import os
import shutil

import pytest
from foreign import assert_all_readers_count, assert_expected, assert_history, bag, read, snapshot_of
from harness import BINARY, corpus_of, errno_of, run_plain


@pytest.mark.parametrize("format", ["delta", "hudi"])
def test_every_version_has_its_rows(lake, format):
    cases = sorted(corpus_of(format).iterdir())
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


def test_hudi_keeps_its_numbers_and_gives_its_instants_and_meta_columns(lake):
    source = shutil.copytree(corpus_of("hudi") / "mor-v8-avro-logs/table", lake.work / "source")
    timeline = source / ".hoodie/timeline"
    *_, last = sorted(timeline.glob("*_*.deltacommit"))
    last.rename(lake.work / last.name)  # so it is still unfinished
    run_plain("attach", lake / "t", source, "--meta-columns")
    table = lake.mount() / "t"
    before, rows = lake.history("t"), bag(read(table / "latest"))
    assert read(table / "latest").column_names[0] == "_hoodie_commit_time"

    (lake.work / last.name).rename(last)
    newest, *older = lake.history("t")
    assert (newest["instant"], newest["updated"], older) == (last.name.split("_")[0], 1, before)
    assert bag(read(table / f"v{newest['version'] - 1}")) == rows != bag(read(table / "latest"))

    for file in timeline.glob(f"{newest['instant']}*"):  # as a rollback does
        file.unlink()
    assert int((table / "version").read_text()) == newest["version"] + 1
    assert errno_of(os.listdir, table / f"v{newest['version']}") == errno.ENOENT
    assert bag(read(table / "latest")) == rows
