"""What is made in a lake takes its owner and permissions from the lake. So does a backup."""

import os
import shutil
import stat
import subprocess

import pytest
from harness import BINARY, corpus_of, run_plain, write_csv

OWNER, MEMBER, GROUP = 60001, 60002, 60010


def modes(folder):
    return {stat.S_IMODE(path.lstat().st_mode) & 0o777 for path in [folder, *folder.rglob("*")]}


def test_a_backup_is_no_more_open_than_its_source(lake):
    write_csv("create", lake / "t", "id 1", umask=0o022)
    first, second, given, other = (lake.work / name for name in ("first", "second", "given", "other"))
    run_plain("backup", lake.dir, first, umask=0)
    assert modes(first) == {0o755, 0o644}

    lake.dir.chmod(0o700)
    given.mkdir(0o755)
    for dest in (second, given):
        run_plain("backup", lake.dir, dest, umask=0)
        assert modes(dest) == {0o700, 0o600}
    run_plain("backup", lake.dir, first, umask=0)
    assert (first.stat().st_mode & 0o777, (first / "_meta/meta.db").stat().st_mode & 0o777) == (0o700, 0o600)

    write_csv("create", other / "t", "id 1", umask=0o022)
    run_plain("backup", lake.dir, other, status=1)
    assert modes(other) == {0o755, 0o644}

    lake.dir.chmod(0o755)
    (lake / "_data").chmod(0o700)
    run_plain("backup", lake.dir, lake.work / "third", umask=0)
    assert modes(lake.work / "third") == {0o700, 0o600}


@pytest.mark.parametrize(
    ("mode", "writer", "umask"), [(0o750, 0, 0o077), (0o700, 0, 0), (0o770, MEMBER, 0o077)]
)
def test_another_writer_neither_locks_the_owner_out_nor_lets_others_in(root, lake, mode, writer, umask):
    binary = shutil.copy(BINARY, lake.work)

    def run(user, *args, text=""):
        command = [binary, *map(str, args)]
        options = {"user": user, "group": user, "extra_groups": [GROUP], "umask": umask}
        done = subprocess.run(command, input=text, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr

    def use(user, table):
        rows = ["-", "--format", "csv"]
        run(user, "upsert", lake / table, *rows, text=f"id,v\n1,{user}\n{user + 2},b\n")
        run(user, "compact", lake / table)
        run(user, "purge", lake / table, "--yes", "--where", f"id = {user + 2}")
        run(user, "vacuum", lake.dir, "--retain", "0s")

    lake.dir.mkdir()
    os.chown(lake.dir, OWNER, GROUP)
    lake.dir.chmod(mode)
    run(writer, "create", lake / "t", "--schema", "id int, v string", "--key", "id")
    use(writer, "t")
    assert modes(lake.dir) == {mode, mode & 0o666}
    assert {(path.stat().st_uid, path.stat().st_gid) for path in lake.dir.rglob("*")} == {
        (writer or OWNER, GROUP)
    }
    use(OWNER, "t")
    run(OWNER, "check", lake.dir)


def test_what_roots_mount_makes_is_the_owners(root, lake):
    lake.dir.mkdir(0o750)
    os.chown(lake.dir, OWNER, GROUP)
    write_csv("create", lake / "t", "id 1 2", "--key", "id", umask=0o077)
    write_csv("delete", lake / "t", "id 1", "--keys", umask=0o077)
    t = lake.work / "mnt/t"
    run_plain("mount", lake.dir, t.parent, "--daemon", umask=0o077)
    try:
        assert all(file.read_bytes() for file in (t / "latest").iterdir())
        (t / "write/staging/a.csv").write_text("id\n3\n")
    finally:
        run_plain("unmount", t.parent)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in lake.dir.rglob("*")} == {(OWNER, GROUP)}
    assert modes(lake / "_write") | modes(lake / "mount.log") == {0o700, 0o600}


def test_the_cache_of_roots_mount_is_the_owners(root, lake):
    lake.dir.mkdir(0o750)
    os.chown(lake.dir, OWNER, GROUP)
    write_csv("create", lake / "first", "id 1")  # until there is a lake, entries are private
    run_plain("attach", lake / "t", corpus_of("hudi") / "mor-v8-avro-logs/table", umask=0o077)
    point = lake.work / "mnt"
    run_plain("mount", lake.dir, point, "--daemon", umask=0o077)
    try:
        assert all(file.read_bytes() for file in (point / "t/latest").iterdir())
    finally:
        run_plain("unmount", point)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in lake.dir.rglob("*")} == {(OWNER, GROUP)}
    assert modes(lake / "_cache") == {0o750, 0o640}
