"""deltalake reads what export --format delta writes to the same rows, and nobody's rows are overwritten."""

import datetime as dt
import json
import os
import random
import shutil
import subprocess
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from harness import BINARY, flip_byte, run_plain, stored, write_csv
from samples import every_type, people
from traces import SECRET, holders


@pytest.fixture
def out(work):
    return work / "out put"


def export(source, out, **options):
    return run_plain("export", source, out, "--format", "delta", **options)


def rows(table):
    return sorted(map(repr, table.to_pylist()))


def own_rows(lake, path):
    done = subprocess.run([BINARY, "export", lake / path, "-"], capture_output=True, check=True)
    return pq.read_table(pa.BufferReader(done.stdout))


def sql(delta, where="true"):
    return pa.table(QueryBuilder().register("t", delta).execute(f"SELECT * FROM t WHERE {where}").read_all())


def assert_holds(out, expected, version=None):
    """Both of deltalake's ways to read agree."""
    delta = DeltaTable(out, version=version)
    found = delta.to_pyarrow_dataset().to_table()
    assert rows(found) == rows(expected)
    assert rows(sql(delta).cast(found.schema)) == rows(expected)


def assert_finds_each_value(out, column):
    """Wrong statistics or partition values would make a filter skip a file."""
    dataset = DeltaTable(out).to_pyarrow_dataset()
    values = dataset.to_table()[column].combine_chunks()
    for value in values.unique():
        wanted = pc.field(column) == value if value.is_valid else pc.field(column).is_null()
        assert dataset.count_rows(wanted) == pa.table({column: values}).filter(wanted).num_rows > 0, column


def actions(out, version, kind):
    lines = (out / f"_delta_log/{version:020}.json").read_text().splitlines()
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_refused(source, out, phrase):
    before = contents(out), out.exists()
    assert phrase in export(source, out, status=1).stderr
    assert (contents(out), out.exists()) == before


@pytest.mark.parametrize("seed", range(int(os.environ.get("EXPORT_SEEDS", 1))))
def test_random_writes_read_the_same_at_every_version(lake, out, seed):
    rng, t, expected = random.Random(seed), lake / "t", {}
    flags = ["--key", "id", "--partition-by", "dt", "--merge", ["on-read", "on-write"][seed % 2]]
    run_plain("create", t, "--schema", "id int32, name string, dt string", *flags)
    steps = 2 * ["upsert", "upsert", "upsert", "upsert", "delete", "add", "widen", "compact", "restore"]
    for number, step in enumerate(["upsert", *rng.sample(steps, len(steps)), "rename"]):
        if step == "upsert":
            days = ["a", "b/c", "007", ""]
            lines = [f"{i},n{rng.random()},{rng.choice(days)}" for i in rng.sample(range(40), 8)]
            write_csv("upsert", t, " ".join(["id,name,dt", *lines]))
        else:
            command, *arguments = {
                "delete": ["delete", "--where", f"id % 5 = {rng.randrange(5)}"],
                "add": ["alter", "--add", f"c{number} int64"],
                "widen": ["alter", "--type", "id=int64"],
                "rename": ["alter", "--rename", "dt=day", "--drop", "name"],
                "compact": ["compact"],
                "restore": ["restore", rng.randrange(2)],
            }[step]
            run_plain(command, t, *arguments)
        version, now = int(export(t, out).stdout.split("Delta version ")[1].split()[0]), own_rows(lake, "t")
        assert rows(expected.setdefault(version, now)) == rows(now)
    assert list(expected) == list(range(len(expected))) and len(expected) > 10
    for version, table in expected.items():
        assert rows(DeltaTable(out, version=version).to_pyarrow_dataset().to_table()) == rows(table), version
    assert_holds(out, now)
    assert_finds_each_value(out, "id")
    assert_finds_each_value(out, "day")


def test_a_repeat_adds_only_the_difference(lake, out):
    t = lake / "t"
    run_plain("create", t, lake.file(people(range(9))), "--key", "id", "--partition-by", "dt")
    assert export(t, out).stdout == f"{out}: Delta version 0 has 9 rows; 3 files added, 0 removed, 0 kept\n"
    assert actions(out, 0, "protocol") == [{"minReaderVersion": 1, "minWriterVersion": 2}]
    assert json.loads(actions(out, 0, "add")[0]["stats"]) == {
        "numRecords": 3,
        "minValues": {"id": 0, "name": "person 3"},
        "maxValues": {"id": 6, "name": "person 6"},
        "nullCount": {"id": 0, "name": 1},
    }
    first = contents(out)
    assert export(t, out).stdout == f"{out}: Delta version 0 has 9 rows; nothing has changed\n"
    assert contents(out) == first

    write_csv("upsert", t, "id,name,dt 3,new,20260301")
    assert "version 1 has 9 rows; 2 files added, 1 removed, 2 kept" in export(t, out).stdout
    assert first.items() < contents(out).items()
    assert actions(out, 1, "metaData") == []
    run_plain("compact", t)
    export(t, out)
    for version, changes in ((1, True), (2, False)):
        files = actions(out, version, "add") + actions(out, version, "remove")
        assert {file["dataChange"] for file in files} == {changes}

    (out / actions(out, 2, "add")[0]["path"]).unlink()
    assert "1 file added, 1 removed, 2 kept" in export(t, out).stdout
    assert_holds(out, own_rows(lake, "t"))
    run_plain("alter", t, "--add", "at timestamp")
    export(t, out)
    assert DeltaTable(out).protocol().reader_features == ["timestampNtz"]
    assert_holds(out, own_rows(lake, "t"))
    assert_holds(out, own_rows(lake, "t/v0"), 0)


def test_each_kind_of_folder(lake, out):
    t = lake / "t"
    write_csv("create", t, "id,dt 1,a 2,b", "--key", "id", "--partition-by", "dt")
    run_plain("tag", t, "first")
    write_csv("upsert", t, "id,dt 2,a 3,c")
    for path in ("changes/1..1", "changes/..1", "incremental/0..", "tags/first", "at/2999-01-01", "v0"):
        export(t / path, out)
        found = DeltaTable(out).to_pyarrow_dataset().to_table()
        assert rows(found) == rows(own_rows(lake, f"t/{path}").cast(found.schema)), path
    assert_refused(t / "commits", lake.work / "new/folder", "does not hold a table's rows")


def test_an_attached_table_is_exported_but_never_into(lake, out):
    source = lake.work / "source"
    write_deltalake(source, people(range(6)), partition_by="dt")
    run_plain("attach", lake / "t", source)
    export(lake / "t", out)
    write_deltalake(source, people([6]), mode="append")
    assert "1 file added, 0 removed, 3 kept" in export(lake / "t", out).stdout
    assert_holds(out, people(range(7)))
    assert DeltaTable(out).metadata().partition_columns == ["dt"]
    run_plain("attach", lake / "again", out)
    assert rows(own_rows(lake, "again")) == rows(people(range(7)))
    assert_refused(lake / "t", source / "inside", "source of the attached table t")
    assert_refused(lake / "t", out, "source of the attached table again")


def test_every_type_keeps_its_values(lake, out):
    source = every_type().append_column("half", pa.array([1, 2, None, 0.5]).cast(pa.float16()))
    source = source.append_column("a,b;{c}(d)=", pa.array([float("nan"), 1.0, None, -0.0]))
    run_plain("create", lake / "fine", lake.file(source.select(["at ns UTC"])))
    assert_refused(
        lake / "fine", out, '"at ns UTC" cannot be held in a Delta table: the value "1969-12-31T23'
    )
    for i, field in enumerate(source.schema):
        if field.name.startswith("at ns"):
            source = source.set_column(i, field, pc.multiply(source[i].cast("int64"), 1000).cast(field.type))
    run_plain("create", lake / "t", lake.file(source.slice(0, 2)))
    run_plain("append", lake / "t", lake.file(source.slice(2)))
    notices = export(lake / "t", out).stderr
    assert '"uint64" is uint64, which Delta lacks, so it is published as decimal(20,0)' in notices
    assert "some engines refuse" in notices
    found = DeltaTable(out).to_pyarrow_dataset().to_table().sort_by("id")
    assert repr(sql(DeltaTable(out)).cast(found.schema).sort_by("id").to_pylist()) == repr(found.to_pylist())
    for field in source.schema:
        ours, theirs = found[field.name], source[field.name]
        if field.name == "uuid":
            assert ours.to_pylist() == [value and str(value) for value in theirs.to_pylist()]
        elif pa.types.is_time(field.type):
            assert [text and dt.time.fromisoformat(text) for text in ours.to_pylist()] == theirs.to_pylist()
        else:
            assert repr(ours.cast(field.type).to_pylist()) == repr(theirs.to_pylist()), field.name
        if not pa.types.is_nested(field.type) and not field.name.startswith("a,b"):
            assert_finds_each_value(out, field.name)


def test_bounds_never_hide_a_row(lake, out):
    most = Decimal("9" * 28 + "." + "9" * 10)
    ordinary = {
        "long": pa.array([-(2**63), 2**63 - 1, 2**53 + 1]),
        "wide": pa.array([most.copy_negate(), most, Decimal("1e-10")]),
        "single": pa.array([0.1, -0.0, 3e38], pa.float32()),
        "double": pa.array([0.1, 5e-324, -1e300]),
        "text": pa.array(["é" * 200, "", "\U0001f600"]),
        "day": pa.array([dt.date.min, dt.date.max, None]),
        "at": pa.array([-1, 1_700_000_000_000_001, 0], pa.timestamp("us", "UTC")),
        "wall": pa.array([-1, 1_700_000_000_000_001, 0], pa.timestamp("us")),
        "point": pa.array([{"x": 1}, None, {"x": None}]),
    }
    unbounded = {"double": float("nan"), "single": float("inf"), "wall": dt.datetime.max}
    table = pa.table(ordinary)
    table = pa.concat_tables(
        [table, pa.Table.from_pylist([dict([x]) for x in unbounded.items()], table.schema)]
    )
    run_plain("create", lake / "t", lake.file(table.append_column("n", [range(6)])), "--partition-by", "n")
    export(lake / "t", out)
    stats = [json.loads(add["stats"]) for add in actions(out, 0, "add")]
    assert ["minValues" in file for file in stats] == 3 * [True] + 3 * [False]
    for column in ordinary.keys() - {"double", "point"}:
        assert_finds_each_value(out, column)
    dataset, double, x = DeltaTable(out).to_pyarrow_dataset(), pc.field("double"), pc.field("point", "x")
    for wanted in (double.is_nan(), double == 0.1, double > 0, double < 0, x == 1, x.is_null()):
        assert dataset.count_rows(wanted) == table.filter(wanted).num_rows > 0, wanted
    for where in (
        "long = 9007199254740993",
        "wide > 0 AND wide < 1",
        "point['x'] = 1",
        "text > 'éz' AND text < 'ê'",
    ):
        assert sql(DeltaTable(out), where).num_rows == 1, where


ODD = [
    "a b",
    "a/b",
    "%41",
    "a+b",
    "x=y",
    "..",
    "é#?:*\\",
    " ",
    "\n",
    "null",
    "é" * 400,
    "é" * 399 + "e",
    None,
]
PARTITIONS = {
    "_odd =text": (pa.array(ODD), True),
    "int": (pa.array([-(2**63), 0, None]), True),
    "unsigned": (pa.array([2**64 - 1, 0], pa.uint64()), True),
    "bool": (pa.array([True, False, None]), True),
    "decimal": (pa.array([Decimal("1.50"), Decimal("0.05"), None]), True),
    "date": (pa.array([dt.date.min, dt.date.max, None]), True),
    "wall": (pa.array([-1, 1_700_000_000_123, None], pa.timestamp("ms")), True),
    "duration": (pa.array([-1, 90], pa.duration("s")), True),
    "empty": (pa.array(["", "a", None]), False),
    "hive": (pa.array(["__HIVE_DEFAULT_PARTITION__", None]), False),
    "negative": (pa.array([Decimal("-1.50"), Decimal("-0.05")]), False),
    "binary": (pa.array([b"\xff", b"a"]), False),
    "instant": (pa.array([1, 0], pa.timestamp("us", "UTC")), False),
}


@pytest.mark.parametrize("name", PARTITIONS)
def test_partition_values_are_exact_or_stay_in_the_files(lake, out, name):
    values, is_partition = PARTITIONS[name]
    source = pa.table({"id": range(len(values)), name: values})
    run_plain("create", lake / "t", lake.file(source), "--partition-by", name)
    assert ("not a partition column" in export(lake / "t", out).stderr) != is_partition
    delta = DeltaTable(out)
    assert delta.metadata().partition_columns == [name] * is_partition
    for found in (delta.to_pyarrow_dataset().to_table(), sql(delta)):
        assert found.cast(source.schema).sort_by("id").equals(source)
    assert_finds_each_value(out, name)
    assert "nothing has changed" in export(lake / "t", out).stdout


def test_partition_columns_follow_what_delta_can_hold(lake, out):
    write_csv("create", lake / "t", "a,b x,y", "--partition-by", "a,b")
    export(lake / "t", out)
    assert DeltaTable(out).metadata().partition_columns == ["a"]
    write_csv("append", lake / "t", 'a,b "",z')
    export(lake / "t", out)
    assert DeltaTable(out).metadata().partition_columns == ["b"]
    assert_holds(out, own_rows(lake, "t"))


def test_checkpoints_stand_for_the_log_before_them(lake, out):
    t = lake / "t"
    write_csv("create", t, "id,dt 1,a 2, 3,null", "--partition-by", "dt")
    write_csv("overwrite", t, "id,dt 4,a", "--partitions")
    export(t / "v0", out)
    other = [
        {"txn": {"appId": "007", "version": 7}},
        {"metaData": actions(out, 0, "metaData")[0] | {"name": "theirs", "description": "2026-03-01"}},
    ]
    (out / f"_delta_log/{1:020}.json").write_text("\n".join(map(json.dumps, other)))
    for version in range(2, 21):
        export(t / f"v{1 - version % 2}", out)
        if version % 10 == 0:
            for old in (out / "_delta_log").glob("0*"):
                if int(old.name[:20]) < version:
                    old.unlink()
    assert json.loads((out / "_delta_log/_last_checkpoint").read_text()) == {"version": 20, "size": 25}
    assert_holds(out, own_rows(lake, "t/v1"))
    delta = DeltaTable(out)
    assert delta.transaction_version("007") == 7
    assert (delta.metadata().name, delta.metadata().description) == ("theirs", "2026-03-01")
    assert len(delta.vacuum(retention_hours=0, enforce_retention_duration=False)) == 19
    assert "version 21 has 3 rows; 1 file added, 1 removed, 2 kept" in export(t / "v0", out).stdout


@pytest.mark.parametrize("is_deleted_first", [False, True])
def test_the_export_after_a_purge_erases_the_rows_there_too(lake, out, is_deleted_first):
    t = lake / "t"
    write_csv("create", t, f"id,name,dt 1,a,a 2,{SECRET},a 3,c,{SECRET} 4,d,d", "--partition-by", "dt")
    export(t, out)
    if is_deleted_first:
        run_plain("delete", t, "--where", "id in (2, 3)")
        export(t, out)
    assert holders(out)
    run_plain("purge", t, "--where", "id in (2, 3)", "--yes")
    assert "are erased" in export(t, out).stderr
    assert holders(out) == [] and list(out.glob(f"*{SECRET}*")) == []
    assert_holds(out, pa.table({"id": [1, 4], "name": ["a", "d"], "dt": ["a", "d"]}))

    # The history starts again from there.
    start = DeltaTable(out).version()
    assert "nothing has changed" in export(t, out).stdout
    write_csv("overwrite", t, "id,name,dt 5,e,e")
    assert export(t, out).stderr == ""
    assert DeltaTable(out, version=start).to_pyarrow_dataset().to_table().num_rows == 2
    assert_holds(out, own_rows(lake, "t"))


def test_erasing_takes_another_engines_files_and_spares_the_users(lake, out):
    t = lake / "t"
    write_csv("create", t, f"id,name 1,{SECRET}")
    write_csv("append", t, "id,name 2,b")
    export(t, out)
    assert DeltaTable(out).optimize.compact()["numFilesAdded"] == 1
    mine = shutil.copy(lake.file(people([7])), out / "mine.parquet")
    run_plain("purge", t, "--where", "id = 1", "--yes")
    assert '"mine.parquet" in' in export(t, out).stderr
    assert len(list(out.glob("*.parquet"))) == 2 and mine.exists()
    assert_holds(out, own_rows(lake, "t"))


@pytest.mark.parametrize(("hours_after_purge", "erases"), [(2, False), (-2, True)])
def test_an_earlier_releases_export_is_erased_only_for_a_later_purge(lake, out, hours_after_purge, erases):
    t = lake / "t"
    write_csv("create", t, "id 1 2")
    run_plain("purge", t, "--where", "id = 1", "--yes")
    export(t, out)
    (commit,) = out.glob("_delta_log/*.json")
    actions = [json.loads(line) for line in commit.read_text().splitlines()]
    del actions[0]["commitInfo"]["lakefsMount"]["purges"]
    (metadata,) = [action["metaData"] for action in actions if "metaData" in action]
    metadata["createdTime"] += hours_after_purge * 3_600_000
    commit.write_text("".join(json.dumps(action) + "\n" for action in actions))

    write_csv("append", t, "id 3")
    export(t, out)
    assert commit.exists() != erases
    assert_holds(out, own_rows(lake, "t"))


def test_other_folders_are_refused(lake, out):
    t = lake / "t"
    for name in "tu":
        write_csv("create", lake / name, "id 1")
    (out / "dt=1").mkdir(parents=True)
    (out / "dt=1/mine.parquet").write_text("mine")
    assert_refused(t, out, 'holds "dt=1/mine.parquet" and is not a Delta table')
    assert_refused(t, out / "dt=1/mine.parquet", "is not a folder")
    write_deltalake(lake.work / "theirs", pa.table({"id": [1]}))
    export(lake / "u", lake.work / "u")
    for name in ("theirs", "u"):
        assert_refused(t, lake.work / name, "was not published from this table")
    (lake.work / "link").symlink_to(lake.dir)
    assert_refused(t, lake.work / "link/_data/new", "is in the lake")
    assert_refused(t, lake.mount(binary=BINARY) / "t/write/staging/new", "is in the mount")
    assert "local folder" in export(t, "-", status=2).stderr


def set_property(name):
    return lambda delta: delta.alter.set_table_properties({name: "true"})


@pytest.mark.parametrize(
    "change, phrase",
    [
        (lambda delta: write_deltalake(delta, people([7]), mode="append"), "another writer in version 1"),
        (lambda delta: delta.delete("dt = '20260301'"), "another writer in version 1"),
        (lambda delta: delta.alter.add_constraint({"small": "id < 9"}), "checkConstraints"),
        (set_property("delta.enableDeletionVectors"), "does not support"),
        (set_property("delta.appendOnly"), "delta.appendOnly"),
    ],
)
def test_what_another_writer_did_is_not_undone(lake, out, change, phrase):
    run_plain("create", lake / "t", lake.file(people(range(3))), "--partition-by", "dt")
    export(lake / "t", out)
    change(DeltaTable(out))
    run_plain("overwrite", lake / "t", lake.file(people([9])))
    assert_refused(lake / "t", out, phrase)


def test_another_writer_may_rearrange_the_files(lake, out):
    write_csv("create", lake / "t", "id 1")
    write_csv("append", lake / "t", "id 2")
    export(lake / "t", out)
    assert DeltaTable(out).optimize.compact()["numFilesRemoved"] == 2
    write_csv("append", lake / "t", "id 3")
    export(lake / "t", out)
    assert_holds(out, pa.table({"id": [1, 2, 3]}))


def test_failed_killed_and_concurrent_exports(lake, out):
    t = lake / "t"
    run_plain("create", t, lake.file(people(range(30))), "--partition-by", "dt")
    export(t, out)
    # This is what a first export leaves if it is killed.
    (out / f"_delta_log/{0:020}.json").rename(out / "_delta_log/.partial-X")
    for file in out.rglob("*.parquet"):
        file.write_bytes(bytes(file.stat().st_size))
    command = [BINARY, "export", t, out, "--format", "delta"]
    racing = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(4)]
    lines = [process.communicate()[0] for process in racing]
    assert sorted("nothing has changed" in line for line in lines) == [False, True, True, True]
    assert_holds(out, people(range(30)))

    shutil.rmtree(out)
    flip_byte(max(stored(lake.dir, ".parquet")), 10)
    assert_refused(t, out, "damaged")
