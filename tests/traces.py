"""Finds a value in files, also where it is compressed, or is in no row."""

import zlib

import pyarrow as pa
import pyarrow.parquet as pq
from inline import inline_objects

# No other value in the tests starts like it, so an index block cannot keep a part of it as a shared prefix.
SECRET = "zq7-forget-me-forget-me-forget-me"


def decoded(data):
    """Yields the rows, dictionaries and statistics of a Parquet file."""
    metadata = pq.read_metadata(pa.BufferReader(data))
    leaves = [metadata.schema.column(i).path for i in range(metadata.num_columns)]
    file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=leaves)
    yield metadata.to_dict()
    for group in range(file.num_row_groups):
        for column in file.read_row_group(group).columns:
            for chunk in column.chunks:
                yield (chunk.dictionary if pa.types.is_dictionary(chunk.type) else chunk).to_pylist()


def avro_blocks(data):
    """Yields the inflated blocks of an Avro file, such as an Iceberg manifest. Each ends with one marker."""
    header, *blocks = data.split(data[-16:])[:-1]
    assert b"deflate" in header
    for block in blocks:
        _, last = [i for i, byte in enumerate(block) if byte < 0x80][:2]  # its count and size are varints
        yield zlib.decompress(block[last + 1 :], -zlib.MAX_WBITS)


def has_secret(data):
    if SECRET.encode() in data:
        return True
    if data.startswith(b"Obj\x01"):  # a bound keeps 16 characters
        return any(SECRET[:15].encode() in block for block in avro_blocks(data))
    return data.startswith(b"PAR1") and any(SECRET in repr(part) for part in decoded(data))


def holds_secret(path):
    data = path.read_bytes()
    if SECRET in path.name or SECRET.encode() in data:
        return True
    if path.name == "meta.db":
        return any(map(holds_secret, inline_objects(path.parents[1])))
    return has_secret(data[:-8] if path.suffix == ".merged" else data)  # less its checksum


def leave_in_cache(folder):
    """Adds an entry with the secret, as releases that kept merged row groups on disk have left them."""
    folder.mkdir(exist_ok=True)
    (folder / f"{0:032}.merged").write_text(SECRET * 2)


def holders(*folders):
    return sorted(
        path for folder in folders for path in folder.rglob("*") if path.is_file() and holds_secret(path)
    )
