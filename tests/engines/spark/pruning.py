"""Checks that the bounds by which Spark skips files are true."""

import functools

from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from engines.spark.session import rows


def assert_no_bound_hides_a_value(frame):
    """Filters each column for its least and its greatest value, with and without skipping of files."""
    types = {name: type for name, type in frame.dtypes if not type.startswith(("array", "map", "struct"))}
    unpruned = frame.select(*types).coalesce(1).localCheckpoint()
    ends = [(name, end(name)) for name in types for end in (f.min, f.max)]
    texts = unpruned.select([f.hex(value.cast("string").cast("binary")) for _, value in ends]).first()
    tests = {
        f"{name} = {text}": f.col(name) == f.unhex(f.lit(text)).cast("string").cast(types[name])
        for (name, _), text in zip(ends, texts, strict=True)
    }
    matches = unpruned.select("id", *tests.values()).collect()
    expected = {(row[0], label) for row in matches for label, yes in zip(tests, row[1:], strict=True) if yes}
    assert {label for _, label in expected} == set(tests)
    found = [frame.where(test).select("id", f.lit(label)) for label, test in tests.items()]
    wrong = set(rows(functools.reduce(DataFrame.union, found))) ^ expected
    assert not wrong, sorted({label for _, label in wrong})
