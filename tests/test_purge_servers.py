"""What servers keep of purged rows: a bucket's old versions, and what PostgreSQL holds back."""

import re
import subprocess

import pytest
import servers
from harness import BINARY, wait_until
from proxies import answer
from shared import Site, csv, need_servers
from traces import SECRET, holders


def purge(machine, *flags, status=0):
    return machine.run("purge", machine / "t", "--where", f"v = '{SECRET}'", "--yes", *flags, status=status)


@pytest.fixture
def own_site(work):
    """Has a PostgreSQL of its own, since a slot would hold back the purges of other tests."""
    need_servers()
    with Site(work) as outer:
        postgres = servers.Postgres(work / "postgres", outer.env["PGPASSWORD"])
        outer.callback(postgres.stop)
        postgres.start()
        yield outer.enter_context(Site(work, outer.env | postgres.environment()))


def test_a_replication_slot_and_queued_commands(own_site):
    site = own_site
    a = site.machine()
    site.sql("SELECT pg_create_physical_replication_slot('standby', true)")
    a.create({1: "kept", 2: SECRET})
    a.run("update", a / "t", "--set", "id = 3", "--where", f"v = '{SECRET}'")
    assert 'slot "standby"' in purge(a, "--dry-run").stderr
    assert 'slot "standby"' in purge(a, status=4).stderr
    assert 'slot "standby"' in a.run("vacuum", a.dir, status=4).stderr
    site.sql("SELECT pg_replication_slot_advance('standby', pg_current_wal_lsn())")
    assert "slot" not in purge(a).stderr
    b = site.machine()
    (b / "mount.log").write_text(f"refused {SECRET}\n")
    assert b.rows("t/v0") == [(1, "kept")]
    assert (b / "mount.log").read_text() == ""
    site.sql("SELECT pg_drop_replication_slot('standby')")

    # The purge has the lock while it waits for its keys, and the others queue behind it.
    def start(*args):
        pipe = subprocess.PIPE
        process = subprocess.Popen([BINARY, *args], env=a.env, stdin=pipe, stderr=pipe, text=True)
        site.callback(process.kill)
        return process

    def has_locks(count, condition):
        return (
            int(site.sql(f"SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND {condition}")[0])
            >= count
        )

    processes = [start("purge", a / "t", "--yes", "--keys", "-", "--format", "csv")]
    wait_until(lambda: has_locks(6, "granted"), "the purge has its three turns")
    processes += [start("vacuum", a.dir), start("check", a.dir)]
    wait_until(lambda: has_locks(2, "NOT granted"), "both wait")
    for process, text in zip(processes, ["id\n1\n", "", ""], strict=True):
        _, errors = process.communicate(text, timeout=120)
        assert process.returncode == 0 and "interrupted" not in errors, errors
    assert a.rows("t/v0") == []


def test_a_bucket_that_keeps_versions(site):
    bucket = f"s3://{site.name.replace('_', '-')}"
    site.request("PUT", bucket)
    site.data = f"{bucket}/lake"
    a = site.distant()

    def holding():
        """Returns the tables of which some version of some object has the value."""
        listing = site.request("GET", f"{bucket}?versions=").decode()
        assert "<IsTruncated>false<" in listing
        versions = [
            [re.search(f"<{tag}>(.*?)</", version)[1] for tag in ("Key", "VersionId")]
            for version in re.findall("<Version>.*?</Version>", listing, re.DOTALL)
        ]
        return {
            key.split("/")[1]
            for key, id in versions
            if key.endswith(".parquet")
            and SECRET.encode() in site.request("GET", f"{bucket}/{key}?versionId={id}")
        }

    def refuse(pattern):
        a.s3.rule = lambda request: answer("403 Forbidden") if re.search(pattern, request) else None

    hidden = r"[?&]version(s|ing)\b"
    a.create({1: "kept", 2: SECRET})
    refuse(hidden)
    purge(a)  # it needs no more rights where there are no versions

    enabled = b"<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"
    site.request("PUT", f"{bucket}?versioning=", enabled)
    a.run("drop", a / "t")
    for name in ("t", "other"):
        a.write("create", csv({1: "kept", 2: SECRET}), "--key", "id", table=name)
        a.run("drop", a / name)
    other = next(t["id"] for t in a.json("tables", a.dir, "--dropped") if t["name"] == "other")
    a.run("vacuum", a.dir, "--retain", "0s")
    a.create({1: "kept", 2: SECRET})
    assert len(holding()) == 3

    for pattern in (hidden, "^DELETE .*versionId="):
        refuse(pattern)
        assert f"{site.data}, whose bucket" in purge(a, status=4).stderr
        assert len(holding()) == 3
    a.s3.mend()
    assert "old versions of the table's files" in purge(a, "--dry-run").stderr
    purge(a)
    assert holding() == {other}
    assert a.rows("t/v0") == [(1, "kept")]
    a.run("check", a.dir)


def test_branches_and_clones_on_servers(site):
    a, copy = site.machine(), site.folder()
    nightly = f"{a.dir}@nightly"
    a.create({1: "kept", 2: SECRET})
    a.run("branch", a.dir, "nightly")
    a.run("clone", a / "t", f"{nightly}/u")
    a.run("update", f"{nightly}/t", "--set", "id = 3", "--where", "id = 2")
    a.run("backup", nightly, copy.dir)
    assert holders(copy.dir)

    assert "the table u of the branch nightly loses 1 stored row" in purge(a).stderr
    a.run("backup", a.dir, copy.dir)
    assert holders(copy.dir) == []
    stored = site.objects(".parquet") | site.objects(".index") | site.objects(".bitmaps")
    assert a.json("check", a.dir)["files"] == len(stored)
    a.run("merge", nightly)
    assert a.rows("t") == a.rows("u") == [(1, "kept")]
