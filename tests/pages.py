"""Decompresses the pages of a Parquet file, to show what no row of it tells of."""

import io

import pyarrow as pa
import pyarrow.parquet as pq

# Field ids in parquet.thrift.
UNCOMPRESSED_SIZE, COMPRESSED_SIZE, V2_HEADER = 2, 3, 8
DEFINITION_BYTES, REPETITION_BYTES, IS_COMPRESSED = 5, 6, 7


def read_varint(stream):
    number = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
    return number | byte << shift


def read_struct(stream):
    """Reads Thrift's compact protocol, as far as page headers use it. Their integers are not negative."""
    fields, field = {}, 0
    while head := stream.read(1)[0]:
        field = field + (head >> 4) if head >> 4 else read_varint(stream) >> 1
        match head & 0x0F:
            case 1 | 2 as kind:
                fields[field] = kind == 1
            case 4 | 5 | 6:
                fields[field] = read_varint(stream) >> 1
            case 8:
                fields[field] = stream.read(read_varint(stream))
            case 12:
                fields[field] = read_struct(stream)
            case kind:
                raise ValueError(f"a page header has a field of type {kind}")
    return fields


def pages_of(data):
    """Yields the content of each page, dictionaries included."""
    metadata = pq.read_metadata(pa.BufferReader(data))
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            start = chunk.dictionary_page_offset or chunk.data_page_offset
            stream = io.BytesIO(data[start : start + chunk.total_compressed_size])
            while stream.tell() < chunk.total_compressed_size:
                header = read_struct(stream)
                body, v2 = stream.read(header[COMPRESSED_SIZE]), header.get(V2_HEADER, {})
                levels = v2.get(DEFINITION_BYTES, 0) + v2.get(REPETITION_BYTES, 0)
                if chunk.compression == "UNCOMPRESSED" or not v2.get(IS_COMPRESSED, True):
                    yield body
                else:
                    size = header[UNCOMPRESSED_SIZE] - levels
                    yield pa.decompress(body[levels:], size, chunk.compression, asbytes=True)
