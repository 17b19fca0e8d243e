"""Finds the objects that a local lake keeps in its metadata, by reading bbolt's pages."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

PAGE, HEADER, ELEMENT, BRANCH = 4096, 16, 16, 1


@dataclass(frozen=True)
class InlineObject:
    """Stands in for the Path that the object would have as a file."""

    path: Path
    database: Path = field(compare=False)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def suffix(self) -> str:
        return self.path.suffix

    def relative_to(self, folder: Path) -> Path:
        return self.path.relative_to(folder)

    def find(self, data: bytes) -> slice:
        return dict(entries(data))[f"O{self.path.parent.name}/{self.name}".encode()]

    def read_bytes(self) -> bytes:
        data = self.database.read_bytes()
        return data[self.find(data)]

    def write_bytes(self, damaged: bytes) -> None:
        """Overwrites the object in place, as a disk would."""
        place = self.find(self.database.read_bytes())
        assert len(damaged) == place.stop - place.start
        with open(self.database, "r+b") as file:
            file.seek(place.start)
            file.write(damaged)


def entries_under(data: bytes, page: int) -> Iterator[tuple[bytes, slice]]:
    kind, count = struct.unpack_from("HH", data, page + 8)
    for at in range(page + HEADER, page + HEADER + count * ELEMENT, ELEMENT):
        if kind == BRANCH:
            yield from entries_under(data, PAGE * struct.unpack_from("Q", data, at + 8)[0])
        else:
            _, offset, key_size, size = struct.unpack_from("4I", data, at)
            value = at + offset + key_size
            yield data[at + offset : value], slice(value, value + size)


def entries(data: bytes) -> Iterator[tuple[bytes, slice]]:
    """Yields each key of a bbolt file's one bucket, and where its value lies."""
    newest = max(0, PAGE, key=lambda page: struct.unpack_from("Q", data, page + 64))
    ((_, bucket),) = entries_under(data, PAGE * struct.unpack_from("Q", data, newest + 32)[0])
    (root,) = struct.unpack_from("Q", data, bucket.start)
    return entries_under(data, PAGE * root if root else bucket.start + 16)


def inline_objects(lake: Path) -> set[InlineObject]:
    database = lake / "_meta/meta.db"
    keys = [key for key, _ in entries(database.read_bytes())] if database.exists() else []
    return {InlineObject(lake / "_data" / key[1:].decode(), database) for key in keys if key.startswith(b"O")}
