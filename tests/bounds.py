"""A table of many types, whose deleted rows hold the extremes, all the nulls or all the values."""

import datetime as dt
import functools
import math
import re
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
from harness import run_plain

GROUP_ROWS, GROUPS = 16_384, 3  # a load joins smaller row groups
LOWEST, LOW, HIGH, HIGHEST = range(4)  # only deleted rows have the first and the last
LONG = "é" * 70  # longer than a stored bound

# Each type's four values, in order. The outer two have bytes that occur nowhere by chance.
VALUES = {
    "int32": (pa.int32(), [-0x5A1B2C3D, -1, 1, 0x5B2C3D4E]),
    "int64": (pa.int64(), [-0x5A1B2C3D4E5F6071, 2**40, 2**41, 0x5B2C3D4E5F607182]),
    "double": (pa.float64(), [-math.pi, -0.0, 0.0, math.e]),
    "nan": (pa.float64(), [-math.tau, 1.5, math.nan, math.sqrt(7)]),
    "lost_nan": (pa.float32(), [-math.pi, 0.0, 2.5, math.nan]),
    "text": (pa.string(), ["!zq7-forget-me", "b", "c", "~zq7-forget-me"]),
    "long_text": (pa.string(), [f"!zq7-forget-me{LONG}", f"b{LONG}", f"c{LONG}", f"~zq7-forget-me{LONG}"]),
    "long_prefix": (pa.string(), [f"{LONG}!zq7-forget-me", f"{LONG}b", f"{LONG}c", f"{LONG}~zq7-forget-me"]),
    "decimal9": (pa.decimal128(9, 2), list(map(Decimal, ["-7654321.09", "-0.01", "0.01", "8765432.19"]))),
    "decimal30": (pa.decimal128(30, 2), list(map(Decimal, ["-" + "123" * 9, "-0.01", "0.01", "456" * 9]))),
    "time": (
        pa.timestamp("us"),
        [dt.datetime(year, 2, 3, 4, 5, 6, 789) for year in (1801, 1969, 2026, 2199)],
    ),
}

# For each kind of column, the values that deleted rows and kept rows take in turn.
KINDS = {
    "lost_bounds": ([LOWEST, HIGHEST, None], [LOW, HIGH, None]),
    "lost_nulls": ([None], [LOW, HIGH]),
    "lost_values": ([LOWEST, HIGHEST], [None]),
}
ONE_SIDED = {
    "lost_min": ([LOWEST], [LOW, HIGH]),
    "lost_max": ([HIGHEST], [LOW, HIGH]),
    "lost_neither": ([LOW], [LOW, HIGH]),
    "became_constant": ([LOWEST, HIGHEST, None], [LOW]),
}
COLUMNS = {f"{name}_{kind}": (*VALUES[name], *KINDS[kind]) for name in VALUES for kind in KINDS}
COLUMNS |= {f"int64_{kind}": (*VALUES["int64"], *picks) for kind, picks in ONE_SIDED.items()}
COLUMNS |= {
    "bool_lost_true": (pa.bool_(), [False, False, False, True], [HIGHEST], [LOW, None]),
    "bool_lost_false": (pa.bool_(), [False, True, True, True], [LOWEST, None], [LOW]),
}
DELETED = f"id >= {GROUP_ROWS} AND id % 7 = 0"  # the first row group stays whole


@functools.cache
def rows():
    """Returns the rows that are loaded, and those that the delete leaves."""
    ids = range(GROUP_ROWS * GROUPS)
    deleted = pa.array(i >= GROUP_ROWS and i % 7 == 0 for i in ids)
    columns = {"id": pa.array(ids)}
    for name, (type, values, lost, kept) in COLUMNS.items():
        lost, kept = (pa.array((picks * len(ids))[: len(ids)], pa.int8()) for picks in (lost, kept))
        columns[name] = pa.array(values, type).take(pc.if_else(deleted, lost, kept))
    table = pa.table(columns)
    return table, table.filter(pc.invert(deleted))


def create(lake, **options):
    """Loads the table t as version 0, deletes from it, and returns the rows that are left."""
    table, left = rows()
    run_plain("create", lake / "t", lake.file(table, row_group_size=GROUP_ROWS, **options))
    run_plain("delete", lake / "t", "--where", DELETED)
    return left


def low_value(name):
    """Returns the least value that a column can have left, at which range filters divide its rows."""
    return COLUMNS[name][1][LOW]


def as_text(answers):
    """Makes NaN equal NaN. Of two zeros, a reader may take either for the least."""
    return [re.sub(r"-0\.0\b", "0.0", repr(answer)) for answer in answers]
