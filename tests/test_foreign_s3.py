"""Sources and exports on S3 are as local ones, and a server's fault is never taken for anything else."""

import errno
import gzip
import json
import os
import secrets
import signal
import subprocess
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from foreign import assert_expected, assert_history, bag, read
from harness import BINARY, corpus_of, errno_of, query, run, run_plain, wait_until, write_csv
from proxies import DROP_REPLY, S3Proxy, answer
from pyarrow.fs import FileSelector, S3FileSystem
from shared import need_servers
from traces import SECRET

OPTIONS = {"allow_http": "true"}


class Folder:
    """An unused one on the tests' server."""

    def __init__(self, bucket):
        self.fs = S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], region="us-east-1")
        self.root = f"{bucket.removeprefix('s3://')}/{secrets.token_hex(8)}"

    def __truediv__(self, name):
        return f"s3://{self.root}/{name}"

    def put(self, files):
        def put(name):
            with self.fs.open_output_stream(f"{self.root}/{name}", compression=None) as file:
                file.write(files[name])

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(put, files))

    def upload(self, name, folder):
        files = (path for path in folder.rglob("*") if path.is_file())
        self.put({f"{name}/{path.relative_to(folder)}": path.read_bytes() for path in files})
        return self / name

    def get(self, name):
        return self.fs.open_input_stream(f"{self.root}/{name}", compression=None).read()

    def list(self, name):
        found = self.fs.get_file_info(FileSelector(f"{self.root}/{name}", True, recursive=True))
        return sorted(file.path.removeprefix(f"{self.root}/{name}/") for file in found if file.is_file)

    def remove(self, *names):
        for name in names:
            self.fs.delete_file(f"{self.root}/{name}")


@pytest.fixture
def s3():
    need_servers()
    return Folder(os.environ["LAKEFS_MOUNT_TEST_S3"])


def new_proxy():
    proxy = S3Proxy(urlsplit(os.environ["AWS_ENDPOINT_URL"]).port)
    proxy.env = os.environ | {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{proxy.port}",
        "LAKEFS_MOUNT_TIMEOUT": "1s",
    }
    return closing(proxy)


@pytest.fixture
def proxy(s3):
    with new_proxy() as proxy:
        yield proxy


def commit(version):
    return f"_delta_log/{version:020}.json"


def write(url, ids, **options):
    write_deltalake(url, pa.table({"id": ids}), storage_options=OPTIONS, **options)


def ids(folder):
    return sorted(read(folder)["id"].to_pylist())


def published(url):
    return sorted(DeltaTable(url, storage_options=OPTIONS).to_pyarrow_dataset().to_table()["id"].to_pylist())


def export_delta(lake, url, **options):
    return run_plain("export", lake / "t", url, "--format", "delta", **options)


def test_public_tables_have_their_rows(lake, s3):
    names = {
        "delta": ["checkpoint-v2-parquet", "dv-inline-cdf", "log-cleaned-cdf", "partition-special"],
        "hudi": ["cow-v6-empty", "cow-v8-nonpartitioned", "mor-v6-rollback"],
    }
    cases = [corpus_of(format) / name for format in names for name in names[format]]
    for case in cases:
        url = s3.upload(case.name, case / "table")
        run_plain("attach", lake / case.name, url + "/")
        run_plain("import", lake / f"{case.name}-imported", url, "--history")
    mount = lake.mount(binary=BINARY)
    for case in cases:
        assert_expected(case, mount / case.name)
        assert_expected(case, mount / f"{case.name}-imported")
        assert json.loads((mount / case.name / "table.json").read_text())["source"]["path"] == s3 / case.name
    for name in "dv-inline-cdf", "mor-v6-rollback":
        assert_history(mount / name)


def test_a_mount_follows_commits_a_vacuum_and_another_table_in_the_same_place(lake, s3):
    write(s3 / "t", [1, 2])
    run_plain("attach", lake / "t", s3 / "t")
    table = lake.mount(binary=BINARY) / "t"
    assert ids(table / "latest") == [1, 2]
    (first,) = (name for name in s3.list("t") if name.endswith(".parquet"))
    write(s3 / "t", [3], mode="overwrite")
    assert (ids(table / "latest"), ids(table / "v0")) == ([3], [1, 2])
    log = s3.get(f"t/{commit(0)}")

    s3.remove(f"t/{first}")
    assert errno_of(os.listdir, table / "v0") == errno.ENOENT
    s3.remove(*(f"t/{name}" for name in s3.list("t")))
    assert errno_of(os.listdir, table / "latest") == errno.EIO
    assert "is missing; bring it back" in run_plain("info", lake / "t", status=1).stderr

    other = lake.file(pa.table({"id": [8, 9]})).read_bytes()  # under a name that the cache knows
    s3.put(
        {f"t/{first}": other, f"t/{commit(0)}": log.replace(b'"modificationTime":1', b'"modificationTime":2')}
    )
    assert ids(table / "latest") == [8, 9]


def test_a_log_names_files_only_on_its_own_side(lake, s3):
    case = corpus_of("delta") / "dv-partitioned"
    url = s3.upload("data", case / "table")
    local = lake.file(pa.table({"id": [1]}))
    write(s3 / "t", [2])
    (own,) = (name for name in s3.list("t") if name.endswith(".parquet"))
    log = s3.get(f"t/{commit(0)}").decode()

    def clone(name, path, **options):
        s3.put({f"{name}/{commit(0)}": log.replace(own, path).encode()})
        return run_plain("import", lake / name, s3 / name, **options)

    for name, start in {"a": "s3://", "b": "s3a://"}.items():
        assert "with 1 row" in clone(name, f"{start}{s3.root}/t/{own}").stdout
    assert "only from S3 for one there" in clone("c", f"file://{local}", status=1).stderr
    assert f"s3://{s3.root.split('/')[0]}{local} is missing" in clone("d", str(local), status=1).stderr
    assert "hunter2" not in clone("e", f"s3a://me:hunter2@{s3.root}/t/{own}", status=1).stderr

    # A shallow clone, whose deletion vectors are named by URL too.
    vectors = [name for name in s3.list("data") if name.endswith(".bin")]
    commits = {}
    for file in (case / "table/_delta_log").glob("*.json"):
        actions = [json.loads(line) for line in file.read_text().splitlines()]
        for action in filter(None, (a.get("add") or a.get("remove") for a in actions)):
            action["path"] = f"{url}/{action['path']}"
            if vector := action.get("deletionVector"):
                (name,) = (n for n in vectors if uuid_of(vector["pathOrInlineDv"]) in n.replace("-", ""))
                vector |= {"storageType": "p", "pathOrInlineDv": f"{url}/{name}".replace("s3:", "s3a:")}
        commits[f"clone/_delta_log/{file.name}"] = "\n".join(map(json.dumps, actions)).encode()
    assert any(b"s3a:" in text for text in commits.values())
    s3.put(commits)
    run_plain("attach", lake / "clone", s3 / "clone")
    newest = max((case / "expected").iterdir(), key=lambda file: int(file.stem[1:]))
    assert bag(read(lake.mount() / "clone" / newest.stem)) == bag(pq.read_table(newest))


def uuid_of(z85):
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    words = (z85[-20:][i : i + 5] for i in range(0, 20, 5))
    return "".join(f"{sum(digits.index(c) * 85**n for n, c in enumerate(word[::-1])):08x}" for word in words)


def test_requests_do_not_grow_with_a_delta_table(lake, s3, proxy):
    files, head = 20, 70
    data = pa.table({"id": range(files), "part": range(files)})
    write_deltalake(s3 / "t", data, partition_by=["part"], storage_options=OPTIONS)
    empty = b'{"commitInfo": {}}'
    s3.put({f"t/{commit(version)}": empty for version in range(1, head + 1)})
    run_plain("attach", lake / "t", s3 / "t")
    table = lake.mount(binary=BINARY, env=proxy.env) / "t"
    assert ids(table / "latest") == list(range(files))
    file = next((table / "latest").iterdir())

    assert proxy.count(file.read_bytes) == proxy.count(time.sleep, 0.3) == {}
    assert proxy.count(os.stat, table / "version") == {"LIST": 1, "HEAD": 1}
    assert any("start-after" in request for request in proxy.seen)
    assert proxy.count(os.listdir, table / "latest").total() <= 6
    assert proxy.count(os.listdir, table / "v0").total() < files
    s3.put({f"t/{commit(head + 1)}": empty})
    assert proxy.count(os.stat, table / f"v{head + 1}").total() <= 6

    DeltaTable(s3 / "t", storage_options=OPTIONS).create_checkpoint()
    assert "v0" in os.listdir(table)
    s3.remove(f"t/{commit(0)}")  # as a cleanup starts
    assert [name for name in os.listdir(table) if name[1].isdigit()] == [f"v{head + 1}"]


def test_a_mount_follows_hudi(lake, s3, proxy):
    case = corpus_of("hudi") / "mor-v8-avro-logs"
    *_, last = sorted((case / "table/.hoodie/timeline").glob("*_*.deltacommit"))
    name, properties = f"t/.hoodie/timeline/{last.name}", "t/.hoodie/hoodie.properties"
    s3.upload("t", case / "table")
    s3.remove(name)
    run_plain("attach", lake / "t", s3 / "t")
    table = lake.mount(binary=BINARY, env=proxy.env) / "t"
    version = int((table / "version").read_text())
    assert proxy.count(os.stat, table / "version") == {"LIST": 1, "HEAD": 1}

    proxy.refuse(lambda request: request.startswith("LIST"))
    assert errno_of(os.listdir, table / "latest") == errno.EIO
    s3.put({name: last.read_bytes()})
    writes = []

    def write_meanwhile(request):  # it would wait for ever if the lake were locked during a listing
        if request.startswith("LIST") and "timeline" in request:
            writes.append(write_csv("create", lake / f"u{len(writes)}", "id 1", timeout=10))

    proxy.refuse(write_meanwhile)
    assert int((table / "version").read_text()) == version + 1  # so the fault has passed for no rollback
    proxy.mend()
    assert_expected(case, table)

    s3.put({properties: s3.get(properties).replace(b"table.version=8", b"table.version=2")})
    assert errno_of(os.listdir, table / "latest") == errno.EIO


def test_a_fault_of_the_server_is_named_and_passes(lake, s3, proxy):
    values = [secrets.randbits(60) for _ in range(40_000)]  # so that some lie far from the footer
    write(s3 / "t", values)
    write(s3 / "t", [1], mode="append")
    run_plain("attach", lake / "t", s3 / "t")
    table = lake.mount(binary=BINARY, env=proxy.env) / "t"
    names = os.listdir(table / "v0")
    rules = {
        "listing": lambda request: request.startswith("LIST"),
        "hint": lambda request: "_last_checkpoint" in request,
        "commit": lambda request: request.startswith("GET") and commit(0) in request,
        "size": lambda request: request.startswith("HEAD") and ".parquet" in request,
        "footer": lambda request: request.startswith("GET") and ".parquet" in request,
        "pages": lambda request: "bytes=65536-" in request,
    }

    def fail(name):
        with new_proxy() as own:
            own.refuse(rules[name])
            return run_plain("import", lake.work / name / "t", s3 / "t", status=1, env=own.env).stderr

    proxy.refuse(lambda request: ".parquet" in request)
    with ThreadPoolExecutor(len(rules)) as pool:
        errors = pool.map(fail, rules)
        assert errno_of(os.listdir, table / "v0") == errno.EIO
        for name, error in zip(rules, errors, strict=True):
            assert "answers 503" in error, name
            assert not [word for word in ("corrupt", "missing", "valid Parquet", "gone") if word in error], (
                error
            )
            assert not (lake.work / name).exists()
    proxy.mend()
    assert (os.listdir(table / "v0"), ids(table / "v0")) == (names, sorted(values))


def test_each_format_is_exported_as_to_a_local_folder(lake, s3):
    write_csv("create", lake / "t", "id,dt 1,a 2,b", "--partition-by", "dt")
    local = lake.work / "out"
    for path, dest, *flags in [
        ("t", "folder"),
        ("t", "one.parquet"),
        ("t", "rows.csv.gz"),
        ("t", "folder", "--format", "jsonl"),
        ("t/table.json", "documents/"),
        ("t/commits", "commits"),
    ]:
        for root in f"{local}/", s3 / "out/":
            run_plain("export", lake / path, root + dest, *flags)
        again = run_plain("export", lake / path, s3 / f"out/{dest}", *flags, status=1)
        assert "overwrites nothing" in again.stderr
    files = {str(path.relative_to(local)): path.read_bytes() for path in local.rglob("*") if path.is_file()}
    assert {name: s3.get(f"out/{name}") for name in s3.list("out")} == files
    assert sorted(gzip.decompress(files["rows.csv.gz"]).split()) == [b"1,a", b"2,b", b"id,dt"]


def test_deltalake_reads_a_delta_export_and_its_checkpoint(lake, s3):
    write_csv("create", lake / "t", "id,dt 0,a/b", "--partition-by", "dt")
    run("export", lake / "t", s3 / "out", "--format", "delta")
    for id in range(1, 11):
        write_csv("append", lake / "t", f"id,dt {id},{id}%")
        assert f"1 file added, 0 removed, {id} kept" in export_delta(lake, s3 / "out").stdout
    assert json.loads(s3.get("out/_delta_log/_last_checkpoint"))["version"] == 10
    s3.remove(f"out/{commit(0)}", f"out/{s3.list('out')[-1]}")
    assert "1 file added, 1 removed, 10 kept" in export_delta(lake, s3 / "out").stdout
    found = DeltaTable(s3 / "out", storage_options=OPTIONS).to_pyarrow_dataset().to_table()
    assert bag(found) == bag(pa.table({"id": range(11), "dt": ["a/b"] + [f"{id}%" for id in range(1, 11)]}))


def test_an_export_that_is_overtaken_takes_back_only_its_own_files(lake, s3, proxy):
    write_csv("create", lake / "t", "id 1")
    kept = []

    def overtake(request):
        if request.startswith("PUT") and commit(0) in request:
            write_csv("append", lake / "t", "id 2")
            export_delta(lake, s3 / "out")
            kept.extend(DeltaTable(s3 / "out", storage_options=OPTIONS).file_uris())

    proxy.refuse(overtake)
    env = proxy.env | {"LAKEFS_MOUNT_TIMEOUT": "30s"}
    assert "another writer committed version 0" in export_delta(lake, s3 / "out", status=1, env=env).stderr
    assert [s3 / f"out/{name}" for name in s3.list("out")] == [s3 / f"out/{commit(0)}", *sorted(kept)]
    assert published(s3 / "out") == [1, 2]

    proxy.refuse(lambda request: request.startswith("PUT") and s3.put({"plain/theirs": b"x"}))
    assert 'holds "theirs"' in run_plain("export", lake / "t", s3 / "plain", status=1, env=env).stderr
    assert s3.list("plain") == ["theirs"]


def kill_export(lake, proxy, url, *flags, at, before=lambda: None):
    """Kills an export in place of the first request that is at some point."""
    started = Future()

    def kill(request):
        if at(request):
            before()
            started.result().kill()
            return True

    proxy.refuse(kill)
    env = proxy.env | {"LAKEFS_MOUNT_TIMEOUT": "30s"}
    started.set_result(subprocess.Popen([BINARY, "export", lake / "t", url, *flags], env=env))
    assert started.result().wait() == -signal.SIGKILL


def test_a_killed_export_of_a_folder_does_not_pass_for_a_whole_one(lake, s3, proxy):
    write_csv("create", lake / "t", "id,dt 1,a 2,b", "--partition-by", "dt")
    refusals = []

    def meanwhile():
        wait_until(lambda: len(s3.list("out")) == 2, "the first file is there")
        refusals.append(run_plain("export", lake / "t", s3 / "out", status=1).stderr)

    kill_export(lake, proxy, s3 / "out", at=lambda r: r.startswith("PUT") and "dt=b" in r, before=meanwhile)
    assert "may still be running" in refusals[0]
    copy = lake.work / "copy"
    copy.mkdir()
    for name in s3.list("out"):
        (copy / name).write_bytes(s3.get(f"out/{name}"))
    with pytest.raises(pa.ArrowInvalid):
        pd.read_parquet(copy)
    with pytest.raises(pl.exceptions.PolarsError):
        pl.read_parquet(copy)
    with pytest.raises(duckdb.Error):
        query(f"FROM '{copy}/*.parquet'")
    assert "INCOMPLETE-EXPORT" in run_plain("append", lake / "t", copy, status=1).stderr

    write_csv("overwrite", lake / "t", "id,dt 3,c")
    run_plain("export", lake / "t", s3 / "out")
    (name,) = s3.list("out")
    assert pq.read_table(pa.BufferReader(s3.get(f"out/{name}")))["id"].to_pylist() == [3]


def test_the_next_delta_export_frees_the_files_of_a_killed_one(lake, s3, proxy):
    write_csv("create", lake / "t", "id 0")
    for version in 0, 1:
        write_csv("append", lake / "t", f"id {version + 1}")
        kill_export(lake, proxy, s3 / "out", "--format=delta", at=lambda r, v=version: commit(v) in r)
        assert version == 0 or published(s3 / "out") == [0, 1]
        export_delta(lake, s3 / "out")
        used = DeltaTable(s3 / "out", storage_options=OPTIONS).file_uris()
        log = [s3 / f"out/{commit(v)}" for v in range(version + 1)]
        assert [s3 / f"out/{name}" for name in s3.list("out")] == log + sorted(used)


def test_a_delta_export_finishes_erasing_what_was_purged(lake, s3, proxy):
    write_csv("create", lake / "t", f"id,name 1,a 2,{SECRET}")
    export_delta(lake, s3 / "out")
    run_plain("purge", lake / "t", "--where", "id = 2", "--yes")
    for kept in "/out/part-", commit(0):
        proxy.refuse(lambda request, kept=kept: request.startswith("DELETE") and kept in request)
        assert "may still hold purged rows" in export_delta(lake, s3 / "out", status=4, env=proxy.env).stderr
        assert published(s3 / "out") == [1]
    export_delta(lake, s3 / "out")
    assert published(s3 / "out") == [1]
    assert [name for name in s3.list("out") if SECRET.encode() in s3.get(f"out/{name}")] == []
    assert len([name for name in s3.list("out") if name.startswith("part-")]) == 1


def test_a_commit_in_doubt_keeps_its_files(lake, s3, proxy):
    write_csv("create", lake / "t", "id 1")
    faults = {"PUT": DROP_REPLY, "HEAD": answer("503 Slow Down")}
    proxy.rule = lambda request: faults.get(request.split()[0]) if commit(0) in request else None
    assert "may or may not" in export_delta(lake, s3 / "out", status=4, env=proxy.env).stderr
    assert published(s3 / "out") == [1]
    assert "nothing has changed" in export_delta(lake, s3 / "out").stdout


def test_refusals(lake, s3):
    write(s3 / "source", [1])
    s3.put({"other/mine": b"x"})
    run_plain("attach", lake / "t", s3 / "source")
    before = s3.list("source")

    def refused(*args):
        return run_plain(*args, status=1, cwd=lake.work).stderr

    for url, phrase in {
        "gs://bucket/t": '"gs:" is not supported',
        "S3://bucket/t": '"S3:" is not supported',
        "s3:/bucket/t": '"s3:" is not supported',
        "https://me:hunter2@127.0.0.1/t": '"https:" is not supported',
        "s3://me:hunter2@bucket/t": "holds no credentials",
        s3 / "a/../source": '".." part',
    }.items():
        for args in [
            ("attach", lake / "u"),
            ("export", lake / "t"),
            ("export", "--format=delta", lake / "t"),
        ]:
            error = refused(*args, url)
            assert phrase in error and "hunter2" not in error
    for flags in [], ["--format", "csv"], ["--format", "delta"]:
        assert "in the source of the attached table t" in refused(
            "export", lake / "t", s3 / "source/x", *flags
        )
    assert 'holds "mine" and is not a Delta' in refused("export", lake / "t", s3 / "other", "--format=delta")
    assert "is not a folder" in refused("export", lake / "t", s3 / "other/mine", "--format=delta")
    assert "already exists" in refused("export", lake / "t", s3 / "other/mine")
    assert "is not a Delta, Hudi or Iceberg table" in refused("import", lake / "u", s3 / "other")
    assert "does not exist" in refused("import", lake / "u", s3 / "nothing")
    assert (s3.list("source"), os.listdir(lake.work)) == (before, ["lake"])
    run_plain("export", lake / "t", s3 / "source2.parquet")
    assert pq.read_table(pa.BufferReader(s3.get("source2.parquet")))["id"].to_pylist() == [1]


def test_no_export_goes_among_a_lakes_own_objects(site):
    machine = site.machine()
    machine.create({1: "a"})
    objects = site.objects()
    for flags in [], ["--format", "delta"]:
        error = machine.run("export", machine / "t", f"{site.data}/out", *flags, status=1).stderr
        assert "where the lake keeps its files" in error
    assert site.objects() == objects
