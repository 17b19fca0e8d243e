"""Iceberg tables that Spark writes with a Hadoop catalog, attached, imported and compared with its rows."""

import itertools

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from foreign import assert_diff_leads, assert_filter_finds, assert_versions, bag, commits_of, read
from harness import BINARY, run_plain

from engines.spark import iceberg_jars
from engines.spark.session import running, spark, sql

COLUMNS = """
    id, id % 2 = 0 AS flag, int(id) AS n, float(id / 3) AS f, id / 7 AS d,
    cast(id / 4 AS decimal(9, 2)) AS price,
    cast(id / 4 AS decimal(38, 10)) AS wide, if(id % 5 = 0, NULL, concat('name ', id)) AS s,
    binary(string(id)) AS bytes, date_add(date '1500-01-01', int(id % 3)) AS day,
    timestamp_micros(id * 1000003) AS at, timestamp_ntz '2026-03-01 12:00:00.123456' AS local,
    array(id, NULL) AS list, map('k', named_struct('x', id)) AS map, named_struct('a', int(id)) AS struct,
    element_at(array('eu', 'a/b=c é', NULL), int(id % 3) + 1) AS region
"""
MERGE_ON_READ = ", ".join(f"'write.{kind}.mode' = 'merge-on-read'" for kind in ("delete", "update", "merge"))
NAMES = (f"t{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warehouse")
    settings = {
        "spark.driver.extraClassPath": ":".join(map(str, iceberg_jars())),
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.hadoop": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.hadoop.type": "hadoop",
        "spark.sql.catalog.hadoop.cache-enabled": "false",
        "spark.sql.catalog.hadoop.warehouse": f"file://{folder}",
        "spark.sql.defaultCatalog": "hadoop",
    }
    with running(settings):
        yield folder


class Source:
    def __init__(self, warehouse, lake):
        name = next(NAMES)
        self.name, self.folder, self.lake = f"db.{name}", warehouse / "db" / name, lake

    def run(self, *statements):
        for statement in statements:
            sql(statement.replace("$t", self.name)).collect()

    def rows(self, snapshot=None):
        return sql(f"SELECT * FROM {self.name} {f'VERSION AS OF {snapshot}' if snapshot else ''}").toArrow()

    def check(self):
        """Attaches the table as t, imports it, and compares each version. Returns the mount."""
        run_plain("attach", self.lake / "t", self.folder)
        run_plain("import", self.lake / "copy", self.folder, "--history")
        mount = self.lake.mount(binary=BINARY)
        versions = [*(self.rows(commit["instant"]) for commit in commits_of(mount / "t")[:-1]), self.rows()]
        for name in "t", "copy":
            assert_versions(mount / name, versions)
        assert_diff_leads(mount / "t", 0, len(versions) - 1)
        run_plain("check", self.lake.dir)
        return mount


@pytest.fixture
def source(warehouse, lake):
    return Source(warehouse, lake)


@pytest.mark.parametrize(
    "properties",
    [
        "'format-version' = '1', 'write.metadata.compression-codec' = 'gzip'",
        f"{MERGE_ON_READ}, 'write.delete.granularity' = 'partition', 'write.avro.compression-codec' = 'zstd'",
        MERGE_ON_READ,
        f"{MERGE_ON_READ}, 'format-version' = '3'",
    ],
    ids=["v1", "deletes by partition", "deletes by file", "deletion vectors"],
)
def test_row_level_writes_and_schema_changes(source, lake, properties):
    source.run(
        f"""CREATE TABLE $t PARTITIONED BY (region) TBLPROPERTIES ({properties})
            AS SELECT {COLUMNS} FROM range(60)""",
        f"INSERT INTO $t SELECT {COLUMNS} FROM range(60, 90)",
        "DELETE FROM $t WHERE id % 7 = 0",
        "ALTER TABLE $t RENAME COLUMN s TO name",
        "ALTER TABLE $t ALTER COLUMN n TYPE bigint",
        "ALTER TABLE $t ALTER COLUMN price TYPE decimal(20, 2)",
        "ALTER TABLE $t DROP COLUMN d",
        "ALTER TABLE $t ADD COLUMNS (d string, struct.b int)",
        """MERGE INTO $t t USING (SELECT id FROM range(85, 95)) s ON t.id = s.id
           WHEN MATCHED AND s.id = 87 THEN DELETE
           WHEN MATCHED THEN UPDATE SET d = 'merged'
           WHEN NOT MATCHED THEN INSERT (id, region) VALUES (s.id, 'new')""",
        "ALTER TABLE $t ALTER COLUMN f TYPE double",
    )
    table = source.check() / "t"
    assert [(c["inserted"], c["deleted"]) for c in commits_of(table)] == [
        (60, 0),
        (30, 0),
        (0, 13),
        (9, 5),
        (0, 0),
    ]
    for where in (
        "n >= 80",
        "region = 'a/b=c é'",
        "region IS NULL",
        "name < 'name 2'",
        "price > 20",
        "d IS NULL",
    ):
        assert_filter_finds(lake, table, where, sql(f"SELECT * FROM {source.name} WHERE {where}").count())


def test_transforms_a_changed_spec_maintenance_and_a_replaced_table(source):
    source.run(
        f"""CREATE TABLE $t PARTITIONED BY (bucket(2, id), days(at), truncate(2, s))
            TBLPROPERTIES ({MERGE_ON_READ}) AS SELECT {COLUMNS} FROM range(50)""",
        *(f"ALTER TABLE $t ADD PARTITION FIELD {column}" for column in ("day", "local", "flag")),
        f"INSERT INTO $t SELECT {COLUMNS} FROM range(50, 56)",
        "DELETE FROM $t WHERE id % 7 = 0",
        "CALL system.rewrite_manifests('$t')",
        "CALL system.rewrite_data_files(table => '$t', options => map('rewrite-all', 'true'))",
    )
    table = source.check() / "t"
    head = len(commits_of(table)) - 1
    source.run(
        "REPLACE TABLE $t AS SELECT 'text' AS id, 1 AS other",
        "CALL system.expire_snapshots(table => '$t', older_than => timestamp '9999-01-01')",
    )
    assert (table / "version").read_text() == f"{head + 1}\n"
    assert bag(read(table / "latest")) == bag(source.rows())
    assert not (table / "v0").exists()


def test_equality_deletes(source, lake):
    """Only Flink's SQL writes them, so they are committed here through Iceberg's Java API."""
    source.run(
        "CREATE TABLE $t (id int NOT NULL, name string)",
        "ALTER TABLE $t SET IDENTIFIER FIELDS id",
        "INSERT INTO $t VALUES (1, 'a'), (2, NULL), (3, 'c'), (4, 'd')",
    )
    iceberg = spark()._jvm.org.apache.iceberg
    table = iceberg.hadoop.HadoopTables().load(str(source.folder))

    def described(builder, **columns):
        fields = {"id": (pa.int32(), "1"), "name": (pa.string(), "2")}
        schema = pa.schema(
            pa.field(n, fields[n][0], metadata={"PARQUET:field_id": fields[n][1]}) for n in columns
        )
        path = lake.file(pa.table(columns, schema))
        builder.withPath(str(path)).withFileSizeInBytes(path.stat().st_size)
        return builder.withRecordCount(pq.read_metadata(path).num_rows).build()

    def deletes(field_id, **columns):
        ids = spark().sparkContext._gateway.new_array(spark()._jvm.int, 1)
        ids[0] = field_id
        return described(
            iceberg.FileMetadata.deleteFileBuilder(table.spec()).ofEqualityDeletes(ids), **columns
        )

    upserted = described(iceberg.DataFiles.builder(table.spec()), id=[1], name=["new"])
    table.newRowDelta().addDeletes(deletes(1, id=[1, 3])).addRows(upserted).commit()
    table.newRowDelta().addDeletes(deletes(2, name=[None])).commit()
    commits = commits_of(source.check() / "t")
    assert [(c["inserted"], c["updated"], c["deleted"]) for c in commits] == [(4, 0, 0), (0, 1, 1), (0, 0, 1)]


def test_a_folder_of_hive_partitions_that_was_added(source, lake):
    files = lake.work / "hive"
    rows = (
        sql(f"SELECT {COLUMNS} FROM range(10)")
        .drop("day", "at", "region")
        .selectExpr("*", "int(id % 2) AS p")
    )
    rows.write.partitionBy("p").parquet(str(files))
    rows.limit(0).writeTo(source.name).partitionedBy("p").create()
    source.run(
        f"CALL system.add_files('$t', '`parquet`.`{files}`')", "ALTER TABLE $t RENAME COLUMN s TO name"
    )
    assert read(source.check() / "t/latest").num_rows == 10


def test_a_variant_is_json_and_orc_is_refused(source, lake):
    source.run(
        """CREATE TABLE $t TBLPROPERTIES ('format-version' = '3') AS SELECT parse_json('{"a":[1]}') AS v"""
    )
    run_plain("attach", lake / "t", source.folder)
    table = lake.mount(binary=BINARY) / "t"
    assert read(table / "latest")["v"].to_pylist() == ['{"a":[1]}']
    source.run("REPLACE TABLE $t TBLPROPERTIES ('write.format.default' = 'orc') AS SELECT 1 AS id")
    assert 'files in the format "ORC"' in run_plain("show", lake / "t", status=1).stderr
