"""Servers, networks and machines that fail. A write is whole and says so, or is not there.

Most of the time here is spent waiting for timeouts, so all the cases run at once, each on a lake of its own.
"""

import errno
import itertools
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import duckdb
import pandas as pd
import pytest
import servers
from harness import BINARY, Table, errno_of, query, wait_until
from proxies import DROP_REPLY, DROP_REQUEST, answer
from readers_all import READERS, assert_all_fail
from shared import Site, at_once, csv, need_servers, pairs

SHORT = "2s"
COMMIT, PUT = r"(?m)^COMMIT$", r"^PUT .*\.parquet"
OLD, NEW = {1: "old", 2: "old"}, {2: "new", 3: "new"}
WAY_OUT = r"; (check the server.*, and )?try again"
CASES = {}


def case(*variants):
    def register(function):
        for variant in variants or [()]:
            arguments = variant if isinstance(variant, tuple) else (variant,)
            CASES["-".join([function.__name__, *arguments])] = lambda site, a=arguments: function(site, *a)
        return function

    return register


def on_a_new_site(name):
    with tempfile.TemporaryDirectory(prefix="lakefs-mount-test-") as work, Site(Path(work).resolve()) as site:
        CASES[name](site)


@pytest.fixture(scope="module")
def running(request):
    need_servers()
    names = [item.callspec.params["name"] for item in request.session.items if item.module is request.module]
    with ThreadPoolExecutor(12) as pool:
        yield {name: pool.submit(on_a_new_site, name) for name in names}


def start(site, timeout=SHORT):
    """Returns a machine that nothing happens to, and one behind proxies."""
    near = site.machine()
    near.create(OLD)
    return near, site.distant(timeout)


def finish(process):
    _, error = process.communicate(timeout=120)
    return process.returncode, error


def assert_has(machine, *writes):
    """The table has had just these writes since it was made, and all of its objects are sound."""
    rows = OLD.copy()
    for write in writes:
        rows |= write
    assert machine.rows() == sorted(rows.items())
    result = machine.json("check", machine.dir)
    assert (result["faults"], result["versions"]) == ([], 1 + len(writes))


def assert_safe_to_repeat(near, far, has_committed):
    assert_has(near, *[NEW] * has_committed)
    done = far.write("upsert", csv(NEW), "--txn-id", "once")
    assert done.stdout == "t v1: 1 inserted, 1 updated, 0 deleted" + " (repeated)" * has_committed + "\n"
    assert ("nothing was changed" in done.stderr) == has_committed
    assert_has(near, NEW)


@case()
def postgres_crashes_in_the_middle_of_a_commit(outer):
    outer.work.chmod(0o755)
    postgres = servers.Postgres(outer.work / "postgres", outer.env["PGPASSWORD"])
    outer.callback(postgres.stop)
    postgres.start()
    site = outer.enter_context(Site(outer.work, outer.env | postgres.environment()))
    near, far = start(site)
    table = Table(far.mount())
    assert pairs(table.mount / "t/latest") == sorted(OLD.items())
    near.write("upsert", csv({1: "first"}))

    far.postgres.once(COMMIT, postgres.stop)
    assert "--txn-id" in far.write("upsert", csv(NEW), "--txn-id", "once", status=4).stderr
    assert re.search(f"refused{WAY_OUT}", far.run("tables", near.dir, status=1).stderr)
    assert errno_of(os.listdir, table.mount / "t/latest") == errno.EIO

    postgres.start()
    (table / "upsert/a.csv").write_text(csv({4: "mount"}))
    far.write("upsert", csv(NEW), "--txn-id", "once")
    assert_has(near, {1: "first"}, {4: "mount"}, NEW)
    assert pairs(table.mount / "t/latest") == near.rows()
    near.env["LAKEFS_MOUNT_TIMEOUT"] = "3s"  # which vacuum waits for after a restart
    near.run("vacuum", near.dir, "--retain", "0s")  # the crash has emptied the table of leases
    assert near.rows("t/v0") == sorted(OLD.items())


@case()
def s3_crashes_in_the_middle_of_a_write(outer):
    seaweed = servers.Seaweed(outer.work / "seaweed", outer.env["AWS_SECRET_ACCESS_KEY"])
    outer.callback(seaweed.stop)
    seaweed.start()
    site = outer.enter_context(Site(outer.work, outer.env | seaweed.environment()))
    near, far = start(site)
    mount = far.mount()
    far.s3.once(PUT, seaweed.stop)
    assert re.search(WAY_OUT, far.write("upsert", csv(NEW), "--txn-id", "once", status=1).stderr)
    (file,) = (mount / "t/latest").iterdir()
    assert errno_of(file.read_bytes) == errno.EIO
    seaweed.launch()
    wait_until(lambda: errno_of(file.read_bytes) == 0, "the mount reads again")
    assert pairs(mount / "t/latest") == sorted(OLD.items())
    assert_has(near)


def cutting(proxy, fault, matching="."):
    """Yields once for each round trip that matches, which the proxy then cuts.

    One goes by its text, which in the setup is empty, and by how often that has come: their number varies.
    """
    done = set()
    for nth in itertools.count():
        seen, first = Counter(), threading.Lock()

        def rule(request, seen=seen, first=first):
            seen[request] += 1
            key = request, seen[request]
            if re.search(matching, request) and key not in done and first.acquire(blocking=False):
                done.add(key)
                return fault

        proxy.rule = rule
        yield nth
        if len(done) == nth:
            return


@case()
def a_check_that_is_cut_at_any_round_trip_is_right_or_fails(site):
    near, far = start(site, timeout=None)
    near.run("alter", near / "t", "--add", "more int64")  # so that there are versions to miscount
    right, outcomes = near.run("check", near.dir).stdout, set()
    for _ in cutting(far.postgres, DROP_REPLY):
        command = [BINARY, "check", far.dir, "--repair"]
        done = subprocess.run(command, env=far.env, capture_output=True, text=True, timeout=120)
        outcomes.add((done.returncode, done.stdout, bool(re.search(WAY_OUT, done.stderr))))
    assert outcomes == {(0, right, False), (1, "", True)}


@case(DROP_REQUEST, DROP_REPLY)
def an_upsert_that_is_cut_at_any_round_trip_is_whole_or_absent(site, fault):
    near, far = start(site, timeout=None)
    near.run("alter", near / "t", "--set", "auto-compact=false")
    written, errors = [], ""
    for nth in cutting(far.postgres, fault, "" if fault == DROP_REPLY else "."):
        status, error = finish(far.start_upsert({2: nth, 100 + nth: nth}, "-m", str(nth)))
        assert status == 0 or status == 1 and re.search(WAY_OUT, error), error
        written, errors = written + [nth] * (status == 0), errors + error
    # A commit is one round trip, so one that has reached the server has got through.
    assert ("the commit did not get through" in errors) == (fault == DROP_REQUEST)
    assert errors and len(written) > 1
    history = near.history()[::-1][2:]
    assert [(c["message"], c["inserted"], c["updated"]) for c in history] == [(str(n), 1, 1) for n in written]
    assert_has(near, {}, *({2: str(n), 100 + n: str(n)} for n in written))
    assert len(site.objects(".parquet")) == 1 + len(written)


@case()
def a_glob_that_is_cut_at_any_round_trip_is_right_or_fails(site):
    near, far = start(site, timeout=None)
    near.write("append", csv({3: "new"}))
    mount, outcomes = far.mount(), set()
    count = f"SELECT count(*) FROM '{mount / 't/changes'}/*/*.parquet'"
    for nth in cutting(far.postgres, DROP_REPLY, "FROM entries"):
        near.run("tag", near / "t", f"tag{nth}")  # so that the mount has to ask again
        try:
            outcomes.add(query(count)[0][0].as_py())
        except duckdb.Error:
            outcomes.add("error")
    assert outcomes == {3, "error"}


def assert_unreadable(mount):
    def with_pandas():
        with pytest.raises(OSError) as failure:
            pd.read_parquet(mount / "t/latest")
        assert not isinstance(failure.value, FileNotFoundError)

    def with_duckdb():
        with pytest.raises(duckdb.Error):
            query(f"FROM '{mount / 't/latest'}/*.parquet'")

    def plainly():
        assert errno_of(lambda: [file.read_bytes() for file in (mount / "t/latest").iterdir()]) == errno.EIO

    at_once(with_pandas, with_duckdb, plainly)


OUTAGES = {
    "postgres-down": lambda far: far.postgres.go_down(),
    "postgres-silent": lambda far: far.postgres.go_silent(),
    "s3-down": lambda far: far.s3.go_down(),
    "s3-503": lambda far: far.s3.refuse(lambda _: True),
}


@case(*OUTAGES)
def a_mount_fails_in_an_outage_and_then_goes_on(site, outage):
    near, far = start(site)
    table = Table(far.mount())
    assert pairs(table.mount / "t/latest") == sorted(OLD.items())  # so a part of the next version is at hand
    (table / "staging/a.csv").write_text(csv(NEW))
    OUTAGES[outage](far)
    near.write("append", csv({4: "meanwhile"}))

    def write():
        assert errno_of(os.rename, table / "staging/a.csv", table / "upsert/a.csv") == errno.EIO

    def check(*flags):
        done = far.run("check", far.dir, *flags, status=1)
        assert re.search(WAY_OUT, done.stderr) and done.stdout == "" and "damage" not in done.stderr

    at_once(partial(assert_unreadable, table.mount), write, check, partial(check, "--repair"))
    far.postgres.mend(), far.s3.mend()
    assert pairs(table.mount / "t/latest") == sorted((OLD | {4: "meanwhile"}).items())
    os.rename(table / "staging/a.csv", table / "upsert/a.csv")
    assert pairs(table.mount / "t/latest") == near.rows()
    assert_has(near, {4: "meanwhile"}, NEW)


@case("s3-down", "s3-403", "postgres-down")
def no_reader_skips_a_file_that_cannot_be_merged_in_an_outage(site, outage):
    """Each lookup waits out the timeout if S3 is down, so all six readers try an S3 that refuses at once."""
    near, far = start(site, timeout="1s")
    near.write("upsert", csv(NEW))
    folder = far.mount() / "t/v1"
    _, whole = sorted(folder.iterdir())
    assert pairs(whole) == sorted(NEW.items())  # so this file is at hand, and the merged one is not
    if outage == "s3-403":
        far.s3.rule = lambda _: answer("403 Forbidden")
    else:
        OUTAGES[outage](far)
    readers = ["polars"] if outage == "s3-down" else READERS
    at_once(*(partial(assert_all_fail, folder, readers=[reader]) for reader in readers))
    far.postgres.mend(), far.s3.mend()


@case("s3", "postgres", "unknown")
def a_file_whose_commit_fails_is_kept(site, failure):
    near, far = start(site)
    table = Table(far.mount())
    if failure == "s3":
        far.s3.once(PUT, far.s3.go_down)
    elif failure == "postgres":
        far.postgres.once(COMMIT, lambda: DROP_REQUEST)
    else:
        far.postgres.once(COMMIT, lambda: far.postgres.go_down() or DROP_REQUEST)
    assert errno_of((table / "upsert/a.csv").write_text, csv(NEW)) == errno.EIO
    far.postgres.mend(), far.s3.mend()
    assert re.search("may or may not" if failure == "unknown" else WAY_OUT, table.reason("a.csv"))
    assert_has(near)
    os.rename(table / "rejected/a.csv", table / "upsert/a.csv")
    assert_has(near, NEW)


@case(DROP_REQUEST, DROP_REPLY)
def a_lost_commit_is_looked_up(site, fault):
    near, far = start(site, timeout=None)
    met, objects = far.postgres.once(COMMIT, lambda: fault), site.objects()
    status, error = finish(far.start_upsert(NEW, "--txn-id", "once"))
    assert met.is_set()
    if fault == DROP_REPLY:
        assert (status, error) == (0, "")
    else:
        assert status == 1 and "the commit did not get through; try again" in error
        assert site.objects() == objects
    assert_safe_to_repeat(near, far, fault == DROP_REPLY)


@case()
def a_server_that_panics_in_a_commit_is_asked_about_it(site):
    near, far = start(site, timeout=None)
    fields = b"SPANIC\0VPANIC\0C58030\0Mcould not fdatasync file\0\0"
    far.postgres.last_words = b"E" + (4 + len(fields)).to_bytes(4) + fields
    met = far.postgres.once(COMMIT, lambda: DROP_REPLY)
    assert finish(far.start_upsert(NEW)) == (0, "") and met.is_set()
    assert_has(near, NEW)


@case()
def a_mount_follows_a_database_that_is_put_back(site):
    near, _ = start(site)
    table, names = near.mount() / "t", [f"{site.name}.entries", f"{site.name}.updates"]
    site.sql(*(f"CREATE TABLE {name}_old AS TABLE {name}" for name in names))
    for word in ("lost", "kept"):
        site.sql(";".join(f"DELETE FROM {name}; INSERT INTO {name} TABLE {name}_old" for name in names))
        if word == "kept":  # the first time, nothing has been lost
            assert "has been put back" in near.write("append", csv({3: word}), status=1).stderr
            near.run("take-over", near.dir)
        near.write("append", csv({3: word}))
        near.run("alter", near / "t", "--add", f"{word} string")
        assert pairs(table / "changes/1") == [(3, word)]
        assert list(pd.read_parquet(table / "latest")) == ["id", "v", word]


@case()
def a_signal_in_a_slow_request_takes_no_folder_from_a_pattern(site):
    near, far = start(site, timeout=None)
    near.write("append", csv({3: "new"}))
    changes = far.mount() / "t/changes"
    os.listdir(changes)
    met = far.postgres.once("FROM entries WHERE key >=", lambda: time.sleep(2))
    script = "trap : USR1; (sleep 0.5; kill -USR1 $$) & printf '%s\\n' */*.parquet"
    names = subprocess.run(["bash", "-c", script], cwd=changes, capture_output=True, text=True).stdout.split()
    assert [name.split("/")[0] for name in names] == ["0", "1"]
    assert met.wait(60)


@case()
def a_reader_that_waits_for_a_server_can_be_killed(site):
    _, far = start(site, timeout="10m")
    changes, waits, dead = far.mount() / "t/changes", threading.Event(), threading.Event()

    def hold_listings(request):
        if "FROM entries WHERE key >=" in request:
            waits.set()
            dead.wait()

    far.postgres.rule = hold_listings
    try:
        reader = subprocess.Popen(["ls", "-R", changes], stdout=subprocess.DEVNULL)
        assert waits.wait(60)
        reader.terminate()
        assert reader.wait(60) == -signal.SIGTERM
    finally:
        dead.set()


@case(DROP_REQUEST, DROP_REPLY)
def a_lost_commit_that_cannot_be_looked_up_is_unknown(site, fault):
    near, far = start(site)
    sent = set()

    def lose():
        sent.update(site.objects())
        far.postgres.rule, far.postgres.is_down = lambda _: DROP_REQUEST, True
        return fault

    far.postgres.once(COMMIT, lose)
    error = far.write("upsert", csv(NEW), "--txn-id", "once", status=4).stderr
    assert "v1 of t may or may not be this write" in error and "--txn-id" in error
    assert site.objects() == sent and len(site.objects(".parquet")) == 2
    far.postgres.mend()
    assert_safe_to_repeat(near, far, fault == DROP_REPLY)


@case()
def a_commit_that_is_held_up_for_too_long_does_not_land_later(site):
    near, far = start(site)
    far.postgres.once(COMMIT, far.postgres.go_silent)
    far.write("upsert", csv(NEW), "--txn-id", "once", status=4)
    near.write("upsert", csv({2: "next"}))
    far.postgres.mend()
    wait_until(lambda: not far.postgres.clients, "all that was held up has been delivered")
    assert_has(near, {2: "next"})


@case()
def passing_faults_and_slow_servers_are_waited_out(site):
    near, far = start(site, timeout=None)
    faults, attempts = [answer("503 Slow Down"), DROP_REQUEST, DROP_REPLY, answer("500 Oops")], {}
    far.s3.rule = lambda request: next(attempts.setdefault(request, iter(faults)), None)
    met = far.postgres.once(COMMIT, lambda: time.sleep(2.5))  # so long that the client asks what goes on
    assert finish(far.start_upsert(NEW)) == (0, "")
    assert met.is_set() and {request.split()[0] for request in attempts} >= {"HEAD", "GET", "PUT"}
    assert_has(near, NEW)


@case("503", "down", "silent")
def s3_fails_in_the_middle_of_a_write(site, how):
    near, far = start(site)
    if how == "503":
        far.s3.refuse(partial(re.search, PUT))
    else:
        far.s3.once(PUT, far.s3.go_down if how == "down" else far.s3.go_silent)
    error = far.write("upsert", csv(NEW), "--txn-id", "once", status=1).stderr
    assert re.search(WAY_OUT, error) and f"127.0.0.1:{far.s3.port}" in error
    assert how != "503" or "answers 503" in error
    far.s3.mend()
    assert_safe_to_repeat(near, far, False)


@case("killed", "suspended", "cut-off")
def a_machine_that_falls_silent_loses_its_turn_and_cannot_commit(site, how):
    near, far = start(site, timeout=None if how == "killed" else SHORT)
    has_begun, has_put, struck = (threading.Event() for _ in range(3))

    def strike(request):  # at the start of its commit, when it has the lock and its files are on S3
        if not has_put.is_set() or not request.startswith("BEGIN\n") or struck.is_set():
            return None
        has_begun.wait()
        if how == "cut-off":  # it is suspended too, or it would give up by itself before the vacuum
            far.postgres.go_silent()
        writer.send_signal(signal.SIGKILL if how == "killed" else signal.SIGSTOP)
        if how != "killed":
            os.waitpid(writer.pid, os.WUNTRACED)
        struck.set()
        return DROP_REQUEST  # so that it would begin again

    far.postgres.rule = strike
    far.s3.once(PUT, has_put.set)
    with far.start_upsert(NEW) as writer:
        try:
            has_begun.set()
            wait_until(struck.is_set, "the writer is about to commit")
            assert len(site.objects(".parquet")) == 2
            # This takes the lock but makes no version, so the other's commit would still fit.
            assert near.write("delete", "id 99", "--keys").stdout.startswith("t v0:")

            def is_freed():
                near.run("vacuum", near.dir, "--grace", "0s")
                return len(site.objects(".parquet")) == 1

            wait_until(is_freed, "its lease has ended too")
        finally:
            far.postgres.flowing.set()
            writer.send_signal(signal.SIGCONT)
        status, error = finish(writer)
    if how != "killed":
        assert status == 1 and "has ended this process's lock or lease" in error
    assert_safe_to_repeat(near, far, False)


@pytest.mark.parametrize("name", CASES)
def test(running, name):
    running[name].result()
