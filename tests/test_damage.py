"""Damage to stored files is found, stops no mount, and is never copied under a fresh checksum."""

import errno
import json
import os
import re
from functools import partial

import pyarrow.parquet as pq
import pytest
from harness import (
    BINARY,
    RACE_BINARY,
    errno_of,
    flip_byte,
    keep_in_files,
    rows_of,
    run_plain,
    stored,
    write_csv,
)
from samples import people


@pytest.fixture
def files(lake):
    """Makes v0 to v2 of a table, and returns the data and the index of v0, and the bitmaps of v1."""
    run_plain("create", lake / "t", lake.file(people(range(500))), "--key", "id")
    (data,), (index,) = stored(lake, ".parquet"), stored(lake, ".index")
    keep_in_files(lake)
    write_csv("delete", lake / "t", "id 1 2", "--keys")
    (bitmaps,) = stored(lake, ".bitmaps")
    run_plain("append", lake / "t", lake.file(people([500])))
    return {"data": data, "index": index, "bitmaps": bitmaps}


def flip_a_value(path):
    """The file still decodes, so only a checksum can tell."""
    before = pq.read_table(path)
    chunk = pq.read_metadata(path).row_group(0).column(2)
    flip_byte(
        path, path.read_bytes().index(b"2026030", chunk.dictionary_page_offset or chunk.data_page_offset)
    )
    assert not pq.read_table(path).equals(before)


def flip_an_entry(path, text):
    """bbolt leaves old copies of a page behind, so this damages every copy."""
    for found in re.finditer(re.escape(text.encode()), path.read_bytes()):
        flip_byte(path, found.start())


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def faults(lake, *flags, status=1):
    return json.loads(run_plain("check", lake.dir, "--json", *flags, status=status).stdout)["faults"]


def read_everything(mount):
    """Returns the errors that it meets."""
    errors = set()
    folders = ["v0", "v1", "v2", "latest", "changes/1", "changes/..2", "incremental/..2", "commits"]
    for folder in (mount / "t" / name for name in folders):
        errors.add(errno_of(os.listdir, folder))
        for file in [] if errno_of(os.listdir, folder) else folder.iterdir():
            errors.add(errno_of(file.read_bytes))
    assert mount.process.poll() is None, mount.log.read_text()
    assert "panic" not in mount.log.read_text()
    return errors - {0}


HARMS = {
    "value": ("data", flip_a_value, "v0-v2"),
    "footer": ("data", partial(flip_byte, offset=-20), "v0-v2"),
    "footer length": ("data", partial(flip_byte, offset=-6), "v0-v2"),
    "missing data": ("data", os.unlink, "v0-v2"),
    "short data": ("data", cut_short, "v0-v2"),
    "bitmaps": ("bitmaps", partial(flip_byte, offset=-2), "v1-v2"),
    "missing bitmaps": ("bitmaps", os.unlink, "v1-v2"),
    "short bitmaps": ("bitmaps", cut_short, "v1-v2"),
    "index": ("index", partial(flip_byte, offset=100), "v0-v2"),
    "missing index": ("index", os.unlink, "v0-v2"),
    "short index": ("index", cut_short, "v0-v2"),
}


@pytest.mark.parametrize("name", HARMS)
def test_check_names_a_damaged_file_and_nothing_copies_it(lake, files, name):
    kind, harm, versions = HARMS[name]
    mount = lake.mount(binary=RACE_BINARY if name == "value" else BINARY)
    harm(files[kind])
    line, summary = run_plain("check", lake.dir, status=1).stdout.splitlines()
    assert line.startswith(f"t: {files[kind].relative_to(lake.dir)}: ")
    assert f"; it touches {versions}" in line
    assert summary.endswith("checked: 1 fault")

    if kind == "index":
        assert read_everything(mount) == set()
        return
    assert read_everything(mount) == {errno.EIO}
    before = stored(lake)
    assert files[kind].name in run_plain("compact", lake / "t", status=1).stderr
    assert stored(lake) == before
    assert run_plain("check", lake.dir, "--repair", status=1).stdout.splitlines() == [line, summary]


@pytest.mark.parametrize(
    "args",
    [
        ["compact", "lake/t", "--sort-by", "name"],
        ["delete", "lake/t", "--where", "id = 3"],
        ["alter", "lake/t", "--type", "name=binary"],
        ["purge", "lake/t", "--where", "id = 3", "--yes"],
        ["export", "lake/t", "out.parquet"],
    ],
    ids=lambda args: args[0],
)
def test_no_rewrite_launders_a_changed_value(lake, files, args):
    run_plain("alter", lake / "t", "--set", "merge=on-write")
    flip_a_value(files["data"])
    before = faults(lake)
    error = run_plain(*args, status=1, cwd=lake.work).stderr
    assert files["data"].name in error and "does not match its checksum" in error
    assert faults(lake) == before


@pytest.mark.parametrize("name", ["value", "short bitmaps", "index", "missing index"])
def test_a_write_that_meets_damage_says_what_to_do(lake, files, name):
    kind, harm, _ = HARMS[name]
    harm(files[kind])
    error = write_csv("upsert", lake / "t", "id,name 3,new", status=1).stderr
    assert "lakefs-mount check" in error


@pytest.mark.parametrize("suffix", [".parquet", ".bitmaps"])
def test_check_names_a_damaged_inline_object_and_nothing_copies_it(lake, suffix):
    run_plain("create", lake / "t", lake.file(people(range(500))), "--key", "id")
    old = stored(lake)
    if suffix == ".parquet":
        run_plain("append", lake / "t", lake.file(people([500])))
    else:
        write_csv("delete", lake / "t", "id 1 2", "--keys")
    (damaged,) = stored(lake, suffix) - old
    assert not damaged.path.exists()
    run_plain("append", lake / "t", lake.file(people([501])))
    sound = damaged.read_bytes()
    flip_byte(damaged, 10 if suffix == ".parquet" else -2)

    (fault,) = faults(lake)
    assert (fault["file"], fault["versions"]) == (
        str(damaged.relative_to(lake.dir)),
        [{"first": 1, "last": 2}],
    )
    assert read_everything(lake.mount(binary=BINARY)) == {errno.EIO}
    assert damaged.name in run_plain("compact", lake / "t", status=1).stderr

    damaged.path.write_bytes(sound)  # as from a backup
    run_plain("alter", lake / "t", "--set", "inline=false")
    assert faults(lake, status=0) == []


def test_check_explains_a_short_file_of_bitmaps(lake, files):
    cut_short(files["bitmaps"])
    (fault,) = faults(lake)
    assert "EOF" not in fault["problem"]


def test_a_damaged_entry_in_the_metadata(lake, files):
    mount = lake.mount(binary=BINARY)
    flip_an_entry(lake / "_meta/meta.db", files["bitmaps"].name)
    found = faults(lake)
    assert {fault["file"] for fault in found} == {"_meta/meta.db"}
    assert [{"first": 1, "last": 2}] in [fault["versions"] for fault in found]
    assert read_everything(mount) == {errno.EIO}

    before = stored(lake)
    for args in (["compact", lake / "t"], ["vacuum", lake.dir, "--retain", "0"]):
        assert "damaged" in run_plain(*args, status=1).stderr
    assert stored(lake) == before


def test_every_flipped_byte_of_the_settings_is_found(lake, files):
    path, mount = lake / "lake.json", lake.mount(binary=BINARY)
    for offset in range(path.stat().st_size):
        flip_byte(path, offset)
        done = run_plain("check", lake.dir, status=1)
        is_later_format = re.search(r'"format": 9', path.read_text())
        assert ("but this release reads" if is_later_format else "lake.json") in done.stdout + done.stderr
        flip_byte(path, offset)
    flip_byte(path, 0)
    assert read_everything(mount) == set()


def test_check_finds_a_format_that_does_not_match_its_checksum(lake, files):
    """Opening must not take the damage for an old format, and mend it in silence."""
    run_plain("compact", lake / "t")
    (lake / "lake.json").write_text(re.sub(r"\d+", "3", (lake / "lake.json").read_text()))
    assert [fault["file"] for fault in faults(lake)] == ["lake.json"]


def test_an_append_compacts_all_but_a_damaged_file(lake):
    run_plain("create", lake / "t", lake.file(people([0])))
    (damaged,) = stored(lake)
    whole = damaged.read_bytes()
    flip_a_value(damaged)
    notices = [run_plain("append", lake / "t", lake.file(people([i]))).stderr for i in range(1, 8)]
    assert "a small file was not compacted" in notices[-1] and damaged.name in notices[-1]
    assert [fault["versions"] for fault in faults(lake)] == [[{"first": 0, "last": 7}]]

    damaged.write_bytes(whole)
    kept, compacted = sorted((lake.mount(binary=BINARY) / "t/latest").iterdir())
    assert pq.read_table(kept).equals(people([0])) and pq.read_table(compacted).equals(people(range(1, 8)))


@pytest.mark.parametrize("name", ["index", "missing index"])
def test_repair_mends_an_index(lake, files, name):
    HARMS[name][1](files["index"])
    upsert = ["upsert", lake / "t", lake.file(people(range(502), "new"))]
    assert files["index"].name in run_plain(*upsert, status=1).stderr
    assert "--repair" in run_plain("check", lake.dir, status=1).stderr
    assert [fault["repaired"] for fault in faults(lake, "--repair", status=0)] == [True]
    assert faults(lake, status=0) == []

    assert run_plain(*upsert).stdout == "t v3: 3 inserted, 499 updated, 0 deleted\n"
    t = lake.mount(binary=BINARY) / "t"
    assert rows_of(t / "latest", ["id", "dt"]) == [(i, "new") for i in range(502)]
    run_plain("restore", t, "v0")
    assert run_plain(*upsert).stdout == "t v5: 2 inserted, 500 updated, 0 deleted\n"
