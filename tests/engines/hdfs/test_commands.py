"""Every command that takes an s3:// URL, with an hdfs:// one."""

import json
import os
import shutil
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from foreign import assert_expected
from harness import BINARY, corpus_of, run_plain, write_csv
from shared import Site, at_once, pairs
from traces import SECRET, holders

from engines.sample import Sample


def ids(path):
    return sorted(row["id"] for row in json.loads(run_plain("show", path, "--json", "--limit", 1000).stdout))


def download(cluster, url, folder):
    for file in cluster.files(url):
        (path := folder / file.removeprefix(url + "/")).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cluster.read(file))
    return folder


def test_a_lake_has_the_rows_of_a_local_one(lake, url, work):
    run_plain("init", lake.dir, "--data", url)
    ours, local = Sample(lake.dir), Sample(work / "local")
    for command in ("compact", lake / "sample"), ("check", lake.dir):
        shutil.rmtree(lake / "_cache")
        run_plain(*command)
    for version in range(7):
        local.check(ours.rows(version), version)
    shutil.rmtree(lake / "_cache")
    mounted = lake.mount(binary=BINARY) / "sample/latest"
    assert sorted(pq.read_table(mounted)["id"].to_pylist()) == sorted(local.rows()["id"].to_pylist())


def test_machines_share_a_lake_and_vacuum_frees_its_files(cluster, url, work):
    with Site(work) as site:
        site.data = url
        one, other = site.machine(), site.machine()
        one.create({1: "a"})
        at_once(*(lambda i=i, m=m: m.write("upsert", f"id,v {i},b") for i, m in enumerate([one, other] * 2)))
        other.run("compact", other / "t")
        assert sum(file.endswith(".parquet") for file in cluster.files(url)) > 1
        one.run("vacuum", one / "t", "--retain=0")
        assert sum(file.endswith(".parquet") for file in cluster.files(url)) == 1
        other.run("check", other.dir)
        assert pairs(site.machine().mount() / "t/latest") == [(i, "b") for i in range(4)]


def test_backups_go_both_ways(lake, url, work):
    write_csv("create", lake / "t", "id 1 2")
    run_plain("init", work / "there", "--data", url)
    run_plain("backup", lake.dir, work / "there")
    run_plain("backup", work / "there", work / "back")
    assert ids(work / "back/t") == [1, 2]


def test_init_takes_the_default_file_system_and_only_an_empty_folder(cluster, lake, url, work):
    made = run_plain("init", lake.dir, "--data", url.replace(cluster.url, "hdfs://"), "--json")
    assert json.loads(made.stdout)["data"] == url
    assert "belongs to another lake" in run_plain("init", work / "b", "--data", url, status=1).stderr
    write_csv("create", lake / "t", "id 1")
    alias = url.replace(cluster.url, f"hdfs://localhost:{cluster.ports[cluster.active]}")
    assert (
        "where the lake keeps its files" in run_plain("export", lake / "t", f"{alias}/t.csv", status=1).stderr
    )
    run_plain("export", lake / "t", f"{url}-file.csv")
    assert "is a file" in run_plain("init", work / "b", "--data", f"{url}-file.csv", status=1).stderr


def test_refusals_give_the_way_out(cluster, lake, url, work):
    run_plain("init", lake.dir, "--data", url)
    write_csv("create", lake / "t", "id 1")
    bob = os.environ | {"HADOOP_USER_NAME": "bob"}
    refusal = write_csv("append", lake / "t", "id 2", env=bob, status=1).stderr
    assert "user bob" in refusal and "HADOOP_USER_NAME" in refusal
    standby = f"hdfs://localhost:{cluster.ports[1 - cluster.active]}/a"
    assert "no name node is active" in run_plain("init", work / "b", "--data", standby, status=1).stderr

    cluster.web("PUT", f"{url}-coded", "MKDIRS")
    cluster.web("PUT", f"{url}-coded", "SETECPOLICY", ecpolicy="RS-6-3-1024k")
    assert "hdfs ec -setPolicy" in run_plain("export", lake / "t", f"{url}-coded/t.csv", status=1).stderr
    assert cluster.files(f"{url}-coded") == [] and ids(lake / "t") == [1]


def test_exports_read_back_through_hadoop(cluster, lake, url, work):
    write_csv("create", lake / "t", "id,p 1,a:b 2,c/d", "--key=id", "--partition-by=p")
    run_plain("export", lake / "t", f"{url}/t.csv")
    assert cluster.read(f"{url}/t.csv").decode().split() == ["id,p", "1,a:b", "2,c/d"]
    run_plain("export", lake / "t", f"{url}/t.csv", status=1)
    run_plain("export", lake / "t", f"{url}/folder/")
    assert sorted(pq.read_table(download(cluster, f"{url}/folder", work / "folder"))["id"].to_pylist()) == [
        1,
        2,
    ]

    export = ["export", lake / "t", f"{url}/delta", "--format=delta"]
    run_plain(*export)
    write_csv("upsert", lake / "t", "id,p 3,e")
    racers = [subprocess.Popen([BINARY, *export]) for _ in range(3)]
    assert 0 in [racer.wait() for racer in racers]
    published = DeltaTable(download(cluster, f"{url}/delta", work / "delta"))
    assert published.version() == 1
    assert published.to_pyarrow_dataset().to_table().sort_by("id").to_pydict() == {
        "id": [1, 2, 3],
        "p": ["a:b", "c/d", "e"],
    }


def test_public_tables_have_their_rows(cluster, lake, url, work):
    names = {
        "delta": ["checkpoint-v2-parquet", "dv-inline-cdf", "log-cleaned-cdf", "partition-special"],
        "hudi": ["cow-v8-nonpartitioned", "mor-v6-rollback", "mor-v8-avro-logs"],
    }
    cases = [corpus_of(format) / name for format in names for name in names[format]]
    for case in cases:
        cluster.upload(case / "table", f"{url}/{case.name}")
        run_plain("attach", lake / case.name, f"{url}/{case.name}/")
        run_plain("import", lake / f"{case.name}-imported", f"{url}/{case.name}", "--history")
    mount = lake.mount(binary=BINARY)
    for case in cases:
        assert_expected(case, mount / case.name)
        assert_expected(case, mount / f"{case.name}-imported")


def test_a_mount_follows_a_delta_log_which_stays_in_its_cluster(cluster, lake, url, work):
    source = work / "source"
    write_deltalake(source, pa.table({"id": [1]}))
    cluster.shell("-put", source, url)
    run_plain("attach", lake / "t", url)
    latest = lake.mount(binary=BINARY) / "t/latest"
    assert pq.read_table(latest)["id"].to_pylist() == [1]

    (first,) = DeltaTable(source).file_uris()
    size = os.path.getsize(first)

    def commit(version, path):
        add = {"path": path, "partitionValues": {}, "size": size, "modificationTime": 0, "dataChange": True}
        cluster.write(f"{url}/_delta_log/{version:020}.json", json.dumps({"add": add}).encode())

    inside = url.removeprefix(cluster.url)
    for version, host in enumerate(["", f"localhost:{cluster.ports[0]}"], 1):
        cluster.upload(source, f"{url}-{version}")
        commit(version, f"hdfs://{host}{inside}-{version}/{os.path.basename(first)}")
        assert pq.read_table(latest)["id"].to_pylist() == [1] * (version + 1)
    commit(3, f"hdfs://localhost:{cluster.web_ports[0]}{inside}/{os.path.basename(first)}")
    assert "its own or a configured cluster" in run_plain("show", lake / "t", status=1).stderr
    assert "is not a Delta" in run_plain("attach", lake / "u", f"{url}/_delta_log", status=1).stderr


def test_purge_leaves_nothing_but_names_the_snapshots(cluster, lake, url, work):
    run_plain("init", lake.dir, "--data", f"{url}/lake")
    cluster.web("PUT", url, "ALLOWSNAPSHOT")
    cluster.web("PUT", url, "CREATESNAPSHOT", snapshotname="empty")
    write_csv("create", lake / "t", f"id,v 1,{SECRET} 2,b", "--key=id")
    cluster.web("PUT", url, "CREATESNAPSHOT", snapshotname="daily")
    (data,) = [file for file in cluster.files(url) if file.endswith(".parquet")]
    cluster.write(f"{os.path.dirname(data)}/.lakefs-mount-0123456789.killed.parquet", SECRET.encode())
    assert len(holders(download(cluster, url, work / "before"))) == 2

    purge = ["purge", lake / "t", "--where", "id = 1", "--yes"]
    left = run_plain(*purge, status=4).stderr
    assert f"hdfs dfs -deleteSnapshot {url} daily" in left and "empty" not in left
    cluster.shell("-deleteSnapshot", url, "daily")
    run_plain(*purge)
    assert holders(download(cluster, url, work / "after"), lake.dir) == [] and ids(lake / "t") == [2]
    assert not [path for path in cluster.walk(cluster.url) if ".Trash" in path]
