"""Files from apache/parquet-testing, read in place where they are available."""

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import corpus_of, glob, query, run

SPARK_INT96 = "int96_from_spark.parquet"


@pytest.fixture
def corpus():
    return corpus_of("parquet")


def test_every_file_reads_the_same_from_the_mount(corpus, lake, subtests):
    files = [file for file in sorted(corpus.glob("*.parquet")) if file.name != SPARK_INT96]
    assert len(files) >= 29
    for file in files:
        run("create", lake / file.name, file)
    mount = lake.mount()
    for file in files:
        with subtests.test(file.name):
            folder = mount / file.name / "latest"
            ours, theirs = pq.read_table(folder), pq.read_table(file)
            assert ours.schema == theirs.schema
            assert repr(ours.to_pylist()) == repr(theirs.to_pylist())  # as text, since NaN != NaN
            assert query(f"FROM '{glob(folder)}'").num_rows == theirs.num_rows
            assert pl.read_parquet(folder).height == theirs.num_rows


def test_int96_beyond_nanoseconds_keeps_its_values(corpus, lake):
    """pyarrow overflows on the file itself, so these are the values that Spark was given."""
    run("create", lake / "t", corpus / SPARK_INT96)
    column = pq.read_table(lake.mount() / "t/latest")["a"]
    assert column.type == pa.timestamp("us")
    assert column.cast("int64").to_pylist() == [
        1704141296123456,
        1704070800000000,
        253402225200000000,
        1735599600000000,
        None,
        9089380393200000000,
    ]
