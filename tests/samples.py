import datetime as dt
import uuid
from decimal import Decimal

import pyarrow as pa


def people(ids, day=None):
    ids = list(ids)
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "name": pa.array([f"person {i}" if i % 5 else None for i in ids], pa.string()),
            "dt": pa.array([day or f"2026030{i % 3 + 1}" for i in ids], pa.string()),
        }
    )


def every_type():
    """Four rows of each type: its extremes, and a null where pandas keeps the type."""
    columns = {"id": pa.array([0, 1, 2, 3], pa.int32()), "bool": pa.array([True, False, None, True])}
    for bits in (8, 16, 32, 64):
        half = 2 ** (bits - 1)
        columns[f"int{bits}"] = pa.array([-half, half - 1, 0, -1], f"int{bits}")
        columns[f"uint{bits}"] = pa.array([0, 2 * half - 1, half, 1], f"uint{bits}")
    for kind in ("float32", "float64"):
        columns[kind] = pa.array([-0.0, float("inf"), None, 1.5], kind)
    for digits, scale in ((4, 2), (9, 0), (18, 6), (19, 1), (38, 10)):
        most = Decimal(f"{'9' * digits}e-{scale}")
        values = [most, most.copy_negate(), None, Decimal(0)]
        columns[f"decimal{digits}"] = pa.array(values, pa.decimal128(digits, scale))
    columns |= {
        "string": pa.array(["", "é\x00\n\"'", None, "x" * 300]),
        "binary": pa.array([b"", b"\xff\x00", None, b"\\x41"]),
        "fixed": pa.array([b"abcd", b"\xff" * 4, None, b"\x00" * 4], pa.binary(4)),
        "uuid": pa.array([uuid.UUID(int=i * 2**126).bytes for i in range(3)] + [None], pa.uuid()),
        "date": pa.array([dt.date.min, dt.date.max, None, dt.date(1969, 12, 31)]),
        "time_ms": pa.array([0, 86_399_999, None, 1], pa.time32("ms")),
        "time_us": pa.array([0, 86_399_999_999, None, 1], pa.time64("us")),
        "time_ns": pa.array([0, 86_399_999_999_000, None, 1000], pa.time64("ns")),
        "years": pa.array([dt.datetime.min, dt.datetime.max, None, None], pa.timestamp("us")),
    }
    ticks = [-1, 1_700_000_000_123, None, 0]
    for unit in ("ms", "us", "ns"):
        for zone in (None, "UTC", "Europe/Berlin", "+05:00"):
            columns[f"at {unit} {zone}"] = pa.array(ticks, pa.timestamp(unit, zone))
        columns[f"duration_{unit}"] = pa.array(ticks, pa.duration(unit))
    point = pa.struct([("x", pa.float64()), ("tags", pa.list_(pa.string()))])
    timed = pa.struct([("at", pa.timestamp("us", "Asia/Tokyo")), ("took", pa.duration("ms"))])
    columns |= {
        "duration_s": pa.array([-1, 90, None, 0], pa.duration("s")),
        "list": pa.array([["a", None], [], None, [None]], pa.list_(pa.string())),
        "matrix": pa.array([[[1], [], [2, 3]], [None], None, []], pa.list_(pa.list_(pa.int16()))),
        "struct": pa.array([{"x": 1.0, "tags": ["t"]}, {}, None, {"tags": []}], point),
        "map": pa.array(
            [[("a", {"x": 2.0}), ("b", None)], [], None, [("", {})]], pa.map_(pa.string(), point)
        ),
        "timed": pa.array([[{"at": 1, "took": 2}], [None], None, [{}]], pa.list_(timed)),
    }
    return pa.table(columns)


def people_csv(ids, header="id,name,dt\n"):
    return header + "".join(f"{i},person {i},20260301\n" for i in ids)
