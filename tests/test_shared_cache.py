"""What a mount keeps of the files on S3, and what it fetches."""

import os
import random
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import kernel_has_passthrough, query, wait_until
from test_metrics import Scraper

FETCHED = 's3_bytes_total{direction="fetched"}'
PASSED = 'opens_total{passthrough="true"}'
MEGABYTE = 1 << 20


def create_noise(site, files):
    """Makes a table whose files have a little over a megabyte each, and returns its rows."""
    writer, rng = site.machine(), random.Random(0)
    rows = pa.table({"part": range(files), "noise": [rng.randbytes(MEGABYTE) for _ in range(files)]})
    writer.run("create", writer / "t", writer.file(rows), "--partition-by", "part")
    return rows


def cached_bytes(machine):
    return sum(file.stat().st_blocks * 512 for file in (machine / "_cache").iterdir())


@pytest.mark.parametrize("given_to", ["init", "mount"])
def test_the_cache_stays_within_its_size(site, given_to):
    rows, size = create_noise(site, 8), ["--cache-size", 3 * MEGABYTE]
    machine = site.machine(*size * (given_to == "init"))
    mount = machine.mount(*map(str, size * (given_to == "mount")))
    for part, file in enumerate(sorted((mount / "t/latest").iterdir()) * 2):
        assert pq.read_table(pa.BufferReader(file.read_bytes())).equals(rows.slice(part % 8, 1))
        assert MEGABYTE < cached_bytes(machine) <= 3 * MEGABYTE


def test_a_file_that_has_been_read_whole_is_passed_through(root, site):
    if not kernel_has_passthrough() and not os.environ.get("CI"):
        pytest.skip("passthrough needs Linux 6.9")
    rows, machine = create_noise(site, 4), site.machine()
    mount = machine.mount("--metrics", "0", "--cache-size", str(3 * MEGABYTE))
    scraper, (file, *others) = Scraper(mount), sorted((mount / "t/latest").iterdir())
    size = file.stat().st_size

    def read(while_open=0):
        """Returns how many opens a whole read had passed through, and how many bytes it fetched."""
        before = scraper.now()
        assert pq.read_table(pa.BufferReader(file.read_bytes())).equals(rows.slice(0, 1))
        wait_until(lambda: scraper.now()["open_handles"] == while_open, "the kernel has released the file")
        passed, fetched = (scraper.now()[key] - before[key] for key in (PASSED, FETCHED))
        return passed, fetched

    with open(file, "rb", buffering=0) as cold:
        content = cold.read()
        read(while_open=1)  # finds that the file has become whole
        assert read(while_open=1) == (1, 0)
        assert os.pread(cold.fileno(), size, 0) == content
    scraper.settled()
    assert read() == (1, 0)

    for lose in (lambda: [other.read_bytes() for other in others], lambda: shutil.rmtree(machine / "_cache")):
        with open(file, "rb", buffering=0) as warm:
            lose()
            wait_until(lambda: scraper.now()["open_handles"] == 1, "the kernel has released the others")
            assert read(while_open=1) == (1, 0)
            assert warm.read() == content
        scraper.settled()
        assert [read(), read()] == [(0, size), (1, 0)]


def test_one_column_fetches_little_and_a_warm_read_nothing(site):
    writer, machine, rng, count = site.machine(), site.machine(), random.Random(0), 20_000
    noise = {f"c{n}": np.frombuffer(rng.randbytes(8 * count), "int64") for n in range(100)}
    writer.run("create", writer / "t", writer.file(pa.table(noise)))

    def fetched_by(mount, columns):
        scraper = Scraper(mount)
        found = query(f"SELECT {', '.join(columns)} FROM '{mount / 't/latest'}/*.parquet'")
        assert found.equals(pa.table(noise).select(columns))
        return scraper.growth()[FETCHED]

    first = machine.mount("--metrics", "0")
    (size,) = (file.stat().st_size for file in (first / "t/latest").iterdir())
    assert 8 * count <= fetched_by(first, ["c17"]) < size / 10
    second = machine.mount("--metrics", "0")  # of which the kernel has no pages
    assert fetched_by(second, ["c17"]) == 0
    assert size * 0.8 < fetched_by(second, list(noise)) < size
    assert fetched_by(first, list(noise)) == 0
    assert fetched_by(writer.mount("--metrics", "0"), list(noise)) == 0
