"""A path that takes in too much fails its reader, and a walk of the mount keeps nothing from vacuum."""

import json
import os
import subprocess

import pytest
from harness import BINARY, run_plain, wait_until, write_csv
from readers_all import assert_all_fail, assert_all_read

ON_FOLDERS, ON_PATTERNS = ("pandas", "polars", "duckdb-path"), ("polars", "duckdb-path")


@pytest.fixture
def t(lake):
    """A mounted table that has the ids 0 to N at vN, for N up to 3."""
    write_csv("create", lake / "t", "id,p 0,a", "--partition-by", "p")
    for row in ("1,b", "2,a", "3,b"):
        write_csv("append", lake / "t", f"id,p {row}")
    return lake.mount(binary=BINARY) / "t"


def vacuum(lake):
    (result,) = json.loads(run_plain("vacuum", lake.dir, "--retain", "0", "--json").stdout)
    return result


def test_a_path_with_several_versions_fails(t):
    run_plain("tag", t, "one", "v1")
    assert os.listdir(t / "tags") == ["one"]
    run_plain("tag", t, "two", "v2")
    for paths, readers in (
        ([t.parent, t, t / "tags", t / "incremental", t / "diff"], ON_FOLDERS),
        ([t / "*/*.parquet", t / "**/*.parquet", t / "*/*.p=b.*.parquet", t / "**/part-*"], ON_PATTERNS),
    ):
        for path in paths:
            errors = assert_all_fail(path, readers=readers)
            assert "read-one-version-such-as-latest" in errors["duckdb-path"], path
    assert_all_read(t / "tags/*/*.parquet", [0, 1, 0, 1, 2], readers=["duckdb-path"])


def test_all_changes_are_read_or_none(lake, t):
    assert_all_read(t / "changes", range(4), readers=["pandas"])
    assert_all_read(t / "changes/*/*.p=a.*.parquet", [0, 2], readers=["duckdb-path"])
    run_plain("tag", t, "kept", "v2")
    lake.mounts[0].close()
    assert vacuum(lake)["removed"] == 2
    t = lake.mount(binary=BINARY) / "t"
    assert os.listdir(t / "changes") == ["3", "vacuumed"]
    assert_all_fail(t / "changes", readers=ON_FOLDERS)
    for pattern in ("*/*.parquet", "*/*.p=b.*.parquet", "*/part-*.parquet"):
        errors = assert_all_fail(t / "changes" / pattern, readers=ON_PATTERNS)
        assert "read-a-range-of-kept-commits" in errors["duckdb-path"]
    assert_all_read(t / "changes/2..", [3], readers=["duckdb"])

    for command in (
        ["cp", "-r", t, "cp"],
        ["rsync", "-a", t, "rsync"],
        ["tar", "-cf", "t.tar", "-C", t, "."],
    ):
        subprocess.run(command, cwd=lake.work, check=True)
    assert_all_read(lake.work / "cp/latest", range(4), readers=["polars"])


def test_a_walk_keeps_no_version_from_vacuum(lake, t):
    for command in (["find", t.parent, "-ls"], ["du", "-s", t.parent], ["ls", "-lR", t.parent]):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    write_csv("overwrite", lake / "t", "id,p 9,z")
    wait_until(lambda: vacuum(lake)["kept"] == 1, "the mount has seen the walkers end")


def test_a_walker_that_lives_on_keeps_only_the_version_that_was_the_newest(lake, t):
    for path in t.rglob("*"):
        path.stat()
    write_csv("overwrite", lake / "t", "id,p 9,z")
    assert vacuum(lake).items() >= {"removed": 3, "in_use": 1}.items()
    assert_all_read(t / "v3", range(4), readers=["cp"])


@pytest.mark.parametrize(("folder", "kept"), [("v1", ["v1"]), ("changes/0..2", ["v0", "v1", "v2"])])
def test_opening_one_file_keeps_its_whole_folder(lake, t, folder, kept):
    with os.scandir(t / "v0") as entries:  # v1 has this file too, and so the same inode
        next(entries).stat()
    paths = sorted((t / folder).iterdir())
    subprocess.run(["cat", paths[0]], check=True, stdout=subprocess.DEVNULL)
    vacuum(lake)
    assert [name for name in os.listdir(t) if name[1].isdigit()] == [*kept, "v3"]
    assert all(path.read_bytes().startswith(b"PAR1") for path in paths)


def test_opening_a_cached_name_keeps_latest(lake, t):
    names = subprocess.run(["ls", t / "latest"], capture_output=True, text=True, check=True).stdout.split()
    paths = [t / "latest" / name for name in names]
    assert paths[0].stat().st_ino == (t / "v0" / names[0]).stat().st_ino
    subprocess.run(["cat", paths[0]], check=True, stdout=subprocess.DEVNULL)
    write_csv("overwrite", lake / "t", "id,p 9,a")
    vacuum(lake)
    assert all(path.read_bytes().startswith(b"PAR1") for path in paths)
