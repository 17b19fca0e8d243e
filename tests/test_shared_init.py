"""Making and joining a lake on servers, and the credentials for those."""

import errno
import os
import secrets

from harness import Table, errno_of
from proxies import answer
from shared import at_once, csv, pairs


def files_of(machine):
    paths = (path.relative_to(machine.dir) for path in machine.dir.rglob("*") if path.is_file())
    return {path.parts[0] for path in paths}


def test_the_same_init_elsewhere_joins(site):
    def init(machine):
        return machine.json("init", machine.dir, "--meta", site.meta, "--data", site.data)

    a, b, c, d = (site.folder() for _ in range(4))
    results = at_once(lambda: init(a), lambda: init(b), lambda: init(c))
    assert sorted(result.pop("created") for result in results) == [False, False, True]
    assert results == [{"meta": site.meta, "data": site.data}] * 3
    a.create({1: "a"})
    b.write("upsert", csv({2: "b"}))
    assert "has joined the lake" in d.run("init", d.dir, "--meta", site.meta).stdout
    assert not init(a)["created"]
    for machine in (a, b, c, d):
        assert machine.rows() == [(1, "a"), (2, "b")]
        assert files_of(machine) == {"lake.json", "_cache"}

    os.rename(a.dir, a.work / "gone")  # so it held nothing that counts
    init(a)
    assert a.rows("t/v0") == [(1, "a")]


def test_meta_alone_keeps_the_files_in_the_first_folder(site):
    a, b = site.folder(), site.folder()
    a.run("init", a.dir, "--meta", site.meta)
    a.create({1: "a"})
    assert pairs(a.mount() / "t/latest") == [(1, "a")]
    assert files_of(a) - {"_cache"} == {"lake.json", "_data"}
    error = b.run("init", b.dir, "--meta", site.meta, status=1).stderr
    assert "keeps its files in the folder for which init was first run" in error
    assert not b.dir.exists() and not site.objects()


def test_data_alone_keeps_the_metadata_in_the_folder(site):
    a, b = site.folder(), site.folder()
    a.run("init", a.dir, "--data", site.data)
    a.create({1: "a"})
    assert pairs(a.mount() / "t/latest") == [(1, "a")]
    assert files_of(a) == {"lake.json", "_meta", "_cache"}
    assert len(site.objects(".parquet")) == 1
    assert "belongs to another lake" in b.run("init", b.dir, "--data", site.data, status=1).stderr
    assert not b.dir.exists()


def test_a_refused_init_leaves_nothing_behind(site):
    joined, local, new, second = site.machine(), site.folder(), site.folder(), site.folder()
    joined.create({1: "a"})
    local.create({1: "a"})
    second.run("init", second.dir, "--meta", f"{site.meta}_second", "--data", f"{site.data}_second")
    site.request("PUT", f"{site.data}_used/notes.txt", b"somebody's")
    site.request("PUT", f"{site.data}/{'0' * 32}/of-a-table", b"listed before the lake's mark")
    meta, data = f"{site.meta}_free", f"{site.data}_free"

    def state():
        schemas = site.sql(f"SELECT nspname FROM pg_namespace WHERE nspname ^@ '{site.name}' ORDER BY 1")
        return schemas, site.objects(), sorted(site.work.rglob("*")), joined.contents(), local.contents()

    before = state()
    for machine, to_meta, to_data, status, phrase in [
        (new, meta, f"{site.data}_used", 1, 'holds "notes.txt", and a lake needs a place of its own'),
        (new, meta, site.data, 1, "belongs to another lake"),
        (new, site.meta, data, 1, f"whose files are in {site.data}; to join it, leave out --data"),
        (joined, meta, site.data, 1, "is another lake"),
        (joined, site.meta, data, 1, "is another lake"),
        (joined, f"{site.meta}_second", None, 1, "is another lake"),
        (local, meta, data, 1, "lakefs-mount backup"),
        (local, None, data, 1, "lakefs-mount backup"),
        (new, meta, "s3://no-such-bucket/x", 1, 'has no bucket "no-such-bucket"; make it'),
        (new, meta.replace("/postgres?", "/absent?"), data, 1, "make it with createdb"),
        (new, meta.replace("postgres:", "mysql:"), data, 1, "must be like postgres://"),
        (new, f"{site.meta};x", data, 1, "letters, digits"),
        (new, meta, data.removeprefix("s3://"), 1, "is not like s3://bucket/prefix"),
        (new, meta, f"{data}/../x", 1, "leave it out"),
        (new, "", data, 2, "--meta is empty"),
    ]:
        flags = [f"--{k}={url}" for k, url in (("meta", to_meta), ("data", to_data)) if url is not None]
        assert phrase in machine.run("init", machine.dir, *flags, status=status).stderr
    assert state() == before


def test_credentials_are_neither_stored_nor_shown(site):
    password, wrong, said = site.env["PGPASSWORD"], secrets.token_hex(), []

    def say(machine, *args, status=0, **env):
        done = machine.run(*args, status=status, env=machine.env | env)
        said.append(done.stdout + done.stderr)
        return done.stderr

    a = site.folder(PGPASSWORD=None, PGPASSFILE=os.devnull)
    for meta in (site.meta.replace("@", f":{password}@"), f"{site.meta}&password={password}"):
        init = ["init", a.dir, "--data", site.data, "--meta"]
        assert "password has not been stored" in say(a, *init, meta)
        say(a, *init, meta, "--json")
        assert "the password in PGPASSWORD" in say(a, *init, meta.replace(password, wrong), status=1)
        say(a, *init, meta.replace("/postgres?", "/absent?"), status=1)
        say(a, *init, f"{meta}&sslmode=odd", status=1)
        say(a, *init, f"{meta}&connect_timeout=odd", status=1)
        say(a, *init, meta.replace(password, f"{wrong}%zz"), status=1)
        say(a, *init, meta.replace(password, f"{wrong}#"), status=1)
    say(a, "init", a.dir, "--data", site.data.replace("//", f"//lake:{wrong}@"), status=1)
    assert "the password in PGPASSWORD" in say(a, "tables", a.dir, status=1)

    b = site.distant(timeout="1s")
    b.env, impatient = site.env | {"AWS_ENDPOINT_URL": b.env["AWS_ENDPOINT_URL"]}, b.env
    b.create({1: "a"})
    for command in (["tables", b.dir], ["info", b / "t"], ["history", b / "t"], ["check", b.dir]):
        say(b, *command, "--json")
    assert "AWS_SECRET_ACCESS_KEY" in say(b, "check", b.dir, status=1, AWS_SECRET_ACCESS_KEY=wrong)
    endpoint = b.env["AWS_ENDPOINT_URL"].replace("//", f"//lake:{wrong}@")
    assert "no user or password" in say(b, "check", b.dir, status=1, AWS_ENDPOINT_URL=endpoint)
    point = b.work / "mnt"
    say(b, "mount", b.dir, point, "--daemon", **impatient)
    try:
        b.s3.rule = lambda _: answer("403 Forbidden")
        assert errno_of((point / "t/write/upsert/a.csv").write_text, csv({2: "b"})) == errno.EIO
        b.postgres.go_down()
        assert errno_of((point / "t/version").read_text) == errno.EIO
    finally:
        say(b, "unmount", point)
    log = (b / "mount.log").read_text()
    assert "403" in log and f":{b.postgres.port}/" in log

    stored = site.sql(f"TABLE {site.name}.lake", f"SELECT encode(value, 'escape') FROM {site.name}.entries")
    files = [data.decode("latin-1") for machine in (a, b) for data in machine.contents().values()]
    for secret in (password, wrong, site.env["AWS_SECRET_ACCESS_KEY"]):
        assert [text for text in said + stored + files if secret in text] == []


def test_credentials_may_be_in_files(site):
    passwords, keys = site.work / "pgpass", site.work / "credentials"
    passwords.write_text(f"127.0.0.1:*:postgres:lake:{site.env['PGPASSWORD']}\n")
    passwords.chmod(0o600)
    profile = "[mine]\naws_access_key_id={AWS_ACCESS_KEY_ID}\naws_secret_access_key={AWS_SECRET_ACCESS_KEY}\n"
    keys.write_text(profile.format(**site.env))
    unset = dict.fromkeys(["PGPASSWORD", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
    a = site.machine(**unset, PGPASSFILE=passwords, AWS_SHARED_CREDENTIALS_FILE=keys, AWS_PROFILE="mine")
    a.create({1: "a"})
    assert site.machine().rows() == [(1, "a")]

    keys.write_text("[mine]\n")
    assert "check AWS_ACCESS_KEY_ID" in a.run("check", a.dir, status=1).stderr
    passwords.write_text("")
    assert "~/.pgpass" in a.run("tables", a.dir, status=1).stderr


def test_a_machine_with_another_endpoint_cannot_commit(site):
    a, astray, changes = site.machine(), site.distant(), []
    a.create({1: "a"})

    def empty_server(request):
        if request.startswith(("GET", "HEAD")):
            return answer("404 Not Found")
        changes.append(request)
        return answer("200 OK")

    astray.s3.rule = empty_server
    failures = [
        astray.write("upsert", csv({2: "b"}), status=1),
        astray.write("create", csv({2: "b"}), table="u", status=1),
        astray.run("vacuum", astray.dir, status=1),
        astray.run("check", astray.dir, "--repair", status=1),
        astray.run("show", astray / "t", status=1),
    ]
    for failure in failures:
        assert "check that AWS_ENDPOINT_URL is as on the machine that made the lake" in failure.stderr
    assert changes == []
    assert [len(a.json("tables", a.dir)), len(a.history())] == [1, 1]


def test_a_role_that_may_only_select_reads_and_is_told_why_it_cannot_write(site):
    a, role = site.machine(), f"{site.name}_reader"
    a.create({1: "a", 2: "a"})
    a.write("upsert", csv({2: "b"}))
    site.sql(
        f"CREATE ROLE {role} LOGIN PASSWORD '{site.env['PGPASSWORD']}'",
        f"GRANT USAGE ON SCHEMA {site.name} TO {role}",
        f"GRANT SELECT ON ALL TABLES IN SCHEMA {site.name} TO {role}",
    )
    reader, objects = site.machine(meta=site.meta.replace("//lake@", f"//{role}@")), site.objects()
    table = Table(reader.mount())
    assert pairs(table.mount / "t/latest") == reader.rows() == [(1, "a"), (2, "b")]
    assert reader.json("check", reader.dir)["faults"] == []

    errors = [
        reader.write("upsert", csv({3: "c"}), status=1).stderr,
        reader.run("tag", reader / "t", "mine", status=1).stderr,
        reader.run("drop", reader / "t", status=1).stderr,
        reader.run("vacuum", reader.dir, "--retain", "0s", status=1).stderr,
    ]
    assert errno_of((table / "upsert/a.csv").write_text, csv({3: "c"})) == errno.EACCES
    for error in [*errors, table.reason("a.csv")]:
        assert "permission denied" in error and "use a role that may" in error
    assert site.objects() == objects
    a.write("upsert", csv({3: "a"}))
    assert pairs(table.mount / "t/latest") == [(1, "a"), (2, "b"), (3, "a")]
