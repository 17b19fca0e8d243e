"""The actions in Lance. Its upserts use an index if the table has one."""

import lance
import pyarrow as pa
import pyarrow.parquet as pq

from .streams import batches_of


class Store:
    def __init__(self, folder: str, config: str) -> None:
        self.folder = folder

    def load(self, file: str, schema: pa.Schema) -> None:
        lance.write_dataset(batches_of(file, schema), self.folder)

    def index(self, key: str) -> None:
        lance.dataset(self.folder).create_scalar_index(key, index_type="BTREE")

    def append(self, commits: list[pa.Table]) -> None:
        dataset = lance.dataset(self.folder)
        for rows in commits:
            dataset = lance.write_dataset(rows, dataset, mode="append")

    def upsert(self, file: str, key: str) -> None:
        plan = lance.dataset(self.folder).merge_insert(on=key)
        plan = plan.when_matched_update_all().when_not_matched_insert_all()
        plan.execute(pq.read_table(file))

    def update(self, note: str, where: str) -> None:
        lance.dataset(self.folder).update({"note": note}, where)

    def delete(self, where: str) -> None:
        lance.dataset(self.folder).delete(where)

    def compact(self) -> None:
        lance.dataset(self.folder).optimize.compact_files()

    def read(self) -> pa.Table:
        return lance.dataset(self.folder).to_table()

    def count(self, version: str | None = None) -> int:
        # The load is version 1 here, and version 0 elsewhere.
        return int(lance.dataset(self.folder, version=int(version) + 1 if version else None).count_rows())
