"""The actions in pyiceberg, with its catalog in SQLite. It can only copy on write."""

import shutil

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.expressions import In, Reference

from .streams import batches_of

NAME = "bench.t"


class Store:
    def __init__(self, folder: str, config: str) -> None:
        self.folder, self.config = folder, config
        self.catalog = SqlCatalog("bench", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}")
        self.catalog.create_namespace_if_not_exists("bench")
        self.db = duckdb.connect()  # for expressions, as pyiceberg's have no arithmetic

    def load(self, file: str, schema: pa.Schema) -> None:
        # From a whole table, it writes several files at once.
        properties = {"write.parquet.compression-codec": "snappy", "write.target-file-size-bytes": 64 << 20}
        table = self.catalog.create_table(NAME, schema, properties=properties)
        table.append(batches_of(file, schema).read_all())

    def register(self, file: str) -> None:
        self.catalog.create_table(NAME, pq.read_schema(file)).add_files([shutil.copy(file, self.folder)])

    def append(self, commits: list[pa.Table]) -> None:
        table = self.catalog.load_table(NAME)
        for rows in commits:
            table.append(rows)

    def upsert(self, file: str, key: str) -> None:
        table, rows = self.catalog.load_table(NAME), pq.read_table(file)
        if self.config == "upsert":
            table.upsert(rows, join_cols=[key])
        else:
            table.overwrite(rows, overwrite_filter=In(term=Reference(key), values=rows[key].to_pylist()))

    def overwrite_with(self, query: str) -> None:
        self.db.register("stored", self.read())
        self.catalog.load_table(NAME).overwrite(self.db.sql(query).to_arrow_table())

    def update(self, note: str, where: str) -> None:
        self.overwrite_with(f"SELECT * REPLACE (if({where}, {note}, note) AS note) FROM stored")

    def delete(self, where: str) -> None:
        self.overwrite_with(f"FROM stored WHERE ({where}) IS NOT TRUE")

    def read(self) -> pa.Table:
        return self.catalog.load_table(NAME).scan().to_arrow()

    def count(self, version: str | None = None) -> int:
        snapshot = self.catalog.load_table(NAME).snapshots()[int(version) if version else -1]
        assert snapshot.summary
        return int(snapshot.summary.additional_properties["total-records"])
