"""The actions in DuckLake, with its catalog in a DuckDB file. Its deletes are merged on read."""

import shutil
from importlib.resources import files

import duckdb

from . import with_duckdb

INLINED_ROWS = 100  # smaller inserts and deletes stay in the catalog


class Store(with_duckdb.Store):
    def __init__(self, folder: str, config: str) -> None:
        super().__init__(folder, config)
        extensions = files("duckdb_extension_ducklake") / "extensions" / f"v{duckdb.__version__}"
        self.db.load_extension(str(extensions / "ducklake.duckdb_extension"))

    @property
    def attach(self) -> str:
        options = f"DATA_PATH '{self.folder}/data', DATA_INLINING_ROW_LIMIT {INLINED_ROWS}"
        return f"ATTACH IF NOT EXISTS 'ducklake:{self.folder}/catalog.duckdb' AS store ({options})"

    def register(self, file: str) -> None:
        copy = shutil.copy(file, self.folder)
        db = self.opened()
        db.execute(f"BEGIN; CREATE TABLE store.t AS FROM '{copy}' LIMIT 0")
        db.execute(f"CALL ducklake_add_data_files('store', 't', '{copy}'); COMMIT")

    def compact(self) -> None:
        self.opened().execute("CALL ducklake_flush_inlined_data('store')")

    def count(self, version: str | None = None) -> int:
        if not version:
            return super().count()
        # The load is snapshot 1 here, and version 0 elsewhere.
        query = f"SELECT count(*) FROM store.t AT (VERSION => {int(version) + 1})"
        return int(self.opened().execute(query).fetchall()[0][0])
