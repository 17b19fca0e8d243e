"""Ordinary users, and machines that lack a part. Each test has a mount namespace of its own."""

import os
import shutil
import subprocess

import pytest
from harness import RACE_BINARY, assert_reads_like, run
from samples import people

NOBODY = 65534

# Gives the namespace its own /dev/fuse, open to all as on a usual machine.
PRELUDE = f"""
set -eu
mkdir dev
mount -t tmpfs none dev
mknod -m 666 dev/fuse c 10 229
mknod -m 666 dev/null c 1 3
mount --bind dev/fuse /dev/fuse
as_user() {{ setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups "$@"; }}
trap 'umount -l mnt 2>&- || true' EXIT
"""


@pytest.fixture
def shell(root, lake):
    shutil.copy(RACE_BINARY, lake.work / "lakefs-mount")
    os.chown(lake.work, NOBODY, NOBODY)

    def shell(script):
        command = ["unshare", "--mount", "bash", "-c", PRELUDE + script]
        return subprocess.run(command, cwd=lake.work, capture_output=True, text=True)

    return shell


def test_an_ordinary_user_mounts_with_fusermount3(lake, shell):
    file = lake.file(people(range(200_000)))
    done = shell(f"""
        as_user ./lakefs-mount create lake/t {file}
        as_user ./lakefs-mount mount lake mnt --daemon --log log
        grep -o 'user_id=[0-9]*' /proc/self/mounts
        as_user cp -r mnt/t/latest copy
        as_user ./lakefs-mount append mnt/t {file}
        as_user cat mnt/t/version
        as_user ./lakefs-mount unmount mnt

        as_user ./lakefs-mount mount lake mnt --log log & wait_for=$!
        until as_user test -d mnt/t; do kill -0 $wait_for; sleep 0.02; done
        kill -9 $(cat /proc/$wait_for/task/*/children); wait $wait_for || true
        as_user ./lakefs-mount mount lake mnt --daemon
        as_user ls mnt
        as_user ./lakefs-mount unmount mnt
    """)
    assert done.returncode == 0, done.stderr
    assert f"user_id={NOBODY}\n" in done.stdout
    assert done.stdout.endswith("\n1\nt\n")
    assert (lake.work / "log").read_text() == ""
    assert lake.history("t")[0]["user"] == "nobody"
    assert_reads_like(lake.work / "copy", file)


def test_others_read_only_if_allowed(lake, shell):
    run("create", lake / "t", lake.file(people([1])))
    done = shell("""
        ./lakefs-mount mount lake mnt --daemon
        as_user cat mnt/t/version || true
        ./lakefs-mount unmount mnt
        ./lakefs-mount mount lake mnt --daemon --allow-other
        as_user cat mnt/t/version
        as_user head -c 4 mnt/t/v0/*
        as_user touch mnt/t/x || true
        as_user ./lakefs-mount show lake/t
        as_user ./lakefs-mount append mnt/t input1.parquet || ./lakefs-mount unmount mnt
    """)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("0\nPAR1id")
    denied, read_only, no_append = done.stderr.splitlines()
    assert "Permission denied" in denied
    assert "Read-only file system" in read_only
    assert "permission denied" in no_append


@pytest.mark.parametrize(
    ("remove", "advice"),
    [
        ("umount /dev/fuse; rm dev/fuse; mount --bind dev /dev", "modprobe fuse"),
        ("chmod 600 dev/fuse", "chmod 666 /dev/fuse"),
        (
            "for f in /bin/fusermount* /usr/bin/fusermount*; do mount --bind dev/null $f; done",
            "install the fuse3 package",
        ),
    ],
)
def test_a_missing_part_says_what_to_do(lake, shell, remove, advice):
    run("create", lake / "t", lake.file(people([1])))
    done = shell(f"{remove}\nPATH=/usr/bin:/bin as_user ./lakefs-mount mount lake mnt --daemon")
    assert done.returncode == 1
    assert advice in done.stderr
    assert "lakefs-mount export" in done.stderr


def test_a_write_by_root_does_not_shut_the_owner_out(lake, shell):
    done = shell("""
        as_user ./lakefs-mount create lake/t --schema 'id int'
        echo '{"id": 1}' | ./lakefs-mount append lake/t - --format jsonl
        echo '{"id": 2}' | as_user ./lakefs-mount append lake/t - --format jsonl
    """)
    assert done.returncode == 0, done.stderr
    assert lake.history("t")[0]["rows"] == 2


def test_a_reader_who_may_not_write_has_a_cache_of_their_own(lake, shell):
    run("create", lake / "t", lake.file(people([1, 2])), "--key", "id")
    run("delete", lake / "t", "--keys", lake.file(people([1])))
    done = shell("""
        XDG_CACHE_HOME=$PWD/home as_user ./lakefs-mount mount lake mnt --daemon
        as_user cp -r mnt/t/latest copy
    """)
    assert done.returncode == 0, done.stderr
    assert_reads_like(lake.work / "copy", lake.file(people([2])))
    assert len(list(lake.work.glob("home/*/*.merged"))) == 1


def test_a_full_cache_disk_fails_the_read(lake, shell):
    run("create", lake / "t", lake.file(people(range(100_000))), "--key", "id")
    run("delete", lake / "t", "--keys", lake.file(people([1])))
    done = shell("""
        mkdir cache; mount -t tmpfs -o size=64k none cache
        ./lakefs-mount mount lake mnt --daemon --cache-dir cache
        cat mnt/t/latest/* || true
        mount -o remount,size=64m cache
        cp -r mnt/t/latest copy
    """)
    assert "No space left on device" in done.stderr
    assert done.returncode == 0, done.stderr
    assert_reads_like(lake.work / "copy", lake.file(people([0, *range(2, 100_000)])))


def test_the_cache_leaves_half_its_disk_free(lake, shell):
    run("create", lake / "t", lake.file(people(range(400_000)), row_group_size=20_000), "--key", "id")
    run("delete", lake / "t", "--keys", lake.file(people(range(0, 400_000, 10_000))))
    done = shell("""
        mkdir cache; mount -t tmpfs -o size=1m none cache
        GOMAXPROCS=2 ./lakefs-mount mount lake mnt --daemon --cache-dir cache
        stat -c %s mnt/t/latest/*
        du -s -B1 cache
    """)
    assert done.returncode == 0, done.stderr
    size, used, _ = done.stdout.split()
    assert 0 < int(used) <= 2**19 < 2**20 < int(size)


def test_a_full_disk_changes_nothing(lake, shell):
    small, large = lake.file(people([1])), lake.file(people(range(400_000)))
    done = shell(f"""
        mkdir lake; mount -t tmpfs -o size=1m none lake
        ./lakefs-mount create lake/t {small}
        ./lakefs-mount append lake/t {large} || echo status $?
        ./lakefs-mount append lake/t {small}
    """)
    assert "no space left on device" in done.stderr
    assert done.stdout.splitlines()[1:] == ["status 1", "t v1: 1 inserted, 0 updated, 0 deleted"]
