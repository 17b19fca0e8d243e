"""The actions in Delta Lake, whose writer has two engines."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

from .streams import batches_of


class Store:
    def __init__(self, folder: str, config: str) -> None:
        self.folder, self.engine = folder, config

    def load(self, file: str, schema: pa.Schema) -> None:
        write_deltalake(self.folder, batches_of(file, schema), engine=self.engine)

    def append(self, commits: list[pa.Table]) -> None:
        table = DeltaTable(self.folder)
        for rows in commits:
            write_deltalake(table, rows, mode="append", engine=self.engine)

    def upsert(self, file: str, key: str) -> None:
        plan = DeltaTable(self.folder).merge(
            pq.read_table(file), f"stored.{key} = given.{key}", source_alias="given", target_alias="stored"
        )
        plan = plan.when_matched_update_all().when_not_matched_insert_all()
        plan.execute()

    def update(self, note: str, where: str) -> None:
        DeltaTable(self.folder).update({"note": note}, predicate=where)

    def delete(self, where: str) -> None:
        DeltaTable(self.folder).delete(where)

    def compact(self) -> None:
        DeltaTable(self.folder).optimize.compact()

    def read(self) -> pa.Table:
        return DeltaTable(self.folder).to_pyarrow_table()

    def count(self, version: str | None = None) -> int:
        table = DeltaTable(self.folder, version=int(version) if version else None)
        return int(pc.sum(table.get_add_actions().column("num_records")).as_py())
