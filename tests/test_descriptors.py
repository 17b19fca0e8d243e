"""A mount's descriptors are bounded, whatever the number of files, row groups and open handles."""

import os
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import BINARY, run_plain
from readers_all import assert_all_read

LIMIT = 128  # the bound follows the limit, so a low one takes fewer files to reach
MANY = 2 * LIMIT


@pytest.fixture
def mount_with_few(lake):
    wrapper = lake.work / "limited"
    wrapper.write_text(f'#!/bin/sh\nulimit -n {LIMIT}\nexec "{BINARY}" "$@"\n')
    wrapper.chmod(0o755)
    return lambda *flags: lake.mount(*flags, binary=wrapper)


def read_while_all_are_open(files):
    with ExitStack() as stack:
        opened = [stack.enter_context(open(file, "rb")) for file in files]
        return [file.read() for file in opened]


def test_many_files(lake, mount_with_few):
    ids = range(2 * MANY)
    file = lake.file(pa.table({"id": ids, "part": [i // 2 for i in ids]}))
    run_plain("create", lake / "t", file, "--partition-by", "part")
    run_plain("delete", lake / "t", "--where", "id % 2 = 1")
    for version, expected in (("v0", ids), ("v1", ids[::2])):
        folder = mount_with_few() / "t" / version
        contents = read_while_all_are_open(sorted(folder.iterdir()))
        found = [i for data in contents for i in pq.read_table(pa.BufferReader(data))["id"].to_pylist()]
        assert sorted(found) == list(expected)


def test_many_row_groups(lake, mount_with_few):
    group_rows = 20_000
    ids = pa.table({"id": pa.repeat(0, group_rows - 1).to_pylist() + [1]})
    run_plain("create", lake / "t", lake.file(pa.concat_tables([ids] * MANY), row_group_size=group_rows))
    run_plain("delete", lake / "t", "--where", "id = 0")
    folder = mount_with_few() / "t/v1"
    assert sum(pq.read_metadata(file).num_row_groups for file in folder.iterdir()) == MANY
    assert_all_read(folder, [1] * MANY)


@pytest.mark.parametrize("flags", [[], ["--no-passthrough"]], ids=["passthrough", "spliced"])
def test_many_handles_outlast_a_vacuum(lake, mount_with_few, flags):
    run_plain("create", lake / "t", lake.file(pa.table({"noise": [os.urandom(600_000)]})))
    (data,) = lake.dir.glob("_data/*/*.parquet")
    whole, (served,) = data.read_bytes(), (mount_with_few(*flags) / "t/v0").iterdir()
    with ExitStack() as stack:
        opened = [stack.enter_context(open(served, "rb")) for _ in range(MANY)]
        run_plain("overwrite", lake / "t", lake.file(pa.table({"noise": [b""]})))
        run_plain("vacuum", lake.dir, "--retain", "0s")
        assert all(file.read() == whole for file in opened[LIMIT:] + opened[:LIMIT])
