"""The actions in Delta Lake, whose writer has two engines."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

from .streams import batches_of

CHECKPOINT_INTERVAL = 100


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
        return int(pc.sum(table.get_add_actions().column("num_records")).as_py())
