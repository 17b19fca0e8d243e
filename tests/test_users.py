"""Ordinary users, and machines that lack a part. Each test has a mount namespace of its own."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import RACE_BINARY, assert_reads_like, corpus_of, run
from samples import people

NOBODY = 65534
OLD_LAKE = Path(__file__).parents[1] / "internal/lake/migrate/testdata/80dba8b.zip"

# Gives the namespace its own /dev/fuse, open to all as on a usual machine.
PRELUDE = f"""
set -eu
mkdir dev
mount -t tmpfs none dev
mknod -m 666 dev/fuse c 10 229
mknod -m 666 dev/null c 1 3
mount --bind dev/fuse /dev/fuse
as_user() {{ setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups "$@"; }}
as_other() {{ setpriv --reuid 60001 --regid 60001 --clear-groups "$@"; }}
as_member() {{ setpriv --reuid 60002 --regid 60002 --groups 60010 "$@"; }}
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


def test_a_query_by_root_leaves_the_scratch_folder_to_the_owner(lake, shell):
    done = shell("""
        as_user ./lakefs-mount create lake/t --schema 'id int'
        rm -rf lake/_tmp
        ./lakefs-mount sql lake 'FROM t'
        as_user touch lake/_tmp/file
    """)
    assert done.returncode == 0, done.stderr


def test_a_reader_who_may_not_write_reads_merged_files(lake, shell):
    run("create", lake / "t", lake.file(people([1, 2])), "--key", "id")
    run("delete", lake / "t", "--keys", lake.file(people([1])))
    done = shell("""
        as_user ./lakefs-mount mount lake mnt --daemon
        as_user cp -r mnt/t/latest copy
    """)
    assert done.returncode == 0, done.stderr
    assert_reads_like(lake.work / "copy", lake.file(people([2])))


def test_a_reader_who_may_not_write_has_a_cache_of_their_own(lake, shell):
    run("attach", lake / "t", corpus_of("hudi") / "mor-v8-avro-logs/table")
    shutil.rmtree(lake / "_cache", ignore_errors=True)
    done = shell("""
        XDG_CACHE_HOME=$PWD/home as_user ./lakefs-mount mount lake mnt --daemon
        as_user cp -r mnt/t/latest copy
    """)
    assert done.returncode == 0, done.stderr
    assert list(lake.work.glob("home/*/*.merged"))


def test_an_old_lake_migrates_only_where_that_does_no_harm(lake, shell):
    shutil.unpack_archive(OLD_LAKE, lake.work / "old")
    done = shell(f"""
        show_format() {{ grep -o 'format": .' lake/lake.json; }}
        mkdir -p lake; mount -t tmpfs -o size=2m none lake; cp -r old/lake/. lake
        chown -R {NOBODY}:60010 lake; chmod -R g+w,o= lake
        as_member ./lakefs-mount tables lake >/dev/null; show_format
        ./lakefs-mount mount lake mnt --daemon --read-only --log log >/dev/null; show_format
        ./lakefs-mount unmount mnt >/dev/null

        mkdir -p lake/_cache; cat /dev/zero >lake/_cache/full.merging 2>&- || true
        ./lakefs-mount vacuum lake >/dev/null; show_format
        stat -c %u:%g:%a lake/lake.json lake/_meta/meta.db
    """)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == ['format": 7'] * 2 + ['format": 8'] + [f"{NOBODY}:60010:660"] * 2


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


def test_a_full_disk_fails_the_writer_and_commits_nothing(lake, shell):
    small, medium, large = (lake.file(people(range(n)), compression="none") for n in (1, 20_000, 400_000))
    done = shell(f"""
        mkdir lake; mount -t tmpfs -o size=1m none lake
        ./lakefs-mount create lake/t {small} 2>/dev/null
        ./lakefs-mount mount lake mnt --daemon --log log
        cd mnt/t/write
        cp {large} append/large.parquet || cat rejected/large.parquet.error
        cp {large} staging/large.parquet || rm staging/large.parquet
        cp {medium} staging/fits.parquet
        cat /dev/zero >../../../lake/filler 2>&- || truncate -s -16K ../../../lake/filler
        mv staging/fits.parquet append || ls staging
        truncate -s -4K ../../../lake/filler; printf 'id\\nten\\n' >staging/bad.csv
        cat /dev/zero >>../../../lake/filler 2>&- || truncate -s -4K ../../../lake/filler
        mv staging/bad.csv append 2>&- || cat rejected/bad.csv
        cat ../version
        rm ../../../lake/filler
        mv staging/fits.parquet append
        cat ../version; cd ../../..
    """)
    assert done.returncode == 0, done.stderr
    assert [line.split(":")[0] for line in done.stderr.splitlines()] == ["cp", "cp", "cp", "cp", "mv"]
    assert done.stderr.count("No space left on device") == 5
    _, reason, *rest = done.stdout.splitlines()
    assert "no space left on device" in reason
    assert rest == ["fits.parquet", "id", "ten", "0", "1"]


@pytest.mark.parametrize("owner", ["", "as_user"])
def test_only_the_write_group_may_write(lake, shell, owner):
    file = lake.file(people([1]))
    done = shell(f"""
        echo user_allow_other >fuse.conf; mount --bind fuse.conf /etc/fuse.conf
        printf 'id\\n2\\n' >a.csv; w=mnt/t/write; staged=$w/staging/a.csv
        as_user ./lakefs-mount create lake/t {file} >dev/null
        {owner} ./lakefs-mount mount lake mnt --daemon --allow-other
        {owner} cp a.csv $w/staging/
        as_member cp a.csv $w/append/ || echo refused
        ./lakefs-mount unmount mnt

        {owner} ./lakefs-mount mount lake mnt --daemon --allow-other --write-group 60010 --log log
        for attempt in "cp a.csv $w/append/" "cp a.csv $w/staging/" "mkdir $w/staging/x" \\
            "rm -f $staged" "mv $staged $w/append/" "touch -c $staged" "truncate -s 0 $staged"; do
            as_other $attempt || echo refused
        done
        as_member cmp a.csv $staged
        as_other test ! -w $w/append; as_member test -w $w/append
        as_member cp {file} $w/append/; as_member dd if=a.csv of=$w/append/a.csv status=none
        as_member mv $staged $w/append/
        cat mnt/t/version
        for folder in append staging; do
            as_member bash -c "{{ /bin/echo id; /bin/echo 7; kill -9 \\$\\$; }} >$w/$folder/killed.csv" &
            wait $! 2>&- || true
        done
        as_member mv $w/staging/killed.csv $w/append/ 2>&- || true
        as_member bash -c "exec 3>$w/append/b.csv; echo id >&3; echo 3 >&3; echo 4 >&3; exec 3>&-"
        timeout 60 bash -c 'until test -d mnt/t/v4; do sleep 0.01; done'
        as_member rm $w/rejected/killed.csv
    """)
    assert done.returncode == 0, done.stderr
    assert done.stdout == "refused\n" * 8 + "3\n"
    assert done.stderr.count("Permission denied") == 8
    assert "60001 may only read" in (lake.work / "log").read_text()
    commits = [(commit["user"], commit["inserted"]) for commit in lake.history("t")]
    assert commits == [("60002", 2), ("60002", 1), ("60002", 1), ("60002", 1), ("nobody", 1)]
    assert {path.stat().st_uid for path in (lake / "_write").rglob("*")} == {NOBODY}


def test_only_writers_see_inputs(lake, shell):
    run("create", lake / "t", lake.file(people([1])))
    done = shell("""
        ./lakefs-mount mount lake mnt --daemon --allow-other --write-group 60010
        w=mnt/t/write; mkdir $w/staging/job; printf 'id\\nsecret\\n' >a.csv
        cp a.csv $w/staging/job; cp a.csv $w/append/a.tmp; cp a.csv $w/append 2>&- || true
        for attempt in {ls,"test -r"}" $w/"{staging,rejected,append,staging/job} \\
            {cat,stat,"stat --cached=always"}" $w/"{staging/job/a.csv,append/a.tmp,rejected/a.csv{,.error}}
        do
            as_member $attempt >/dev/null # which fills the kernel's caches
            if as_other $attempt; then echo "$attempt"; fi
        done
        exec 3<$w/staging/job/a.csv
        if as_other cat /dev/fd/3; then echo reopened; fi
        (cd $w/staging/job; if as_other ls || as_other cat a.csv; then echo from inside; fi)
        as_other stat $w/staging/missing 2>&1 | grep -c 'Permission denied'
        as_other ls -l $w | grep -c ^d
        as_member cat $w/staging/job/a.csv
        as_other grep -rl secret lake/_write 2>&- || true

        exec 3<&-; ./lakefs-mount unmount mnt
        chmod -R go+rX lake/_write lake/mount.log # as an earlier release left them
        echo '{"format": 4, "meta": "_meta", "data": "_data"}' > lake/lake.json
        ./lakefs-mount mount lake mnt --daemon
        grep -q secret lake/mount.log; as_other grep -rl secret lake 2>&- || true
    """)
    assert (done.returncode, done.stdout) == (0, "1\n6\nid\nsecret\n"), done.stderr


def test_a_write_group_must_exist_and_be_let_in(lake):
    run("create", lake / "t", "--schema", "id int")
    mount = ["mount", lake.dir, lake.work / "mnt", "--write-group", "no such group"]
    assert "needs --allow-other" in run(*mount, status=2).stderr
    assert "--read-only" in run(*mount, "--allow-other", "--read-only", status=2).stderr
    assert 'there is no group "no such group"' in run(*mount, "--allow-other", status=1).stderr


def test_a_mount_that_cannot_see_its_writers_takes_only_what_shows_its_end(lake, shell):
    file = lake.file(people([1]))
    run("create", lake / "t", file)
    done = shell(f"""
        mkdir mnt; mount --bind mnt mnt; mount --make-shared mnt; printf 'id\\n2\\n' >a.csv; w=mnt/in/t/write
        unshare --pid --kill-child --mount-proc --propagation unchanged \\
            ./lakefs-mount mount lake mnt/in 2>log &
        trap "kill -9 $!; umount -l mnt" EXIT
        until test -d $w; do kill -0 $!; sleep 0.02; done
        cp a.csv $w/append/ || echo refused
        head -c 50 {file} >$w/append/cut.parquet || echo refused
        cp {file} $w/append/
        cp a.csv $w/append/a.tmp; mv $w/append/a.tmp $w/append/a.csv
    """)
    assert (done.returncode, done.stdout) == (0, "refused\n" * 2), done.stderr
    assert "--pid=host" in (lake.work / "log").read_text()
    assert lake.history("t")[0]["rows"] == 3
