"""The actions in Delta Lake. deltalake writes no deletion vectors, so it copies on write."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import (
    ColumnProperties,
    DeltaTable,
    PostCommitHookProperties,
    WriterProperties,
    convert_to_deltalake,
    write_deltalake,
)

from .streams import batches_of

CHECKPOINT_INTERVAL = 100
NO_DICTIONARIES = WriterProperties(
    compression="SNAPPY", default_column_properties=ColumnProperties(dictionary_enabled=False)
)


class Store:
    def __init__(self, folder: str, config: str) -> None:
        self.folder = folder
        # Dictionaries make its writes a quarter slower.
        self.writer = None if config == "defaults" else NO_DICTIONARIES

    def load(self, file: str, schema: pa.Schema) -> None:
        write_deltalake(self.folder, batches_of(file, schema), writer_properties=self.writer)

    def register(self, file: str) -> None:
        shutil.copy(file, self.folder)
        convert_to_deltalake(self.folder)

    def append(self, commits: list[pa.Table]) -> None:
        table, hooks = DeltaTable(self.folder), PostCommitHookProperties(cleanup_expired_logs=False)
        for rows in commits:
            write_deltalake(table, rows, mode="append", post_commithook_properties=hooks)

    def upsert(self, file: str, key: str) -> None:
        # A source that is not streamed gives it the statistics to skip files by.
        plan = DeltaTable(self.folder).merge(
            pq.read_table(file),
            f"stored.{key} = given.{key}",
            source_alias="given",
            target_alias="stored",
            writer_properties=self.writer,
            streamed_exec=False,
        )
        plan.when_matched_update_all().when_not_matched_insert_all().execute()

    def update(self, note: str, where: str) -> None:
        DeltaTable(self.folder).update({"note": note}, predicate=where, writer_properties=self.writer)

    def delete(self, where: str) -> None:
        DeltaTable(self.folder).delete(where, writer_properties=self.writer)

    def compact(self) -> None:
        DeltaTable(self.folder).optimize.compact()

    def read(self) -> pa.Table:
        return pa.table(DeltaTable(self.folder).scan())

    def grow(self, commits: str) -> None:
        """Repeats the first commit, with a file of its own each time. Real appends would take an hour."""
        folder, last = Path(self.folder), int(commits) - 1
        actions = [
            json.loads(line) for line in (folder / f"_delta_log/{0:020}.json").read_text().splitlines()
        ]
        (add,), (info,) = ([action for action in actions if kind in action] for kind in ("add", "commitInfo"))
        first, table = folder / add["add"]["path"], DeltaTable(self.folder)
        for version in range(1, last + 1):
            add["add"]["path"] = f"{version}-{first.name}"
            shutil.copyfile(first, folder / add["add"]["path"])
            (folder / f"_delta_log/{version:020}.json").write_text(f"{json.dumps(add)}\n{json.dumps(info)}")
            if version % CHECKPOINT_INTERVAL == 0:
                table.update_incremental()
                table.create_checkpoint()

    def open(self) -> None:
        DeltaTable(self.folder)

    def count(self, version: str | None = None) -> int:
        table = DeltaTable(self.folder, version=int(version) if version else None)
        return table.count()
