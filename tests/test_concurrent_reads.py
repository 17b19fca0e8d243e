"""Readers that share files and handles get the right bytes while what the mount has verified keeps changing.

The mounts run under the race detector, and with so few descriptors that their pool closes files all the time.
"""

import os
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import BINARY, RACE_BINARY, run_plain
from test_verified_reads import create, evict

THREADS, STEPS, HANDLES = 4, 12, 10


def disturb(lake, rng):
    """Makes the mount verify, merge or fetch again."""
    for file in [*lake.dir.glob("_data/*/*.parquet"), *lake.dir.glob("_cache/*")]:
        with suppress(FileNotFoundError):
            rng.choice([evict, os.utime, os.unlink if file.parent.name == "_cache" else evict])(file)


def read_at_random(lake, seed, contents, handles):
    rng = random.Random(seed)
    for step in range(STEPS):
        if step % (2 * THREADS) == 2 * seed:
            disturb(lake, rng)
        path, shared = rng.choice(handles)
        whole = contents[path]
        start, size = rng.randrange(len(whole)), rng.choice([10, 70_000, 1 << 20])
        assert os.pread(shared.fileno(), size, start) == whole[start : start + size]
        with open(path, "rb") as own:
            assert own.read(2 * size) == whole[: 2 * size]
    assert subprocess.run(["cat", path], capture_output=True, check=True).stdout == whole


@pytest.mark.parametrize("is_on_s3", [False, True], ids=["local", "on S3"])
def test_readers_share_what_keeps_changing(request, is_on_s3):
    lake = request.getfixturevalue("site").machine() if is_on_s3 else request.getfixturevalue("lake")
    run = lake.run if is_on_s3 else run_plain
    create(lake, run=run)
    run("delete", lake / "t", "--where", "id = 5")
    limited = lake.work / "limited"
    limited.write_text(f'#!/bin/sh\nulimit -n 100\nexec "{RACE_BINARY}" "$@"\n')
    limited.chmod(0o755)
    quiet, t = lake.mount(binary=BINARY) / "t", lake.mount(binary=limited) / "t"
    contents = {}
    for folder in ("v0", "v1", "changes/0"):
        run("export", lake / "t" / folder, lake.work / "out" / folder)
        for file in (lake.work / "out" / folder).iterdir():
            contents[t / folder / file.name] = data = (quiet / folder / file.name).read_bytes()
            assert pq.read_table(pa.BufferReader(data)).equals(pq.read_table(file))

    with ExitStack() as stack, ThreadPoolExecutor(THREADS) as pool:
        disturb(lake, random.Random(0))
        handles = [(path, stack.enter_context(open(path, "rb"))) for path in [*contents] * HANDLES]
        list(pool.map(lambda seed: read_at_random(lake, seed, contents, handles), range(THREADS)))
