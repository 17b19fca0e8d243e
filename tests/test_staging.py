"""A folder in staging/ is one commit, and what is refused is kept in rejected/."""

import errno
import json
import os
import subprocess

import duckdb
import pyarrow.parquet as pq
from harness import Table, errno_of, rows_of, run
from samples import people, people_csv


def stage(table, name, options=None, **files):
    folder = table / "staging" / name
    folder.mkdir()
    for stem, text in files.items():
        (folder / f"{stem}.csv").write_text(text)
    if options is not None:
        (folder / "_commit.json").write_text(options if isinstance(options, str) else json.dumps(options))
    return folder


def move(folder, table, operation="append"):
    return errno_of(os.rename, folder, table / operation / folder.name)


def test_datasets_commit_whole_with_their_partitions(lake, table):
    pq.write_to_dataset(people([1, 2, 3]), table / "staging/job", partition_cols=["dt"])
    assert table.version() == 0
    subprocess.run(["mv", table / "staging/job", table / "append"], check=True)
    source = lake.file(people([4, 5]))
    duckdb.sql(f"COPY (FROM '{source}') TO '{table / 'staging/job'}' (FORMAT parquet, PARTITION_BY dt)")
    subprocess.run(["mv", table / "staging/job", table / "append"], check=True)
    assert (table.version(), table.list("staging"), table.list("append")) == (2, [], [])
    assert rows_of(table.mount / "t/latest", ["id", "dt"]) == [(i, f"2026030{i % 3 + 1}") for i in range(6)]


def test_a_folder_as_spark_writes_it(table):
    def run_task(job):
        attempt = job / "_temporary/0/_temporary/attempt_1/dt=20260309"
        attempt.mkdir(parents=True)
        pq.write_table(people([1, 2]).drop(["dt"]), attempt / "part-00000-c000.snappy.parquet")
        (attempt / ".part-00000-c000.snappy.parquet.crc").write_bytes(b"crc\0\0\0\2\0")
        return attempt

    run_task(table / "staging/early").rename(table / "staging/early/dt=20260309")
    assert move(table / "staging/early", table) == errno.EBADMSG
    assert "has not finished" in table.reason("early")

    job = table / "staging/job"
    run_task(job).parent.rename(job / "_temporary/0/task_1")
    (job / "_temporary/0/task_1/dt=20260309").rename(job / "dt=20260309")
    subprocess.run(["rm", "-r", job / "_temporary"], check=True)
    (job / "_SUCCESS").touch()
    (job / "._SUCCESS.crc").write_bytes(b"crc\0\0\0\2\0")
    assert move(job, table, "overwrite") == 0
    assert rows_of(table.mount / "t/latest", ["id", "dt"]) == [(1, "20260309"), (2, "20260309")]
    assert table.version() == 1


def test_one_bad_file_fails_mv_and_can_be_mended(lake, table):
    job = stage(table, "job", a=people_csv([1]), b="id\nten\n")
    done = subprocess.run(["mv", job, table / "append"], capture_output=True, text=True)
    assert done.returncode == 1 and "Bad message" in done.stderr
    assert (table.version(), table.list("staging"), table.list("rejected/job")) == (0, [], ["a.csv", "b.csv"])
    assert table.reason("job").startswith("job/b.csv") and str(lake.dir) not in table.reason("job")
    assert errno_of((table / "rejected/job/b.csv").write_text, "id\n10\n") == errno.EPERM

    assert move(table / "rejected/job", table) == errno.EBADMSG
    assert table.list("rejected") == ["job", "job.error"]
    (table / "rejected/job").rename(job)
    (job / "b.csv").write_text("id\n10\n")
    assert move(job, table) == 0
    assert (table.version(), table.ids(), table.list("rejected")) == (1, [0, 1, 10], [])


def test_no_rejection_is_overwritten_and_rm_removes_them(lake, table):
    for value in "abc":
        assert errno_of((table / "append/x.csv").write_text, f"id\n{value}\n") == errno.EINVAL
        assert move(stage(table, "dt=5", x=f"id\n{value}\n"), table) == errno.EBADMSG
    for kept in (table / "rejected").glob("*.csv"), (table / "rejected").glob("**/dt=5/x.csv"):
        assert sorted(path.read_text() for path in kept) == ["id\na\n", "id\nb\n", "id\nc\n"]
    for kept in (table / "rejected").glob("*.csv"):
        assert f'"{kept.read_text()[3]}"' in table.reason(kept.name)
    assert len(table.list("rejected")) == 12
    subprocess.run(["rm", "-r", *(table / "rejected").iterdir()], check=True)
    assert table.list("rejected") == []
    assert [path for path in (lake / "_write").rglob("*") if path.is_file()] == []


def test_commit_json_gives_the_options(table):
    options = {"message": "nightly", "txn_id": "job-7", "if_version": 0, "merge_schema": True}
    for _ in range(2):
        assert move(stage(table, "job", options, a="id,colour\n1,red\n"), table) == 0
    assert table.commit().items() >= {"version": 1, "message": "nightly", "txn_id": "job-7"}.items()
    assert pq.read_table(table.mount / "t/latest")["colour"].to_pylist() == [None, "red"]
    assert (
        "job: repeated, so nothing was changed; transaction job-7 had made v1" in table.mount.log.read_text()
    )
    assert (table.list("staging"), table.list("rejected")) == ([], [])

    assert move(stage(table, "late", {"if_version": 0}, a="id\n2\n"), table) == errno.ECANCELED
    assert "v1, not v0" in table.reason("late")

    text = {"delimiter": "|", "header": 2, "null": ["?"], "numbers": "loose", "century": 1900, "txn_id": None}
    assert move(stage(table, "text", text, a="title\nid|name\n003|?\n"), table) == 0
    assert rows_of(table.mount / "t/latest", ["id"], "name IS NULL") == [(0,), (1,), (3,)]
    options = {"allow_empty": True, "allow_missing": True}
    assert move(stage(table, "none", options, a="id\n"), table, "overwrite") == 0
    assert table.ids() == []


def test_commit_json_gives_the_options_of_each_operation(lake):
    run("create", lake / "t", lake.file(people([1, 2, 3])), "--key", "id", "--partition-by", "dt")
    table = Table(lake.mount())
    assert move(stage(table, "a", {"op_column": "op"}, a="id,op\n1,D\n"), table, "upsert") == 0
    assert move(stage(table, "a", {"soft": True}, a="id\n2\n"), table, "delete") == 0
    assert move(stage(table, "a", {"partitions": True}, a=people_csv([4])), table, "overwrite") == 0
    assert table.ids() == [2, 4]
    assert rows_of(table.mount / "t/latest", ["id"], "name IS NULL") == [(2,)]


def test_a_wrong_commit_json_commits_nothing(table):
    for number, (options, reason) in enumerate(
        [
            ({"txnid": "a"}, 'unknown field "txnid"; the fields are message, author, txn_id'),
            ({"txn_id": ""}, "txn_id is empty"),
            ({"if_version": "3"}, "if_version takes a whole number"),
            ({"soft": True}, "only for delete/"),
            ({"allow_missing": True}, "only for overwrite/"),
            ({"decimal": "x"}, "decimal"),
            ("", "not a JSON object"),
            ("[]", "not a JSON object"),
            ("{} {}", "more after"),
            ({"message": "x" * 2**20}, "more than 1048576 bytes"),
        ]
    ):
        assert move(stage(table, str(number), options, a="id\n1\n"), table) == errno.EBADMSG
        assert reason in table.reason(str(number))
    job = stage(table, "upper", a="id\n1\n")
    (job / "_COMMIT.json").write_text("{}")
    assert move(job, table) == errno.EBADMSG
    assert move(stage(table, "empty", {}), table) == errno.EBADMSG
    assert "no data files" in table.reason("empty")
    assert table.version() == 0


def test_a_folder_that_is_not_whole_is_not_committed(table):
    job = stage(table, "job", a="id\n1\n")
    with open(job / "b.csv", "w", buffering=1) as file:
        file.write("id\n2\n")
        assert move(job, table) == errno.EBUSY
        job = job.rename(table / "staging/renamed")
        assert move(job, table) == errno.EBUSY
        assert b"busy" in subprocess.run(["mv", job / "b.csv", table / "append"], capture_output=True).stderr
        file.write("3\n")
    late = os.open(job / "b.csv", os.O_WRONLY | os.O_APPEND)
    assert move(job, table) == 0
    assert errno_of(os.write, late, b"4\n") == errno_of(os.close, late) == errno.EINVAL

    job = stage(table, "job", a="id\n5\n")
    (job / "b.csv.part").write_text("id\n6\n")
    assert move(job, table) == errno.EBADMSG
    assert table.ids() == [0, 1, 2, 3]


def test_staging_is_a_plain_folder(lake, table):
    source = lake.work / "job/deep"
    source.mkdir(parents=True)
    (source / "a.csv").write_text("id\n1\n2\n")
    os.utime(source / "a.csv", (1e9, 1e9))
    for command in (["cp", "-a"], ["rsync", "-a"]):
        subprocess.run([*command, source.parent, table / "staging"], check=True)
    file = table / "staging/job/deep/a.csv"
    assert file.stat().st_mtime == 1e9
    os.truncate(file, 5)
    with open(file, "a+") as opened:
        opened.write("3\n")
        opened.seek(0)
        assert opened.read() == "id\n1\n3\n"
    assert errno_of(os.rmdir, file.parent) == errno.ENOTEMPTY
    (table / "staging/empty").mkdir()
    assert errno_of(os.rename, table / "staging/empty", table / "staging/job") == errno.ENOTEMPTY
    (table / "staging/job").rename(table / "staging/empty")

    run("create", lake / "u", "--schema", "id int64")
    os.rename(table / "staging/empty", table.mount / "u/write/append/job")
    assert rows_of(table.mount / "u/latest", ["id"]) == [(1,), (3,)]
    assert (table.version(), table.list("staging")) == (0, [])
