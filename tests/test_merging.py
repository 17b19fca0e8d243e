"""Files with deleted rows as the mount serves them: what they cost, and that readers accept them."""

import errno
import json
import os
import random
import struct
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from harness import BINARY, assert_reads_like, errno_of, glob, query, run, stored, wait_until
from test_verified_reads import bytes_read, create, read_all

GROUP_ROWS, GROUPS = 20_480, 5
ROWS = GROUP_ROWS * GROUPS


@pytest.fixture
def base(lake):
    file = lake.work / "base.parquet"
    columns = """range AS id, md5(range::VARCHAR) AS token, 'kind ' || range // 1000 AS kind,
        if(range % 30000 = 0, 'NaN'::DOUBLE, range) AS x, if(range % 100 = 0, NULL, 'v') AS gaps"""
    duckdb.sql(f"COPY (SELECT {columns} FROM range({ROWS})) TO '{file}' (ROW_GROUP_SIZE {GROUP_ROWS})")
    run("create", lake / "t", file, "--key", "token", binary=BINARY)
    return file


def delete(lake, base, where):
    """Deletes some rows, and returns a file of the others."""
    keys = query(f"SELECT token FROM '{base}' WHERE {where}")
    run("delete", lake / "t", "--keys", lake.file(keys), binary=BINARY)
    return lake.file(query(f"FROM '{base}' WHERE NOT ({where})"))


def test_statistics_describe_only_the_rows_that_are_left(lake, base):
    left = delete(lake, base, f"id < 1500 OR id = 30000 OR id % 200 = 100 OR id // {GROUP_ROWS} = 3")
    folder = lake.mount() / "t/latest"
    assert_reads_like_with_nan(folder, left)

    columns = "stats_min_value::INT AS min, min_is_exact, stats_max_value::INT AS max, max_is_exact"
    ids = query(
        f"SELECT {columns} FROM parquet_metadata('{glob(folder)}') WHERE column_id = 0 ORDER BY row_group_id"
    )
    # No row that is left can stand in for the first group's minimum, so that group has no bounds.
    assert [tuple(row.values()) for row in ids.to_pylist()] == [(None,) * 4] + [
        (group * GROUP_ROWS, True, (group + 1) * GROUP_ROWS - 1, True) for group in (1, 2, 4)
    ]

    for where in ["id <= 1500", "kind = 'kind 0'", "kind = 'kind 1'", "gaps IS NULL", "x > 95000"]:
        in_memory = f"WITH t AS MATERIALIZED (FROM '{left}') SELECT id FROM t WHERE ({where}) IS TRUE"
        expected = query(in_memory)["id"].to_pylist()
        assert query(f"SELECT id FROM '{glob(folder)}' WHERE {where}")["id"].to_pylist() == expected
        assert pl.scan_parquet(folder).filter(pl.sql_expr(where)).collect()["id"].to_list() == expected


def assert_reads_like_with_nan(folder, file):
    assert pl.read_parquet(folder).equals(pl.read_parquet(file))
    assert query(f"FROM '{glob(folder)}' EXCEPT ALL FROM '{file}'").num_rows == 0


def test_sizes_and_footers_need_no_page_and_no_cache(lake):
    create(lake)
    (data,) = stored(lake, ".parquet")
    for remainder in range(3):
        run("delete", lake / "t", "--where", f"id % 100 = {remainder}", binary=BINARY)

    def sizes(mount):
        command = ["find", mount / "t", "-name", "*.parquet", "-printf", "%P %s\n"]
        return sorted(subprocess.run(command, capture_output=True, check=True).stdout.splitlines())

    whole = sizes(lake.mount(binary=BINARY))
    assert len(whole) > 4
    assert not list(lake.dir.glob("_cache/*"))

    page_bytes = data.stat().st_size - pq.read_metadata(data).serialized_size - 12
    with open(data, "r+b") as file:
        file.seek(4)
        file.write(bytes(page_bytes))
    mount = lake.mount(binary=BINARY)
    assert sizes(mount) == whole
    assert query(f"SELECT count(*) AS n FROM '{glob(mount / 't/latest')}'")["n"].to_pylist() == [7760]
    assert errno_of(read_all, mount / "t/latest") == errno.EIO


def test_one_column_merges_only_its_own_chunks(lake):
    create(lake)
    (data,) = stored(lake, ".parquet")
    run("delete", lake / "t", "--where", "id % 100 = 0", binary=BINARY)
    mount = lake.mount(binary=BINARY)
    before, ids = bytes_read(mount), query(f"SELECT id FROM '{glob(mount / 't/latest')}'")["id"]
    assert ids.to_pylist() == [i for i in range(8000) if i % 100]
    assert bytes_read(mount) - before < data.stat().st_size / 8


def test_a_name_has_the_same_bytes_in_any_order_and_after_later_deletes(lake, base):
    left = delete(lake, base, "id % 97 = 0")
    (first,) = (lake.mount(binary=BINARY) / "t/latest").iterdir()
    expected = first.read_bytes()
    assert pl.read_parquet(expected).equals(pl.read_parquet(left))

    delete(lake, base, "id = 1")
    t = lake.mount() / "t"
    with open(t / "latest" / first.name, "rb", buffering=0) as file, ThreadPoolExecutor(4) as pool:
        assert os.fstat(file.fileno()).st_size == len(expected)
        offsets = random.Random(1).sample(range(len(expected)), 40)
        pieces = pool.map(lambda offset: os.pread(file.fileno(), 300_000, offset), offsets)
        assert all(piece == expected[at : at + 300_000] for at, piece in zip(offsets, pieces, strict=True))
    assert errno_of((t / "v2" / first.name).read_bytes) == errno.ESTALE
    assert not list(lake.dir.glob("_cache/*"))


def test_a_reader_of_more_chunks_than_memory_holds_gets_a_temporary_file(lake):
    groups, rows, step = 14, 8, 1 << 20  # a row takes a step, and a mount holds 96 MiB
    noise = random.Random(0).randbytes(2 * step)
    table = pa.table({"id": range(groups * (rows + 1))})
    table = table.append_column("noise", [[noise[i : i + step] for i in range(len(table))]])
    file = lake.file(table, row_group_size=rows + 1, use_dictionary=False, write_statistics=False)
    run("create", lake / "t", file, binary=BINARY)
    run("delete", lake / "t", "--where", f"id % {rows + 1} = 0", binary=BINARY)
    (path,) = (lake.mount(binary=BINARY) / "t/latest").iterdir()
    expected, cache = path.read_bytes(), lake.work / "cache"
    mount = lake.mount("--cache-dir", cache, binary=BINARY)

    def temporary_files():
        command = ["find", f"/proc/{mount.process.pid}/fd", "-lname", f"{cache}/*"]
        return subprocess.run(command, capture_output=True).stdout.splitlines()

    with open(mount / "t/latest" / path.name, "rb", buffering=0) as file:
        for at in ((group * rows + row) * step for row in range(1, 6) for group in range(groups)):
            assert os.pread(file.fileno(), 1000, at) == expected[at : at + 1000]
        assert len(temporary_files()) == 1
        assert os.listdir(cache) == []
    wait_until(lambda: not temporary_files(), "the temporary file has gone")


def delete_by_vector(source, rows):
    """Commits a deletion vector for a Delta table's only file. deltalake cannot write one."""
    log = source / "_delta_log"
    (add,) = (
        a["add"] for a in map(json.loads, (log / f"{0:020}.json").read_text().splitlines()) if "add" in a
    )
    bitmap = struct.pack(f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows)
    path = source / "vector.bin"
    path.write_bytes(
        b"\x01" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    )
    vector = {"storageType": "p", "pathOrInlineDv": path.as_uri(), "offset": 1}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": len(rows)}
    features = {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
    actions = [
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7} | features},
        {"remove": add},
        {"add": add | {"deletionVector": vector}},
    ]
    (log / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))


@pytest.mark.parametrize(("codec", "pages"), [("snappy", "1.0"), ("snappy", "2.0"), ("zstd", "2.0")])
def test_readers_accept_padded_chunks_beside_stored_ones(lake, codec, pages):
    """The first row group stays whole, the second loses a few rows, and the third most of its first page."""
    table = query(f"""
        SELECT range AS id, range % 3 = 0 AS flag, if(range % 5 = 0, NULL, range % 2 = 0) AS maybe,
            'kind ' || range % 7 AS kind, if(range % 11 = 0, NULL, md5(range::VARCHAR)) AS token,
            if(range % 13 = 0, NULL, range(range % 4)) AS list, [range, 1] AS pair,
            {{'n': nullif(range % 9, 0), 'flag': range % 2 = 0}} AS point
        FROM range({3 * GROUP_ROWS})
    """)
    lost = [*range(GROUP_ROWS, 2 * GROUP_ROWS, 1000), *range(2 * GROUP_ROWS + 1, 2 * GROUP_ROWS + 3000)]
    left = lake.file(table.take(sorted(set(range(len(table))) - set(lost))))

    source = lake.work / "source"
    write_deltalake(source, table)
    (data,) = source.glob("*.parquet")
    layout = {"row_group_size": GROUP_ROWS, "data_page_size": 16 << 10, "use_dictionary": ["kind"]}
    pq.write_table(table, data, compression=codec, data_page_version=pages, **layout)
    delete_by_vector(source, lost)
    run("attach", lake / "delta", source, binary=BINARY)
    run("create", lake / "t", data, "--key", "id", binary=BINARY)
    run("delete", lake / "t", "--keys", lake.file(pa.table({"id": lost})), binary=BINARY)

    mount = lake.mount(binary=BINARY)
    for read in pq.read_table, pl.read_parquet, lambda path: query(f"FROM '{glob(path)}'"):
        expected = read(left)
        for name in "t", "delta":
            assert read(mount / name / "latest").equals(expected), (name, read)


def test_merge_on_write_leaves_nothing_to_merge(lake):
    table = pa.table({"id": range(1000)})
    run("create", lake / "t", lake.file(table), "--key", "id", "--merge", "on-write")
    for start in (0, 500):
        run("delete", lake / "t", "--keys", lake.file(table.slice(start, 100)))
    left = pa.concat_tables([table.slice(100, 400), table.slice(600)])
    folder = lake.mount() / "t/latest"
    assert_reads_like(folder, lake.file(left))
    run("export", lake / "t", lake.work / "out")
    assert all(file.read_bytes() == (lake.work / "out" / file.name).read_bytes() for file in folder.iterdir())


def test_bad_cache_folders(lake):
    run("create", lake / "t", "--schema", "id int")
    point = lake.work / "mnt"
    for folder, reason in [(point / "c", "inside the mount point"), (lake / "lake.json", "not a directory")]:
        assert reason in run("mount", lake.dir, point, "--cache-dir", folder, status=1).stderr
