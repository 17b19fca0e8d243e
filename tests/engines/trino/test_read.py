"""Trino reads our rows through the catalog."""

import pytest

from engines.sample import FILTERS, LATEST, TAG, Sample
from engines.trino.server import QueryFailed


@pytest.fixture(scope="module")
def sample(machine):
    return Sample(machine.dir, env=machine.env)


def test_every_type(trino, sample):
    sample.check(trino.sql("SELECT * FROM sample"))


def test_a_lake_in_a_folder(trino, local):
    sample = Sample(local)
    sample.check(trino.sql("SELECT * FROM local.main.sample"))
    trino.sql("DELETE FROM local.main.sample WHERE id IN (1, 3)")
    trino.sql(
        "INSERT INTO local.main.sample SELECT * FROM local.main.sample FOR VERSION AS OF 'v6' WHERE id = 3"
    )
    sample.check(trino.sql("SELECT * FROM local.main.sample"), LATEST + 2)
    assert sample.ids("id < 5") == [2, 3, 4]


@pytest.mark.parametrize("version", range(LATEST + 1))
def test_each_version(trino, sample, version):
    sample.check(trino.sql(f"SELECT * FROM sample FOR VERSION AS OF 'v{version}'"), version)


def test_time_travel_by_tag_time_and_snapshot(trino, sample):
    sample.check(trino.sql(f"SELECT * FROM sample FOR VERSION AS OF '{TAG}'"), 0)
    time = f"{sample.time_of(2):%Y-%m-%d %H:%M:%S.%f} UTC"
    sample.check(trino.sql(f"SELECT * FROM sample FOR TIMESTAMP AS OF TIMESTAMP '{time}'"), 2)
    ((snapshot,),) = trino.tuples("""SELECT snapshot_id FROM "sample$refs" WHERE name = 'v4'""")
    sample.check(trino.sql(f"SELECT * FROM sample FOR VERSION AS OF {snapshot}"), 4)


@pytest.mark.parametrize("where", FILTERS)
def test_filters(trino, sample, where):
    sample.check(trino.sql(f"SELECT * FROM sample WHERE {where}"), where=where)


def literal(value, type):
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    text = str(value).replace("inf", "Infinity") if isinstance(value, float) else str(value)
    return f"CAST(from_utf8(X'{text.encode().hex()}') AS {type})"


def test_no_bound_hides_a_value(trino, sample):
    rows = trino.sql("SELECT * FROM sample")
    for name, type, *_ in trino.tuples("DESCRIBE sample"):
        if not type.startswith(("array", "map", "row")):
            values = sorted({row[name] for row in rows if row[name] is not None and row[name] == row[name]})
            ends = values[0], values[-1]
            counts = (f"(SELECT count(*) FROM sample WHERE {name} = {literal(end, type)})" for end in ends)
            expected = tuple(sum(row[name] == end for row in rows) for end in ends)
            assert trino.tuples(f"SELECT {', '.join(counts)}") == [expected], name


def test_partitions_and_bounds_prune_files(trino, table):
    options = ["--partition-by", "region", "--set", "auto-compact=false"]
    table.write("create", "id,n,region 1,10,eu 2,20,us", *options)
    table.write("append", "id,n,region 3,30,eu 4,40,us")
    table.run("alter", "--rename", "n=renamed")

    def files_read(where):
        statistics = trino.run(f"SELECT id FROM {table.name} WHERE {where}")[1]
        return statistics["totalSplits"]  # one for each small file

    assert files_read("true") == 4
    assert files_read("region = 'eu'") == 2
    assert files_read("renamed > 35") == 1
    assert trino.run(f"SELECT id FROM {table.name} WHERE renamed IS NULL")[1]["physicalInputBytes"] == 0


def test_metadata_tables_and_statistics(trino, sample):
    operations = trino.sql('SELECT operation FROM "sample$snapshots" ORDER BY committed_at')
    assert [row["operation"] for row in operations][:3] == ["append", "append", "delete"]
    assert len(trino.sql('SELECT * FROM "sample$history" WHERE is_current_ancestor')) == LATEST + 1
    regions = {(region,) for region in sample.rows()["region"].to_pylist()}
    assert set(trino.tuples('SELECT partition.region FROM "sample$partitions"')) == regions
    counts = dict(trino.tuples('SELECT content, sum(record_count) FROM "sample$files" GROUP BY 1'))
    assert counts[0] >= sample.rows().num_rows
    assert trino.sql('SELECT * FROM "sample$manifests"')
    statistics = {row["column_name"]: row for row in trino.sql("SHOW STATS FOR sample")}
    assert (statistics["id"]["low_value"], statistics["id"]["high_value"]) == ("0", "73")
    assert ("sample",) in trino.tuples("SHOW TABLES")
    described = trino.tuples("SELECT column_name FROM information_schema.columns WHERE table_name = 'sample'")
    assert sorted(name for (name,) in described) == sorted(sample.columns())


def test_a_commit_shows_in_the_next_query(trino, table):
    select = f"SELECT * FROM {table.name}"
    table.write("create", "id,name 1,a 2,b", "--key", "id")
    assert trino.tuples(select) == [(1, "a"), (2, "b")]
    table.write("upsert", "id,name 2,B 3,c")
    table.run("alter", "--rename", "name=renamed")
    assert trino.tuples(f"SELECT id, renamed FROM {table.name}") == [(1, "a"), (2, "B"), (3, "c")]
    table.run("alter", "--type", "id=string")
    assert trino.tuples(select) == [("1", "a"), ("2", "B"), ("3", "c")]
    table.run("restore", "v0")
    assert trino.tuples(select) == [(1, "a"), (2, "b")]


def test_versions_that_were_auto_compacted(trino, table):
    table.write("create", "id 0")
    for id in range(1, 10):
        table.write("append", f"id {id}")
    assert table.json("info")["files"] < 10
    for version in range(6, 10):
        source = f"{table.name} FOR VERSION AS OF 'v{version}'"
        assert trino.tuples(f"SELECT id FROM {source}") == [(id,) for id in range(version + 1)]
        assert trino.tuples(f"SELECT count(*) FROM {source}") == [(version + 1,)]


def test_a_filter_on_a_column_that_has_changed_since(trino, sample):
    select = "SELECT id FROM sample FOR VERSION AS OF 'v2' WHERE"
    for where in "to_float = 8", "widened = 8":
        assert trino.tuples(f"{select} {where}") == [(8,)]
    with pytest.raises(QueryFailed, match="Cannot find field"):  # Iceberg 1.4 looks in the newest schema
        trino.sql(f"{select} old_name = 'name 8'")


def test_names_in_upper_case(trino, machine):
    machine.write("create", "Id,Name 1,a", table="People")
    assert trino.sql("SELECT id, name FROM People") == [{"id": 1, "name": "a"}]


def test_a_dropped_column_of_a_type_that_trino_cannot_open(trino, table):
    table.write("create", "id,half 1,0.5", "--schema", "id int64, half float16")
    table.run("alter", "--drop", "half")
    assert trino.tuples(f"SELECT * FROM {table.name}") == [(1,)]
