"""A reader gets only bytes that have matched their checksum: from the disk, from S3 and from the cache."""

import errno
import os
import random
import re
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from harness import BINARY, errno_of, flip_byte, kernel_has_passthrough, query, run_plain, stored, wait_until
from readers_all import assert_all_fail, assert_all_read
from test_metrics import Scraper

ROWS, GROUP_ROWS = 8000, 2000
IDS = range(ROWS)
MARK = b"a value that is found by its bytes"


def rows():
    """Returns 8 MB that do not compress, most of them in the middle column."""
    rng = random.Random(0)
    wide, last = ([rng.randbytes(size) for _ in IDS] for size in (1000, 40))
    wide[0] = MARK + wide[0]
    return pa.table({"id": IDS, "wide": wide, "last": last})


def create(lake, *flags, run=run_plain):
    run("create", lake / "t", lake.file(rows(), row_group_size=GROUP_ROWS, use_dictionary=False), *flags)


def flip_unseen(path, offset):
    """Leaves the file's size and mtime as they were."""
    before = path.stat()
    flip_byte(path, offset)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def place_of_value(path):
    return path.read_bytes().index(MARK) + len(MARK) + 500


def evict(path):
    """Takes a file out of the kernel's memory."""
    with open(path) as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def bytes_read(mount):
    """Counts what a mount has read to verify it, and not what it has spliced."""
    return int(re.search(r"rchar: (\d+)", Path(f"/proc/{mount.process.pid}/io").read_text())[1])


def read_all(folder):
    return b"".join(file.read_bytes() for file in sorted(folder.iterdir()))


@pytest.mark.parametrize("is_cold", [False, True], ids=["in memory", "on the disk"])
def test_no_route_serves_a_flipped_byte(lake, is_cold):
    create(lake)
    (data,) = stored(lake, ".parquet")
    run_plain("alter", lake / "t", "--add", "more int64")
    run_plain("delete", lake / "t", "--where", f"id = {ROWS - 1}")
    flip_byte(data, place_of_value(data))
    mounts = [lake.mount(*flags, binary=BINARY) for flags in ([], ["--no-passthrough"])]
    for mount in mounts:
        for folder in ("v0", "v1", "v2", "changes/0", "incremental/..2"):
            if is_cold:
                evict(data)
            assert errno_of(read_all, mount / "t" / folder) == errno.EIO, folder
        assert re.search(f"{data.name}.*wide.*does not match its checksum", mount.log.read_text())
    if is_cold:
        evict(data)
    assert_all_fail(mounts[0] / "t/v0")
    for args in (["sql", lake.dir, "SELECT max(wide) FROM t"], ["export", lake / "t/v0", lake.work / "out"]):
        assert "does not match its checksum" in run_plain(*args, status=1).stderr


@pytest.mark.parametrize("flags", [[], ["--no-passthrough"]], ids=["passthrough", "spliced"])
def test_a_file_that_changes_is_verified_again(lake, flags):
    create(lake)
    (data,) = stored(lake, ".parquet")
    whole, (served,) = data.read_bytes(), (lake.mount(*flags, binary=BINARY) / "t/latest").iterdir()
    for offset in (place_of_value(data), 1, len(whole) - 30, len(whole) - 7, len(whole) - 1):
        assert served.read_bytes() == whole
        flip_unseen(data, offset)
        assert errno_of(served.read_bytes) == errno.EIO, offset
        flip_unseen(data, offset)


@pytest.mark.parametrize("harm", [flip_unseen, os.truncate])
def test_a_file_that_changes_while_it_is_open(lake, harm):
    create(lake)
    (data,) = stored(lake, ".parquet")
    (served,) = (lake.mount("--no-passthrough", binary=BINARY) / "t/latest").iterdir()
    with open(served, "rb") as file:
        harm(data, place_of_value(data))
        assert errno_of(file.read) == errno.EIO


def test_damage_to_a_chunk_that_is_yet_to_be_merged(lake):
    create(lake)
    (data,) = stored(lake, ".parquet")
    run_plain("delete", lake / "t", "--where", "id = 1")
    (served,) = (lake.mount(binary=BINARY) / "t/v1").iterdir()
    with open(served, "rb") as file:
        flip_unseen(data, place_of_value(data))
        assert errno_of(file.read) == errno.EIO


def test_one_column_of_a_file_on_the_disk_costs_its_own_chunks(root, lake):
    if not kernel_has_passthrough() and not os.environ.get("CI"):
        pytest.skip("passthrough needs Linux 6.9")
    create(lake)
    (data,) = stored(lake, ".parquet")
    whole, mount = data.read_bytes(), lake.mount("--metrics", "0", binary=BINARY)
    evict(data)
    scraper, before = Scraper(mount), bytes_read(mount)
    assert query(f"SELECT id FROM '{mount / 't/v0'}/*.parquet'")["id"].to_pylist() == list(IDS)
    assert bytes_read(mount) - before < len(whole) / 8
    assert read_all(mount / "t/v0") == whole
    before = scraper.settled()
    assert read_all(mount / "t/v0") == whole
    after = scraper.settled()
    assert after['opens_total{passthrough="true"}'] == before['opens_total{passthrough="true"}'] + 1
    assert after["read_bytes_total"] == before["read_bytes_total"]


def test_a_reader_from_the_start_of_a_file_on_the_disk_is_read_ahead_of(lake):
    create(lake)
    (data,) = stored(lake, ".parquet")
    size, mount = data.stat().st_size, lake.mount()
    (served,) = (mount / "t/v0").iterdir()
    evict(data)
    with open(served, "rb", buffering=0) as file:
        counts = [bytes_read(mount)]
        while file.tell() < 0.4 * size:  # in the second of four row groups
            file.read(64 << 10)

        def has_third_group():
            file.read(1)
            counts.append(bytes_read(mount))
            # The small steps are the mount's looks at the metadata, which would add up in the end.
            return sum(b - a for a, b in pairwise(counts) if b - a > 100_000) > 0.65 * size

        wait_until(has_third_group, "the next row group has been verified")


def test_small_reads_of_a_file_on_the_disk_are_not_a_request_each(lake):
    create(lake)
    (data,) = stored(lake, ".parquet")
    whole, mount = data.read_bytes(), lake.mount("--metrics", "0", binary=BINARY)
    (served,) = (mount / "t/v0").iterdir()
    evict(data)
    scraper = Scraper(mount)
    assert subprocess.run(["dd", f"if={served}", "bs=4k"], capture_output=True, check=True).stdout == whole
    assert 0 < scraper.growth()['request_duration_seconds_count{operation="read"}'] < len(whole) / (32 << 10)


@pytest.mark.parametrize("distance", [1, 100_000], ids=["in its page", "in what is read around it"])
def test_damage_beside_the_footer_is_no_signal_for_polars(lake, distance):
    create(lake)
    (data,) = stored(lake, ".parquet")
    flip_byte(data, -8 - pq.read_metadata(data).serialized_size - distance)
    evict(data)
    assert_all_fail(lake.mount(binary=BINARY) / "t/latest", readers=["polars"])


@pytest.fixture
def small_disk(root, work):
    disk = work / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "none", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_small_cache_disk_fails_no_read(lake, small_disk):
    create(lake)
    run_plain("delete", lake / "t", "--where", "id % 1000 = 0")
    mount = lake.mount("--cache-dir", small_disk, binary=BINARY)
    assert_all_read(mount / "t/v1", [i for i in IDS if i % 1000])


def test_the_cache_leaves_half_its_disk_free(site, small_disk):
    subprocess.run(["mount", "-o", "remount,size=4m", small_disk], check=True)
    writer = site.machine()
    table = rows().append_column("part", [[i // 500 for i in IDS]])
    writer.run("create", writer / "t", writer.file(table), "--partition-by", "part")
    assert len(read_all(site.machine().mount("--cache-dir", small_disk) / "t/v0")) > 1000 * ROWS
    assert 0 < shutil.disk_usage(small_disk).used <= 2 << 20


def test_a_small_cache_disk_fails_no_read_from_s3(site, small_disk):
    writer = site.machine()
    create(writer, run=writer.run)
    mount = site.machine().mount("--cache-dir", small_disk)
    assert_all_read(mount / "t/v0", IDS, readers=["polars", "cp"])


def test_an_attached_file_is_verified_by_its_page_crcs(lake):
    write_deltalake(lake.work / "source", rows().slice(0, 1))
    (data,) = (lake.work / "source").glob("*.parquet")
    pq.write_table(
        rows().slice(0, 1), data, compression="none", write_page_checksum=True, write_statistics=False
    )
    run_plain("attach", lake / "t", lake.work / "source")
    folder = lake.mount(binary=BINARY) / "t/latest"
    assert pq.read_table(folder).equals(rows().slice(0, 1))
    flip_byte(data, place_of_value(data))
    assert errno_of(read_all, folder) == errno.EIO


def flipping(whole, offset, times):
    """Returns a rule for an S3 proxy that flips a byte in some downloads, and the list of those."""
    flipped = []

    def rule(request):
        asked = re.fullmatch(r"GET \S+\.parquet\S* bytes=(\d+)-(\d+)", request)
        if not asked or len(flipped) == times or not int(asked[1]) <= offset <= int(asked[2]):
            return None
        flipped.append(request)
        body = bytearray(whole[int(asked[1]) : int(asked[2]) + 1])
        body[offset - int(asked[1])] ^= 1
        head = f'ETag: "0"\r\nContent-Length: {len(body)}\r\n'
        head += f"Content-Range: bytes {asked[1]}-{int(asked[1]) + len(body) - 1}/{len(whole)}"
        return f"HTTP/1.1 206 Partial Content\r\n{head}\r\n\r\n".encode() + body

    return rule, flipped


def test_a_bad_download_is_fetched_again_and_never_kept(site):
    machine = site.distant()
    create(machine, run=machine.run)
    (url,) = site.objects(".parquet")
    whole, folder = site.request("GET", url), machine.mount() / "t/v0"
    value = whole.index(MARK) + 100_000

    def scan():
        found = machine.json("sql", machine.dir, "SELECT sum(octet_length(wide)) AS n FROM t")
        assert found == [{"n": 1000 * ROWS + len(MARK)}]

    def read():
        assert read_all(folder) == whole

    for action, offset in [(read, len(whole) - 30), (read, value), (scan, value)]:
        shutil.rmtree(machine / "_cache")
        machine.s3.rule, flipped = flipping(whole, offset, times=1)
        action()
        assert flipped
        assert all(copy.read_bytes()[offset] == whole[offset] for copy in (machine / "_cache").iterdir())
        machine.mounts.pop().close()
        folder = machine.mount() / "t/v0"

    shutil.rmtree(machine / "_cache")
    machine.s3.rule, _ = flipping(whole, value, times=-1)
    assert_all_fail(folder)
    machine.s3.mend()
    read()


@pytest.mark.parametrize("harm", [flip_unseen, os.truncate])
def test_damage_in_the_cache_of_s3_is_fetched_again(site, harm):
    machine = site.machine()
    create(machine, "--key", "id", run=machine.run)
    machine.write("delete", f"id {ROWS - 1}", "--keys")
    mount = machine.mount()
    (served,) = (mount / "t/v0").iterdir()
    whole = served.read_bytes()

    def harm_all(share):
        for copy in (machine / "_cache").glob("*.fetched"):
            if size := copy.stat().st_size:
                harm(copy, int(size * share))

    with open(served, "rb"):  # which keeps the damaged copy as the kernel's backing file
        harm_all(0.5)
        assert served.read_bytes() == whole
    assert served.read_bytes() == whole
    harm_all(0.3)
    machine.run("export", machine / "t", machine.work / "out.parquet")
    assert pq.read_table(machine.work / "out.parquet").equals(rows().slice(0, ROWS - 1))
    result = machine.json("delete", machine / "t", "--keys", machine.file(pa.table({"id": IDS})))
    assert result["deleted"] == ROWS - 1


def test_a_column_beside_a_wide_one_fetches_little(site):
    writer = site.machine()
    create(writer, run=writer.run)
    mount = site.machine().mount("--metrics", "0")
    scraper = Scraper(mount)
    assert query(f"SELECT id FROM '{mount / 't/v0'}/*.parquet'")["id"].to_pylist() == list(IDS)
    assert scraper.growth()['s3_bytes_total{direction="fetched"}'] < 1000 * ROWS / 8
