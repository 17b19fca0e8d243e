"""SQL reads files as append does."""

from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import run
from sql import refusal, results, rows, sql


def save(lake, **texts):
    """Writes a_csv="..." as a.csv."""
    for name, text in texts.items():
        (lake.work / name.replace("_", ".")).write_text(text)


@pytest.mark.parametrize(
    ("text", "value"),
    [("1\n" * 21_000 + "2.75", "row 21001"), ("12345678901234567891", "out of range"), ("007", '"007"')],
    ids=["late fraction", "long id", "code"],
)
def test_a_value_that_append_refuses_is_refused(lake, text, value):
    save(lake, f_csv=f"n\n{text}\n")
    sql(lake, "CREATE TABLE t (n BIGINT)")
    for statement in [
        "INSERT INTO t SELECT * FROM 'f.csv'",
        "INSERT INTO t SELECT n FROM read_csv('*.csv') WHERE true",
        "MERGE INTO t USING 'f.csv' USING (n) WHEN NOT MATCHED THEN INSERT *",
    ]:
        error = refusal(lake, statement)
        assert "f.csv" in error and value in error, statement


def test_values_stay_as_they_were_given(lake):
    save(
        lake,
        late_csv="n\n" + "1\n" * 21_000 + "2.75\n",
        ids_csv="id,zip,price\n12345678901234567891,02134,1.50\n",
        ids_jsonl='{"id": 12345678901234567892, "zip": "007"}\n',
        gone_csv="id,price\n1,not a price\n",
    )
    found = results(
        lake,
        """CREATE TABLE late AS FROM 'late.csv'; SELECT max(n) FROM late;
        CREATE TABLE t (id DECIMAL(20) PRIMARY KEY, zip TEXT, price TEXT);
        MERGE INTO t USING 'ids.csv' USING (id) WHEN NOT MATCHED THEN INSERT *;
        INSERT INTO t FROM read_json('ids.jsonl');
        CREATE TABLE u AS SELECT id, zip FROM 'ids.csv';
        SELECT id::TEXT, zip, price FROM t ORDER BY id; SELECT id::TEXT, zip FROM u;
        CREATE TABLE v (id BIGINT, price DOUBLE); INSERT INTO v VALUES (1, 1), (2, 2);
        DELETE FROM v WHERE id IN (SELECT id FROM 'gone.csv'); FROM v""",
    )
    assert [result for result in found if isinstance(result, list)] == [
        [(2.75,)],
        [("12345678901234567891", "02134", "1.50"), ("12345678901234567892", "007", None)],
        [("12345678901234567891", "02134")],
        [(2, 2)],
    ]


def test_columns_go_by_name_if_all_are_the_tables(lake):
    save(lake, same_csv="b,a\n2,1\n", other_csv="x,y\n3,4\n")
    script = """CREATE TABLE t (a INT, b INT); INSERT INTO t FROM 'same.csv'; INSERT INTO t FROM 'other.csv';
        INSERT INTO t SELECT * FROM 'same.csv' WHERE a = 1;
        INSERT INTO t SELECT b, a FROM 'same.csv'; FROM t ORDER BY a"""
    assert rows(lake, script) == [(1, 2), (1, 2), (2, 1), (3, 4)]


def test_columns_whose_names_and_positions_disagree_are_refused(lake):
    save(lake, same_csv="b,a\n2,1\n", typo_csv="b,aa\n2,1\n")
    sql(lake, "CREATE TABLE t (a INT, b INT)")
    for rest in [
        "FROM 'typo.csv'",
        "(a, b) FROM 'same.csv'",
        "FROM 'same.csv' UNION ALL SELECT 3, 4",
        "WITH s AS (FROM 'same.csv') SELECT * FROM s",
    ]:
        assert 'column "b" would go into "a"' in refusal(lake, f"INSERT INTO t {rest}"), rest


def test_a_value_that_does_not_fit_is_refused_only_if_its_row_is_taken(lake):
    save(lake, f_csv="a,b\n1,1\n2.75,2\n", g_csv="a,b\n3,3\nbad,4\n007,5\n", h_csv="a,b\n1.23457E+14,1\n")
    script = """CREATE TABLE t (a BIGINT, b INT); INSERT INTO t FROM f.csv WHERE a < 2;
        INSERT INTO t FROM 'g.csv' WHERE a NOT IN ('bad', '007'); FROM t ORDER BY a"""
    assert rows(lake, script) == [(1, 1), (3, 3)]
    for rest in "'f.csv' WHERE b = 2", "'g.csv' WHERE a <> 'bad'", "'h.csv' WHERE b = 1":
        assert "does not fit int64" in refusal(lake, f"INSERT INTO t FROM {rest}"), rest


def test_a_late_value_in_a_large_file_gives_its_column_its_type(lake):
    count = 45_000  # 4 MiB, from which on the types are first taken from the start
    save(lake, f_csv="n,code,pad\n" + f"1,5,{'x' * 100}\n" * count + "2.75,x7,x\n")
    total, like, described, everything, _, _, stored = results(
        lake,
        """SELECT sum(n) FROM 'f.csv'; SELECT n FROM 'f.csv' WHERE code LIKE 'x%'; DESCRIBE 'f.csv';
        SELECT code, pad FROM 'f.csv';
        CREATE TABLE t (twice DOUBLE); INSERT INTO t SELECT n * 2 FROM 'f.csv';
        SELECT count(*), max(twice) FROM t""",
    )
    assert (total, like, stored) == ([(count + 2.75,)], [(2.75,)], [(count + 1, 5.5)])
    assert [column[1] for column in described] == ["DOUBLE", "VARCHAR", "VARCHAR"]
    assert [code for code, _ in everything] == ["5"] * count + ["x7"]


def test_a_late_object_in_a_large_file_gives_its_keys_and_types(lake):
    start = f'{{"n": 1, "m": 1, "o": {{"a": 1}}, "pad": "{"x" * 100}"}}\n' * 35_000
    save(
        lake, f_jsonl=start + '{"n": "2", "m": 2.5, "o": {"a": 1, "b": 2}}\n', g_jsonl=start + '{"new": 3}\n'
    )
    assert results(
        lake,
        """SELECT max(n) FROM 'f.jsonl'; SELECT max(m) FROM 'f.jsonl'; SELECT max(o.b) FROM 'f.jsonl';
        SELECT max(COLUMNS('n.*')) FROM 'g.jsonl';
        SELECT max(n) FROM read_json('g.jsonl', all_varchar = true)""",
    ) == [[("2",)], [(2.5,)], [(2,)], [(1, 3)], [("1",)]]


def test_a_query_that_skips_rows_or_columns_has_the_types_of_all_its_files(lake):
    many = "n,text\n" + f"1,{'x' * 100}\n" * 45_000
    save(lake, a_csv=many, b_csv=many + "A1,y\n")
    assert results(
        lake,
        """SELECT n FROM '*.csv' LIMIT 1; SELECT DISTINCT typeof(COLUMNS(*)) FROM '*.csv';
        SELECT * EXCLUDE (text), (SELECT count(text) FROM '*.csv') FROM '*.csv' LIMIT 1;
        SELECT count(*) FROM 'b.csv' UNION ALL SELECT n FROM 'b.csv' WHERE false""",
    ) == [[("1",)], [("VARCHAR", "VARCHAR")], [("1", 90_001)], [("45001",)]]


def test_the_options_of_a_call_and_of_the_table_hold(lake):
    save(
        lake,
        de_csv="n;day\n1,5;02.03.2026\n-;03.03.2026\n",
        bare_csv="1,x\n2,y\n",
        nested_jsonl='{"id": 1, "o": {"a": [1, 2]}}\n',
    )
    for part in 1, 2:
        (lake.work / f"d/p={part}").mkdir(parents=True)
        (lake.work / f"d/p={part}/a.csv").write_text(f"id\n{part}0\n")
    german, bare = [(1.5, "2026-03-02"), (None, "2026-03-03")], [(1, "x"), (2, "y")]
    queries = {
        "FROM t": german,
        """FROM read_csv('de.csv', delim = ';', header, decimal_separator = ',', nullstr = '-',
            dateformat = '%d.%m.%Y')""": german,
        "FROM read_csv('de.csv', decimal = ',', null = '-', date_format = 'dmy')": german,
        "SELECT column0, column1 FROM read_csv('bare.csv', header = false)": bare,
        "SELECT a, b FROM read_csv('bare.csv', columns = {a: 'INT', b: 'TEXT'})": bare,
        "FROM read_csv('bare.csv', columns = {n: 'INT', x: 'TEXT'})": bare,
        "FROM read_csv('bare.csv', header = false, all_varchar = true)": [("1", "x"), ("2", "y")],
        """SELECT o.a[2], missing
            FROM read_json('nested.jsonl', columns = {o: 'STRUCT(a INT[])', missing: 'INT'})""": [(2, None)],
        "FROM read_csv('bare.csv', skip = 1, header = false)": bare[1:],
        "FROM 'd/**/*.csv'": [(10, 1), (20, 2)],
        "FROM read_csv(['d/p=2/a.csv'], filename = true, hive_partitioning = false)": [(20, "d/p=2/a.csv")],
        "SELECT count(*) FROM 'd' AS a, 'd' AS b": [(4,)],
        "FROM system.read_csv('bare.csv', ignore_errors = true)": bare,
    }
    sql(
        lake,
        """CREATE TABLE t (n DOUBLE, day DATE)
        TBLPROPERTIES ('decimal' = ',', 'null' = '-', 'date-format' = 'dmy');
        INSERT INTO t FROM 'de.csv'""",
    )
    assert dict(zip(queries, results(lake, ";".join(queries)), strict=True)) == queries
    assert "cannot honour ignore_errors" in refusal(lake, "FROM read_csv('de.csv', ignore_errors = true)")
    save(lake, words_csv="a,b\nc,d\n")
    assert "a header or a row" in refusal(lake, "FROM read_csv('words.csv', names = ['x', 'y'])")
    assert "in single quotes" in refusal(lake, "FROM query('FROM read_csv(''de.csv'')')")


def test_a_files_shape_is_read_as_append_reads_it(lake):
    save(
        lake,
        cars_csv=",mpg,n,n\nMazda,21,1,2\nFiat,32,3,4\n",
        sums_csv="id,n\n1,10\n2,20\n3,40\nTotal,71\n",
    )
    assert "--skip-lines is an option" in refusal(lake, "CREATE TABLE t AS FROM 'sums.csv'")
    run("create", lake / "cars", lake.work / "cars.csv")
    cars, *others, sums = results(
        lake,
        """DESCRIBE cars; CREATE TABLE again AS FROM 'cars.csv'; DESCRIBE again;
        INSERT INTO cars FROM 'cars.csv';
        SELECT index, count(*) FROM cars WHERE mpg IN (SELECT max(mpg) FROM 'cars.csv') GROUP BY ALL;
        SELECT sum(id)::INT, sum(n)::INT FROM read_csv('sums.csv', skip_lines = 'last')""",
    )
    assert (others[1], others[3], sums) == (cars, [("Fiat", 2)], [(6, 70)])


def test_an_untyped_column_takes_the_type_of_a_files_values(lake):
    save(lake, empty_csv="id,n\n1,\n", first_csv="id,n\n2,9\n3,10\n")
    merge = "MERGE INTO b USING 'first.csv' USING (id) WHEN NOT MATCHED THEN INSERT *"
    for table, write in {"a": "INSERT INTO a FROM 'first.csv'", "b": merge}.items():
        run("create", lake / table, lake.work / "empty.csv")
        assert rows(lake, f"{write}; SELECT max(n) FROM {table}") == [(10,)]


def test_parquet_that_duckdb_would_misread(lake):
    old = pa.table({"d": pa.array([-719164], pa.date32())})  # 0001-01-01 in the Julian calendar
    pq.write_table(
        old.replace_schema_metadata({"org.apache.spark.version": "2.4.8"}), lake.work / "old.parquet"
    )
    pq.write_table(pa.table({"n": [1], "d": [date(2026, 1, 1)]}), lake.work / "part1.parquet")
    pq.write_table(pa.table({"n": [Decimal("2.75")]}), lake.work / "part2.parquet")
    assert results(
        lake,
        """FROM 'old.parquet'; SELECT max(n)::TEXT FROM 'part*.parquet';
        SELECT file_row_number FROM read_parquet('part1.parquet', file_row_number = true)""",
    ) == [[("0001-01-01",)], [("2.75",)], [(0,)]]
