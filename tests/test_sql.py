"""The sql command: names, errors, scripts, output and concurrency."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import BINARY, RACE_BINARY, REPO, rows_of, run
from samples import people
from sql import refusal, results, rows, sql


@pytest.fixture
def t(lake):
    sql(
        lake,
        "CREATE TABLE t (id INT PRIMARY KEY, n INT, s TEXT); INSERT INTO t VALUES (1, 0, 'a'), (2, 0, 'b')",
    )
    return lake


@pytest.mark.parametrize("key", ["", "KEY (id)"])
def test_no_concurrent_update_is_lost(lake, key):
    sql(lake, f"CREATE TABLE t {key} AS SELECT range AS id, 100 * range AS n FROM range(3)")

    def count_up(_):
        return results(lake, "UPDATE t SET n = n + 1;" * 25, binary=BINARY)

    with ThreadPoolExecutor(8) as pool:
        commits = [commit for some in pool.map(count_up, range(8)) for commit in some]
    assert rows(lake, "FROM t ORDER BY id") == [(0, 200), (1, 300), (2, 400)]
    assert sorted(commit["version"] for commit in commits) == list(range(1, 201))


def test_an_insert_that_reads_its_table_is_serializable(t):
    script = "INSERT INTO t (id) SELECT max(id) + 1 FROM t;" * 10
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: sql(t, script, binary=BINARY), range(4)))
    assert rows(t, "SELECT count(*), max(id) FROM t") == [(42, 42)]


@pytest.mark.parametrize(
    "name", ["select", 'a "b"', "it's; -- x", "version as of", "temp", "#place", "Größe"]
)
def test_odd_names_stay_names(lake, name):
    n = '"' + name.replace('"', '""') + '"'
    found = results(
        lake,
        f"""CREATE TABLE {n} ({n} INT PRIMARY KEY, "from" TEXT, "a.b" STRUCT({n} INT))
            PARTITIONED BY ("from");
        INSERT INTO {n} ({n}, "from") VALUES (1, 'x'), (2, 'y');
        UPDATE {n} SET "from" = "from" || {n}.{n}, "a.b".{n} = 7 WHERE {n} = 1;
        MERGE INTO {n} USING (SELECT 2 AS {n}) AS "when" USING ({n}) WHEN MATCHED THEN DELETE;
        ALTER TABLE {n} RENAME COLUMN "from" TO "to=";
        FROM {n}; SELECT count(*) FROM {n} VERSION AS OF 1; DESCRIBE {n};
        SELECT count(*) FROM changes('{name.replace("'", "''")}', 1, 3); SHOW TABLES; DROP TABLE {n}""",
    )
    latest, old, columns, changes, tables = found[5:10]
    assert (latest, old, changes) == ([(1, "x1", {name: 7})], [(2,)], [(3,)])
    assert [column[0] for column in columns] == [name, "to=", "a.b"]
    assert tables[0][:3] == (name, 4, 1)


def test_keywords_in_strings_and_comments_stay_text(t):
    text = "t VERSION AS OF 0; WHERE ) table_changes( -- WHEN"
    script = f"""-- DROP TABLE t;
        UPDATE /* t; /* nested */ WHERE */ t SET s = '{text}' || $${text}$$ || E'\\'' -- WHERE id = 2;
        WHERE id = 1 /* OR true */; SELECT s FROM `T` ORDER BY id -- ;"""
    commit, found = results(t, script)
    assert found == [(f"{text}{text}'",), ("b",)]
    assert commit["predicate"] == "id = 1"


# The error points at the place marked with |.
@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("SELECT 'é', |nope FROM t VERSION AS OF 1", '"nope" not found'),
        ("SELECT 'é' FROM t VERSION AS OF 1 WHERE id |id", "syntax error"),
        ("SELECT 1\nFROM t JOIN |nope USING (id)", 'table "nope" not found'),
        ("FROM t VERSION AS OF |9", "v1"),
        ("FROM t TIMESTAMP AS OF |'2001-01-01'", "2001"),
        ("FROM changes('t', |1, 9)", "v1"),
        ("FROM table_changes('t', |2)", "after the newest commit, v1"),
        ("FROM table_changes('t', |1, 0)", "before its first commit"),
        ("FROM table_changes('t', |NULL, 1)", "null"),
        ("SELECT |'never closed", "has no end"),
        ("UPDATE t SET n = 1,\n  |nope = 2", 'no column "nope"'),
        ("UPDATE t SET n = 1, |N = 2", "twice"),
        ("UPDATE t SET |n = id / 2", '"0.5" does not fit'),
        ("UPDATE t SET |n = [1]", "cannot take"),
        ("UPDATE t SET n = |CAST(s AS INT)", "Could not convert"),
        ("UPDATE t SET n = 1 WHERE id =|", "syntax error"),
        ("DELETE FROM t |LIMIT 1", "cannot be limited"),
        ("DELETE FROM t WHERE id = 1 |RETURNING id", "RETURNING"),
        ("DELETE FROM t |VERSION AS OF 0", "only the newest"),
        ("INSERT INTO t VALUES (3, 0, 'c'), |(4, 0)", "2 values for 3 columns"),
        ("|INSERT INTO t VALUES (3, 0, 'c'), (2, 0, 'c')", 'key id="2"'),
        ("INSERT INTO t (id, |n) VALUES (3, 1), (4, 2.5)", '"2.5" does not fit'),
        ("MERGE INTO t USING |(VALUES (2), (2)) s(id) USING (id) WHEN MATCHED THEN DELETE", '{"id":2,'),
        (
            "MERGE INTO t USING |(VALUES (2, 1), (2, 2)) s(id, n) ON t.id = s.id "
            "WHEN MATCHED AND s.n = 1 THEN UPDATE SET n = 5 WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)",
            "more than one source row",
        ),
        (
            "|MERGE INTO t USING (VALUES (7), (7)) s(i) ON id = i "
            "WHEN NOT MATCHED THEN INSERT (id) VALUES (i)",
            'key id="7"',
        ),
        ("MERGE INTO t USING (SELECT 1 AS id) USING (id) |WHEN MATCHED THEN UPDATE SET *", 'no "n"'),
        ("CREATE TABLE |T (a INT)", "exists"),
        ("CREATE TABLE u (a |INTT)", "INTT"),
        ("CREATE TABLE u (a INT) KEY (|b)", 'no column "b"'),
        ("CREATE TABLE u AS SELECT |CAST(s AS INT) FROM t", "Could not convert"),
        ("ALTER TABLE t ADD x INT, DROP |id", "key"),
        ("DROP TABLE |nope", "not found"),
        ("|CREATE TABLE u KEY (n) AS FROM t", 'two of the new rows have the key n="0"'),
        ("|INSERT OVERWRITE t SELECT 1, n, s FROM t", 'key id="1"'),
        ("DELETE FROM t WHERE |COLUMNS(*) IS NULL", "name each one"),
        ("DELETE FROM t WHERE |#1 = 0", "name each one"),
        ("DELETE FROM t USING range(2) OFFSET 1|", "syntax error"),
        ("FROM t |old VERSION AS OF 1", "alias goes last"),
        ("|COMMIT", "no transaction is open"),
        ("BEGIN |DEFERRED", "expected a semicolon"),
        ("|INSTALL httpfs", "extensions"),
        ("SET |autoinstall_known_extensions = true", "expected TimeZone"),
    ],
)
def test_an_error_points_into_the_statement(t, statement, cause):
    before = statement[: statement.index("|")].split("\n")
    error = refusal(t, "\n\n" + statement.replace("|", ""))
    assert error.startswith(f"lakefs-mount: line {len(before) + 2}, column {len(before[-1]) + 1}: "), error
    assert cause in error
    assert "#place" not in error and "lakefs_rows" not in error


def test_statements_past_the_limits_are_refused(t):
    assert "4 MiB" in refusal(t, "SELECT '" + "x" * (5 << 20) + "'")
    assert "200 deep" in refusal(t, "SELECT " + "(" * 201 + "1" + ")" * 201)
    assert "depth" in refusal(t, "SELECT 1" + " + 1" * 100_000)
    os.mkfifo(t.work / "pipe.csv")
    assert "stream" in refusal(t, "INSERT INTO t FROM 'pipe.csv'")
    assert "extensions are not supported" in refusal(t, "FROM sqlite_scan('x.db', 'x')")


def test_a_script_stops_at_an_error_and_can_be_run_again(t):
    script = "UPDATE t SET n = n + 1; UPDATE t SET n = n + 10; FROM u; UPDATE t SET n = n + 100"
    assert "the writes before it stay (2)" in sql(t, script, "--txn-id", "job", status=1).stderr
    sql(t, "CREATE TABLE u (a INT)")
    sql(t, script, "--txn-id", "job", "-m", "again")
    assert rows(t, "SELECT DISTINCT n FROM t") == [(111,)]
    assert [c.get("txn_id") for c in t.history("t")[:3]] == ["job/3", "job/2", "job"]
    sql(t, script, "--if-version", "3", status=3)
    before = t.contents()
    assert sql(t, f"{script}; DROP TABLE t", "--dry-run").stdout.count("(dry run)") == 4
    assert t.contents() == before


def test_a_repeat_drops_no_newer_table(t):
    script = """DROP TABLE IF EXISTS old; CREATE TABLE old AS FROM t; DROP TABLE t; CREATE TABLE t (id INT);
        DROP TABLE IF EXISTS later"""
    sql(t, script, "--txn-id", "job")
    sql(t, "INSERT INTO t VALUES (7); CREATE TABLE later AS FROM t")
    assert sql(t, script, "--txn-id", "job").stderr.count("was done before") == 5
    assert results(t, "FROM t; FROM later; SELECT count(*) FROM old") == [[(7,)], [(7,)], [(2,)]]


def test_a_table_as_a_value_is_just_its_columns(t):
    sql(t, "CREATE TABLE u AS FROM t WHERE id = 1")
    kept, merged, _, found = results(
        t,
        """DELETE FROM t WHERE t NOT IN (SELECT u FROM u);
        MERGE INTO t AS x USING u USING (id) WHEN MATCHED AND x IS DISTINCT FROM u THEN DELETE;
        UPDATE t SET s = to_json(t); SELECT s FROM t""",
    )
    assert (kept["rows"], merged["rows"], found) == (1, 1, [('{"id":1,"n":0,"s":"a"}',)])


def test_an_argument_may_start_with_a_comment(t):
    run("sql", t.dir, "-m", "-- why\n", "-- a=b\nDELETE FROM t")
    assert [t.history("t")[0][name] for name in ("message", "rows")] == ["-- why\n", 0]


def test_the_spill_of_a_killed_process_is_freed(t):
    def start():
        process = subprocess.Popen([BINARY, "sql", t.dir], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process.stdin.write(b"FROM t;")
        process.stdin.flush()
        process.stdout.readline()
        return process

    with start() as killed, start():
        killed.kill()
        killed.wait()
        for folder in (t / "_tmp").iterdir():
            os.utime(folder, (0, 0))
        assert len(os.listdir(t / "_tmp")) == 2
        sql(t, "FROM t")
        assert len(os.listdir(t / "_tmp")) == 1
    assert os.listdir(t / "_tmp") == []


def test_a_statement_runs_as_soon_as_it_arrives(t):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([RACE_BINARY, "sql", t.dir, "--format", "jsonl"], **pipes) as process:
        for count in (2, 1):
            process.stdin.write("SELECT count(*) AS n FROM t;\n")
            assert json.loads(process.stdout.readline()) == {"n": count}
            run("delete", t / "t", "--where", "id = 1")
    assert process.returncode == 0


def test_formats(t):
    script = "UPDATE t SET s = if(id = 1, 'a,\"' || chr(27), NULL); SELECT id, s, id FROM t ORDER BY 1"
    done = sql(t, script, "--format", "csv")
    assert done.stdout == 'id,s,id_1\n1,"a,""\x1b",1\n2,,2\n'
    assert "2 updated" in done.stderr
    assert "\x1b" not in sql(t, "FROM t").stdout
    assert json.loads(sql(t, "FROM t WHERE false", "--json").stdout) == []
    assert "FILTER" in sql(t, "EXPLAIN FROM t WHERE n > 1").stdout.splitlines()[2]
    sql(t, "FROM t", "--format", "xml", status=2)


@pytest.mark.parametrize("output", ["table", "csv"])
def test_a_closed_pipe_ends_an_endless_query(t, output):
    command = [BINARY, "sql", t.dir, "--format", output, "FROM range(1_000_000_000_000)"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        try:
            assert process.wait(60) == 1
        finally:
            process.kill()


def test_time_travel_agrees_with_the_mount(t):
    sql(t, "UPDATE t SET n = 5 WHERE id = 1; ALTER TABLE t RENAME n TO m; DELETE FROM t WHERE id = 2")
    mount, moment = t.mount(), t.history("t")[2]["time"]
    just_after = f"TIMESTAMPTZ '{moment}' + INTERVAL 1 MICROSECOND"
    for relation, path in {
        "t VERSION AS OF 1": "v1",
        f"t TIMESTAMP AS OF '{moment}'": "v2",
        f"t TIMESTAMP AS OF (TIMESTAMPTZ '{moment}' - INTERVAL 1 MICROSECOND)": "v1",
        "changes('t', 1, 4)": "changes/1..4",
        "changes('t', 2)": "changes/2..",
        "changes('t', NULL, 2)": "changes/..2",
        "changes('t', 2, 2)": "changes/2..2",
        "table_changes('t', 2, 4)": "changes/1..4",
        "table_changes('t', 0, 1)": "changes/..1",
        "table_changes('t', 'v2', 2)": "changes/2",
        "table_changes('t', 4)": "changes/3..",
        "table_changes('t', 2, 99)": "changes/1..",
        f"table_changes('t', '{moment}', '{moment}')": "changes/2",
        f"table_changes('t', '2000-01-01', TIMESTAMPTZ '{moment}')": "changes/..2",
        f"table_changes('t', {just_after})": "changes/2..",
        f"table_changes('t', {just_after}, {just_after})": "changes/2..2",
    }.items():
        files = f"'{mount.point}/t/{path}/*.parquet'"
        ours, theirs = results(t, f"FROM {relation} ORDER BY ALL; FROM {files} ORDER BY ALL")
        assert ours == theirs and (ours or path.endswith("2..2")), relation
    run("sql", mount.point, "INSERT OVERWRITE t FROM t VERSION AS OF 1")
    assert rows_of(mount / "t/latest", ["id", "m"]) == [(1, 0), (2, 0)]


def test_a_mount_sees_a_table_dropped_and_made_again(t):
    mount = t.mount()
    assert rows_of(mount / "t/v1", ["id"]) == [(1,), (2,)]
    sql(t, "DROP TABLE t")
    assert os.listdir(mount.point) == []
    assert not (mount / "t/v1").exists()
    sql(t, "CREATE TABLE t (id INT); INSERT INTO t VALUES (9)")
    assert rows_of(mount / "t/v1", ["id"]) == [(9,)]


def test_a_query_makes_no_lake(lake):
    assert rows(lake, f"SELECT count(*) FROM '{lake.file(people(range(3)))}'") == [(3,)]
    assert not lake.dir.exists()


def build_as_without_cgo(binary):
    """Compiles the files that CGO_ENABLED=0 selects, but keeps the standard library that is compiled already.

    Another would take compiling all that uses the network again, for most of a minute.
    """

    def go(*words, cgo):
        return run(*words, binary="go", cwd=REPO, env=os.environ | {"CGO_ENABLED": cgo, "GOGC": "400"}).stdout

    duck, overlay = REPO / "internal/sql/duck", binary.with_suffix(".json")
    absent = binary.with_suffix(".go")
    absent.write_text((duck / "absent.go").read_text().removeprefix("//go:build !cgo"))
    left_out = go("list", "-f", '{{join .IgnoredGoFiles " "}}', duck, cgo="0").split()
    replaced = {str(duck / name): "" for name in left_out} | {str(duck / "absent.go"): str(absent)}
    overlay.write_text(json.dumps({"Replace": replaced}))
    files = ["-deps", "-f", "{{if not .Standard}}{{.ImportPath}} {{.GoFiles}} {{.CgoFiles}}{{end}}"]
    wanted = go("list", *files, "./cmd/lakefs-mount", cgo="0")
    assert go("list", "-overlay", overlay, *files, "./cmd/lakefs-mount", cgo="1") == wanted
    go("build", "-overlay", overlay, "-o", binary, "./cmd/lakefs-mount", cgo="1")
    return binary


def test_a_build_without_cgo_has_all_but_sql(lake):
    plain = build_as_without_cgo(lake.work / "plain")
    file = lake.file(people(range(3)))
    run("create", lake / "t", file, "--key", "id", binary=plain)
    run("delete", lake / "t", "--keys", lake.file(people([0])), binary=plain)
    for command in (
        ["sql", lake.dir, "FROM t"],
        ["update", lake / "t", "--set", "id = 1"],
        ["delete", lake / "t", "--where", "true"],
        ["overwrite", lake / "t", file, "--where", "true"],
    ):
        assert "this build has no SQL" in run(*command, binary=plain, status=1).stderr
    assert rows_of(lake.mount(binary=plain) / "t/latest", ["id"]) == [(1,), (2,)]
