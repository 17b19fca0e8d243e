"""After a delete, a served file's statistics do not mislead Spark."""

import functools

import bounds
import pytest
from bounds import COLUMNS, as_text, low_value
from harness import BINARY
from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from engines.spark.session import read


def answers(path):
    frame = read(path)
    for name, type in frame.drop("id").dtypes:
        column, value = f.col(name), f.lit(str(low_value(name))).cast(type)
        tests = column.isNull(), column.isNotNull(), column <= value, column > value
        counts = [frame.where(test).select(f.lit(i).alias("test")) for i, test in enumerate(tests)]
        yield name, sorted(functools.reduce(DataFrame.union, counts).groupBy("test").count().collect())
    yield frame.select(
        [total(name).cast("string") for name in COLUMNS for total in (f.min, f.max, f.count)]
    ).collect()


@pytest.mark.parametrize(("codec", "dictionaries"), [("snappy", False), ("zstd", True)])
def test_statistics_after_a_delete(lake, codec, dictionaries):
    left = bounds.create(lake, compression=codec, use_dictionary=dictionaries)
    latest = lake.mount(binary=BINARY) / "t/latest"
    assert as_text(answers(latest)) == as_text(answers(lake.file(left, write_statistics=False)))
