"""The actions in a DuckDB database file, which is changed in place.

The table has no primary key, because one makes every kind of upsert slower.
"""

import duckdb
import pyarrow as pa


class Store:
    def __init__(self, folder: str, config: str) -> None:
        self.folder, self.config = folder, config
        self.db = duckdb.connect()
        self.db.execute("SET enable_progress_bar = false")
        # A commit is durable once it is in the log, so the checkpoint can wait for close.
        self.db.execute("SET checkpoint_threshold = '1TB'")

    @property
    def attach(self) -> str:
        return f"ATTACH IF NOT EXISTS '{self.folder}/table.duckdb' AS store (STORAGE_VERSION 'latest')"

    def opened(self) -> duckdb.DuckDBPyConnection:
        return self.db.execute(self.attach)

    def close(self) -> None:
        self.db.close()

    def load(self, file: str, schema: pa.Schema) -> None:
        rows = "read_csv($1, types = {dt: 'VARCHAR'})" if file.endswith(".csv") else "read_parquet($1)"
        self.opened().execute(f"CREATE TABLE store.t AS FROM {rows}", [file])

    def append(self, commits: list[pa.Table]) -> None:
        db = self.opened()
        for rows in commits:
            db.from_arrow(rows).insert_into("store.t")

    def upsert(self, file: str, key: str) -> None:
        db, given = self.opened(), f"read_parquet('{file}')"
        if self.config == "merge":
            actions = "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"
            db.execute(f"MERGE INTO store.t USING {given} AS given USING ({key}) {actions}")
        else:
            delete = f"DELETE FROM store.t WHERE {key} IN (SELECT {key} FROM {given})"
            db.execute(f"BEGIN; {delete}; INSERT INTO store.t FROM {given}; COMMIT")

    def update(self, note: str, where: str) -> None:
        self.opened().execute(f"UPDATE store.t SET note = {note} WHERE {where}")

    def delete(self, where: str) -> None:
        self.opened().execute(f"DELETE FROM store.t WHERE {where}")

    def read(self) -> pa.Table:
        self.db.execute("SET preserve_insertion_order = false")
        return self.opened().sql("FROM store.t").to_arrow_table()

    def count(self) -> int:
        return int(self.opened().execute("SELECT count(*) FROM store.t").fetchall()[0][0])
