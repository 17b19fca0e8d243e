"""A cluster with Kerberos, at each level of protection for calls and for data."""

import errno
import os
import random
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import BINARY, errno_of, run_plain, wait_until

from engines.hdfs.cluster import BLOCK_BYTES, Cluster, Realm

PROTECTIONS = {
    "authentication": {},
    "integrity": {},
    "privacy": {"dfs.encrypt.data.transfer.cipher.suites": "AES/CTR/NoPadding"},
}


@pytest.fixture(scope="module")
def realm(tmp_path_factory):
    realm = Realm(tmp_path_factory.mktemp("kerberos") / "realm")
    try:
        realm.server.start()
        yield realm
    finally:
        realm.server.stop()


@pytest.fixture(scope="module", params=PROTECTIONS)
def secure(request, realm, tmp_path_factory):
    settings = dict.fromkeys(["hadoop.rpc.protection", "dfs.data.transfer.protection"], request.param)
    settings |= PROTECTIONS[request.param]
    with Cluster(tmp_path_factory.mktemp("secure"), 1, realm, **settings) as cluster:
        cluster.start()
        yield cluster


def test_a_keytab_writes_and_a_ticket_cache_reads(secure, realm, lake, work):
    tickets = os.environ | secure.environment() | {"KRB5CCNAME": f"FILE:{work}/tickets"}
    keytab = tickets | {"KRB5_CLIENT_KTNAME": realm.keytab("alice")}
    assert (
        "kinit" in run_plain("init", lake.dir, "--data", f"{secure.url}/lake", env=tickets, status=1).stderr
    )

    source = random.Random(1)
    rows = pa.table({"blob": [source.randbytes(BLOCK_BYTES // 100) for _ in range(250)]})
    run_plain("init", lake.dir, "--data", f"{secure.url}/lake", env=keytab)
    run_plain("create", lake / "t", lake.file(rows), env=keytab)
    shutil.rmtree(lake / "_cache")

    kinit = ["bin/kinit", "-k", "-t", realm.keytab("alice"), "-c", tickets["KRB5CCNAME"], "alice"]
    realm.run(*kinit)
    mount = lake.mount(binary=BINARY, env=tickets)
    (file,) = (mount / "t/latest").iterdir()
    (work / "tickets").write_bytes(b"")
    wait_until(lambda: not is_connected(secure.ports[0], mount.process.pid), "the idle connection is closed")
    assert errno_of(file.read_bytes) == errno.EIO
    realm.run(*kinit)
    assert pq.read_table(file).equals(rows)


def is_connected(port, pid):
    lines = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    sockets = {f"socket:[{words[9]}]" for words in lines if words[2].endswith(f":{port:04X}")}
    return any(Path(os.path.realpath(fd)).name in sockets for fd in Path(f"/proc/{pid}/fd").iterdir())


def test_a_client_without_the_settings_is_told_of_them(secure, work):
    (work / "core-site.xml").write_text("<configuration/>")
    env = os.environ | {"HADOOP_CONF_DIR": str(work)}
    refusal = run_plain(
        "init", work / "lake", "--data", f"hdfs://localhost:{secure.ports[0]}/other", env=env, status=1
    )
    assert "Kerberos" in refusal.stderr and "HADOOP_CONF_DIR" in refusal.stderr
