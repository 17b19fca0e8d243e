"""Spark has no Delta connector here, but it must be able to read what one would open."""

import json

import pyarrow as pa
from deltalake import DeltaTable
from harness import run_plain
from pyspark.sql.types import StructType
from samples import every_type

from engines.spark.session import read, rows, spark


def test_the_files_of_an_export_have_the_types_of_its_log(lake):
    source = every_type().append_column("half (16)", pa.array([1, 2, None, 0.5]).cast(pa.float16()))
    source = source.drop([name for name in source.column_names if name.startswith("at ns")])
    run_plain("create", lake / "t", lake.file(source))
    run_plain("delete", lake / "t", "--where", "id = 3")
    out = lake.work / "out"
    for version in range(11):
        run_plain("export", lake / f"t/v{version % 2}", out, "--format", "delta")

    log = read(out / f"_delta_log/{10:020}.checkpoint.parquet")
    assert rows(log.where("protocol IS NOT NULL"), "protocol.readerFeatures") == [(["timestampNtz"],)]
    ((path,),) = rows(log.where("add IS NOT NULL"), "add.path")
    ((columns,),) = rows(log.where("metaData IS NOT NULL"), "metaData.schemaString")
    declared = spark().createDataFrame([], StructType.fromJson(json.loads(columns)))
    assert read(out / path).dtypes == declared.dtypes
    expected = DeltaTable(out).to_pyarrow_dataset().to_table()
    assert read(out / path).toArrow().cast(expected.schema).equals(expected)
