"""A lake on servers does all that a local one does, for several machines at once."""

import json
import os
import random
import re
import shlex
import shutil
from collections import Counter
from contextlib import suppress
from functools import partial

import pyarrow.parquet as pq
from deltalake import write_deltalake
from foreign import assert_changes_lead, bag
from harness import RACE_BINARY, rows_of, wait_until, while_running
from samples import people
from shared import at_once, csv, pairs
from traces import SECRET, holders

# Each line is a command, and after a bar its exit status if that is not 0. @ is the lake, and % the inputs.
SCRIPT = """
create @/t %/first.parquet --key id --partition-by dt -m first
create @/t %/first.parquet | 1
append @/t %/more.parquet --txn-id once
append @/t %/more.parquet --txn-id once
append @/t %/more.parquet | 1
tag @/t early
upsert @/t %/moved.parquet --dry-run
upsert @/t %/moved.parquet --if-version 0 | 3
upsert @/t %/moved.parquet
delete @/t --where id=7
update @/t --set "name = 'x'" --where id<3
alter @/t --rename name=label --add 'score int32'
sql @ "UPDATE t SET score = 5 WHERE id > 5"
sql @ "SELECT dt, count(*) FROM t GROUP BY 1 ORDER BY 1"
restore @/t v4
compact @/t --sort-by id
overwrite @/t %/moved.parquet --partitions
purge @/t --where id=4 --yes
attach @/attached %/delta
import @/imported %/delta
create @/gone %/first.parquet
drop @/gone
undrop @/gone
show @/gone
drop @/gone
tables @
info @/t --json
history @/t --json
show @/t/changes/1..4
export @/t/v2 @.csv
"""
MAINTENANCE = """
vacuum @ --retain 0s
show @/t/v2 | 1
show @/t/tags/early
undrop @/gone | 1
check @
"""


def play(script, machines, inputs):
    """Gives the commands to the machines in turn, and returns what they print, less what is random."""
    printed = []
    for number, line in enumerate(script.strip().splitlines()):
        machine, (command, _, status) = machines[number % len(machines)], line.partition(" | ")
        words = [w.replace("@", str(machine.dir)).replace("%", str(inputs)) for w in shlex.split(command)]
        text = machine.run(*words, status=int(status or 0)).stdout.replace(str(machine.dir), "@")
        printed.append((command, without_chance(text)))
    return printed


def without_chance(text):
    times, ids = r"\d{4}-\d\d-\d\d[T ][\d:.]+Z?", r"\b[0-9a-f]{32}\b"
    return re.sub(" +", " ", re.sub(f"{times}|{ids}", "", text))


def everything_in(mount):
    """Returns the rows of every folder that is listed, and the text of every other file."""
    found = {}
    for table in os.listdir(mount.point):
        for folder, children, files in os.walk(mount / table):
            children[:] = set(children) - {"write"}
            path = os.path.relpath(folder, mount.point)
            if any(re.match(r"part-\d", name) for name in files):
                rows = pq.read_table(folder)
                found[path] = rows.schema, bag(rows, sorted({*rows.column_names} - {"_commit_timestamp"}))
            else:
                found |= {(path, name): without_chance((mount / path / name).read_text()) for name in files}
    return found


def test_every_command_does_as_on_a_local_lake(site):
    inputs = site.work
    for name, rows in dict(first=people(range(9)), more=people([20, 21]), moved=people([1, 30], "x")).items():
        pq.write_table(rows, inputs / f"{name}.parquet")
    for ids in ([1, 2], [3]):
        write_deltalake(inputs / "delta", people(ids), mode="append")

    def story(*machines):
        told = play(SCRIPT, machines, inputs)
        told += [file.read_text() for m in machines for file in m.work.glob("lake.csv")]
        mount = machines[0].mount()
        for folder in ("upsert", "delete", "overwrite", "append"):
            source = "more" if folder == "append" else "moved"
            target = "t" if folder in ("upsert", "delete") else "imported"
            write, name = mount / target / "write", f"{source}.parquet"
            os.rename(shutil.copy(inputs / name, write / "staging"), write / folder / name)
        seen = everything_in(mount)
        mount.close()
        return told + play(MAINTENANCE, machines, inputs), seen, everything_in(machines[-1].mount())

    local, shared = at_once(lambda: story(site.folder()), lambda: story(site.machine(), site.machine()))
    for ours, theirs in zip(shared, local, strict=True):
        assert ours == theirs
    _, before, after = shared
    assert {"t/v2", "t/changes/4", "t/tags/early", "attached/v0", "imported/v2"} <= before.keys()
    assert "t/v2" not in after and after["t/latest"] == before["t/latest"]


def test_backup_moves_a_lake_to_servers_and_back(site):
    first, a, b = site.folder(), site.machine(), site.machine()
    last = site.folder(PGPASSWORD=None, AWS_SECRET_ACCESS_KEY="wrong")  # so no server would answer it
    first.create({1: "a", 2: "a"})
    first.run("tag", first / "t", "early")
    first.write("upsert", csv({2: "b"}), "--txn-id", "once", "-m", "second")
    first.write("create", "id 1", table="gone")
    first.run("drop", first / "gone")

    first.run("backup", first.dir, a.dir)
    assert b.history() == first.history()
    assert everything_in(b.mount()) == everything_in(first.mount())
    b.write("upsert", csv({3: "c"}))
    assert "has v2" in first.run("backup", first.dir, a.dir, status=1).stderr
    assert "the same lake" in a.run("backup", a.dir, b.dir, status=1).stderr

    a.run("backup", a.dir, last.dir)
    assert last.history() == b.history()
    assert everything_in(last.mount()) == everything_in(b.mounts[0])
    assert last.rows("t/tags/early") == [(1, "a"), (2, "a")]
    assert last.json("check", last.dir)["faults"] == []
    assert last.write("upsert", csv({2: "again"}), "--txn-id", "once").stdout.startswith("t v1:")
    last.run("undrop", last / "gone")
    last.write("upsert", csv({3: "d"}))
    assert (last.rows()[-1], b.rows()[-1]) == ((3, "d"), (3, "c"))


def test_a_purge_reaches_the_servers_and_the_caches_of_other_machines(site):
    a, mounted, away = site.machine(), site.machine(), site.machine()
    a.create({1: "kept", 2: SECRET, 3: "old"})
    a.write("upsert", csv({3: "new"}))
    a.run("update", a / "t", "--set", "id = id + 10", "--where", f"v = '{SECRET}'")
    mount = mounted.mount()
    for version in ("v0", "v1", "v2"):
        assert SECRET in dict(pairs(mount / "t" / version)).values()
        assert SECRET in dict(away.rows(f"t/{version}")).values()

    def on_servers():
        copies = site.folder().work
        for number, url in enumerate(site.objects()):
            (copies / str(number)).write_bytes(site.request("GET", url))
        files = f"""
            SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class, LATERAL (SELECT oid AS t,
                reltoastrelid AS toast FROM pg_class WHERE oid = '{site.name}.entries'::regclass) AS entries
            WHERE oid IN (t, toast) OR oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = t)"""
        return bool(holders(copies)), any(SECRET.encode().hex() in f for f in site.sql("CHECKPOINT", files))

    assert on_servers() == (True, True)
    assert all(holders(machine.dir) for machine in (a, mounted, away))
    a.run("purge", a / "t", "--where", f"v = '{SECRET}'", "--yes")
    assert on_servers() == (False, False)
    assert holders(a.dir) == []

    def is_clean():
        with suppress(FileNotFoundError):  # the mount is at it
            return not holders(mounted.dir)

    wait_until(is_clean, "the mount has emptied its cache")
    assert holders(away.dir)
    away.run("tables", away.dir)
    assert holders(away.dir) == []
    assert pairs(mount / "t/v0") == [(1, "kept"), (3, "old")]
    assert pairs(mount / "t/latest") == away.rows() == [(1, "kept"), (3, "new")]


def test_check_goes_by_the_objects_and_not_by_the_cache(site):
    a = site.machine()
    a.create({1: "a"})
    (url,) = site.objects(".parquet")
    good = site.request("GET", url)
    for damage, problem in [
        (lambda: site.request("PUT", url, good[:10] + bytes([good[10] ^ 1]) + good[11:]), "checksum"),
        (lambda: site.request("PUT", url, good[:-1]), "bytes"),
        (lambda: site.request("DELETE", url), "it is missing"),
    ]:
        damage()
        assert a.rows() == [(1, "a")]
        (fault,) = a.json("check", a.dir, status=1)["faults"]
        assert fault["file"] == url and problem in fault["problem"]
    site.request("PUT", url, good)
    assert a.json("check", a.dir)["faults"] == []


def test_vacuum_spares_what_a_mount_elsewhere_has_listed_or_open(site):
    a, b = site.machine(), site.machine()
    a.create({0: "v0"})
    for n in (1, 2, 3):
        a.write("overwrite", csv({n: f"v{n}"}))
    mount = b.mount()
    (listed,) = (mount / "t/latest").iterdir()
    a.write("overwrite", csv({4: "v4"}))
    (name,) = (a.mount() / "t/v1").iterdir()  # so that this mount never lists it
    a.mounts[0].close()

    with open(mount / "t/v1" / name.name, "rb") as opened:
        (result,) = a.json("vacuum", a.dir, "--retain", "0s")
        assert (result["removed"], result["in_use"], len(site.objects(".parquet"))) == (2, 2, 3)
        shutil.rmtree(b / "_cache", ignore_errors=True)
        assert (pairs(opened), pairs(listed)) == ([(1, "v1")], [(3, "v3")])
    assert not (mount / "t/v2").exists()
    mount.close()
    (result,) = a.json("vacuum", a.dir, "--retain", "0s")
    assert (result["removed"], len(site.objects(".parquet"))) == (2, 1)


def test_three_machines_upsert_the_same_keys_beside_two_mounts(site):
    machines, rounds, keys = [site.machine() for _ in range(3)], 6, 8
    machines[0].create({0: "first"})
    tables, written = [machine.mount(binary=RACE_BINARY) / "t" for machine in machines[:2]], {}

    def write(number):
        for n in range(rounds):
            value = f"{n}-by-{number}"
            ids = random.Random(value).sample(range(keys), 4) + [keys + n]  # all add this key at once
            rows = dict.fromkeys(ids, value)
            version = json.loads(machines[number].write("upsert", csv(rows), "--json").stdout)["version"]
            assert written.setdefault(version, rows) is rows
            for t in tables:
                assert int((t / "version").read_text()) >= version
                assert f"v{version}" in os.listdir(t)
                assert rows.items() <= set(pairs(t / f"v{version}"))

    reads = while_running(
        [partial(write, n) for n in range(3)], lambda: [pairs(t / "latest") for t in tables]
    )

    history, model = machines[2].history()[::-1], {0: "first"}
    versions = [sorted(model.items())]
    assert len(written) == 3 * rounds
    assert [commit["version"] for commit in history if commit["operation"] == "upsert"] == sorted(written)
    for commit in history[1:]:
        version, before = commit["version"], model
        model = model | written.get(version, {})
        versions.append(sorted(model.items()))
        t = tables[version % 2]
        assert pairs(t / f"v{version}") == versions[-1]
        assert json.loads((t / f"commits/{version}.json").read_text()) == commit
        assert_changes_lead(t, version, *(Counter(map(repr, rows.items())) for rows in (before, model)))
    for t, seen in zip(tables, zip(*reads, strict=True), strict=True):
        order = [versions.index(rows) for rows in seen]
        assert order == sorted(order)
        assert rows_of(t / "latest", ["id", "v"]) == versions[-1]
    assert machines[2].json("check", machines[2].dir)["faults"] == []


def test_check_removes_a_copy_from_before_a_repair(site):
    a, b = site.machine(), site.machine()
    a.create({1: "a"})
    (url,) = site.objects(".parquet")
    good = site.request("GET", url)
    site.request("PUT", url, good[:10] + bytes([good[10] ^ 1]) + good[11:])
    assert "checksum" in b.run("show", b / "t", status=1).stderr
    site.request("PUT", url, good)
    b.run("check", b.dir)
    assert b.rows() == [(1, "a")]


def test_a_purge_needs_the_owner_before_it_begins(site):
    a = site.machine()
    a.create({1: "a"})
    role, password = site.name, site.env["PGPASSWORD"]
    site.sql(
        f"CREATE ROLE {role} LOGIN PASSWORD '{password}'",
        f"GRANT USAGE ON SCHEMA {site.name} TO {role}",
        f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {site.name} TO {role}",
    )
    b = site.machine(meta=site.meta.replace("//lake@", f"//{role}@"))
    b.write("upsert", csv({2: "b"}))
    assert "only their owner" in b.run("purge", b / "t", "--where", "id = 1", "--yes", status=1).stderr
    assert a.rows() == [(1, "a"), (2, "b")]
