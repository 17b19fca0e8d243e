"""Transactions of concurrent processes, in a folder and on servers."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from harness import BINARY, run, stored
from shared import Machine, at_once
from traces import SECRET, holders


@pytest.fixture
def local(work):
    return Machine(work / "local", dict(os.environ))


@pytest.fixture(params=["local", "servers"])
def machine(request):
    if request.param == "local":
        return request.getfixturevalue("local")
    return request.getfixturevalue("site").machine()


def sql(machine, script, *flags, **options):
    return machine.run("sql", machine.dir, *flags, input=script, **options).stdout


def value(machine, query):
    return sql(machine, query, "--format", "csv").splitlines()[1]


class Client:
    """A process that runs statements as they arrive."""

    def __init__(self, process):
        self.process = process

    def ask(self, statements):
        """Returns the value of the last statement, which is the only query."""
        print(statements, file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return next(iter(json.loads(line).values()))

    def end(self, statements):
        _, error = self.process.communicate(statements, 60)
        return self.process.returncode, error


@contextmanager
def client(machine):
    command, pipe = [BINARY, "sql", machine.dir, "--format", "jsonl"], subprocess.PIPE
    with subprocess.Popen(
        command, env=machine.env, stdin=pipe, stdout=pipe, stderr=pipe, text=True
    ) as process:
        try:
            yield Client(process)
        finally:
            process.kill()


def test_concurrent_transfers_all_commit_and_keep_the_total(machine):
    sql(
        machine,
        "CREATE TABLE a KEY (id) AS SELECT 1 AS id, 1000 AS n; CREATE TABLE b AS SELECT 0 AS n;"
        "CREATE TABLE log (id INT PRIMARY KEY)",
    )
    rounds = 4

    def transfers(amount):
        script = f"BEGIN; UPDATE a SET n = n - {amount}; UPDATE b SET n = n + {amount}; COMMIT;"
        return lambda: sql(machine, script * rounds)

    def inserts(first):  # the query forbids a rerun, so these commit only if they do not conflict
        script = "BEGIN; INSERT INTO log VALUES ({}); SELECT 1; COMMIT;"
        return lambda: sql(machine, "".join(script.format(first + i) for i in range(rounds)))

    def audits():
        script = "BEGIN; SET VARIABLE a = (SELECT n FROM a); SELECT n + getvariable('a') AS n FROM b; COMMIT;"
        assert sql(machine, script * 20, "--format", "csv").split() == ["n", "1000"] * 20

    at_once(transfers(1), transfers(10), transfers(100), inserts(0), inserts(100), audits)
    assert value(machine, "SELECT a.n, b.n, (SELECT count(*) FROM log) FROM a, b") == "556,444,8"
    a, b = ([commit["time"] for commit in machine.history(table) if commit["version"]] for table in "ab")
    assert a == b and len(a) == 3 * rounds
    machine.run("check", machine.dir)


def test_write_skew_fails_and_vacuum_spares_both_snapshots(machine):
    sql(machine, "CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 1 AS n")
    total = "SELECT a.n + b.n FROM a, b;"
    with client(machine) as one, client(machine) as two:
        assert one.ask(f"BEGIN; UPDATE a SET n = 0; {total}") == 1
        assert two.ask("BEGIN; SELECT 0;") == 0
        assert one.end("COMMIT;") == (0, "")
        machine.run("vacuum", machine.dir, "--retain", "0s", "--grace", "0s")
        assert two.ask(f"UPDATE b SET n = 0; {total}") == 1
        status, error = two.end("COMMIT;")
    assert status == 5 and "a has changed, in v1 (transaction)" in error
    assert value(machine, total) == "1"
    machine.run("check", machine.dir)


def test_a_purge_on_servers_reaches_open_transactions(site):
    machine = site.machine()
    machine.create({1: SECRET, 2: "kept"})
    purge = ["purge", machine / "t", "--where", "id = 1", "--yes"]
    with client(machine) as early, client(machine) as late, client(machine) as writer:
        assert early.ask("BEGIN; SELECT count(*) FROM t;") == 2
        assert late.ask("BEGIN; SELECT 0;") == 0
        assert writer.ask("BEGIN; UPDATE t SET id = id + 10; SELECT min(id) FROM t;") == 11
        assert "an open SQL transaction" in machine.run(*purge, status=4).stderr
        for reader in early, late:
            assert reader.ask("SELECT string_agg(v) FROM t;") == "kept"
            assert reader.ask("SELECT string_agg(v) FROM t WHERE id IN (1, 2);") == "kept"
        status, error = writer.end("COMMIT;")
        assert status == 5 and "a purge has erased rows of t" in error
        machine.run(*purge)
        assert early.end("COMMIT;") == (0, "")
    assert machine.rows() == [(2, "kept")]
    (bucket := site.work / "bucket").mkdir()
    for number, url in enumerate(site.objects()):
        (bucket / str(number)).write_bytes(site.request("GET", url))
    assert any(bucket.iterdir()) and holders(bucket, machine.dir) == []
    machine.run("check", machine.dir)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_leaves_at_most_orphans(local, ending):
    sql(local, "CREATE TABLE t KEY (id) AS SELECT range AS id, 0 AS n FROM range(9)")
    files, metadata = stored(local), (local / "_meta/meta.db").read_bytes()
    with client(local) as open_one:
        assert open_one.ask("BEGIN; UPDATE t SET n = 1; CREATE TABLE u AS FROM t; SELECT sum(n) FROM u;") == 9
        open_one.process.send_signal(ending)
        assert open_one.process.wait(60) == (1 if ending == signal.SIGINT else -ending)
    assert (local / "_meta/meta.db").read_bytes() == metadata
    if ending == signal.SIGKILL:
        local.run("vacuum", local.dir, "--retain", "0s")
    assert stored(local) == files


def test_reading_and_dry_runs_need_no_right_to_write(root, local):
    sql(local, "CREATE TABLE t KEY (id) AS SELECT 1 AS id", umask=0o022)
    reader = {"binary": shutil.copy(BINARY, local.work), "user": 60001, "group": 60001}

    def as_reader(script, *flags, status=0):
        return run("sql", local.dir, script, *flags, status=status, **reader)

    assert as_reader("BEGIN; FROM t; COMMIT").stdout.split() == ["id", "1"]
    write = "BEGIN; INSERT INTO t VALUES (2); UPDATE t SET id = id * 10; COMMIT"
    assert "t v1: 2 inserted, 0 updated, 1 deleted" in as_reader(write, "--dry-run").stdout
    assert "permission denied" in as_reader(write, status=1).stderr


def test_the_requests_of_a_transaction_do_not_grow_with_the_tables(site):
    far, requests = site.distant(), []

    def count(key):
        requests.clear()
        sql(far, f"BEGIN; INSERT INTO t VALUES ({key}); COMMIT")
        return sum("entries" in request or "leases" in request for request in requests)

    sql(far, "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (0)")
    far.postgres.rule = requests.append
    alone = count(1)
    sql(far, "BEGIN;" + "".join(f"CREATE TABLE u{i} (n INT);" for i in range(60)) + "COMMIT")
    assert count(2) < alone + 20


def test_an_attached_table_stays_as_it_was_first_read(local):
    source = local.work / "delta"
    write_deltalake(source, pa.table({"n": [1]}))
    local.run("attach", local / "d", source)
    with client(local) as one:
        assert one.ask("BEGIN; SELECT sum(n) FROM d;") == 1
        write_deltalake(source, pa.table({"n": [2]}), mode="append")
        assert one.ask("CREATE TABLE copy AS FROM d; SELECT sum(n) FROM copy;") == 1
        status, error = one.end("COMMIT;")
    assert status == 5 and "d has changed, from v0 to v1" in error
    sql(local, "BEGIN; ALTER TABLE d RENAME TO e; CREATE TABLE d AS FROM e; COMMIT")
    assert value(local, "SELECT sum(n) FROM (FROM d UNION ALL FROM e)") == "6"
