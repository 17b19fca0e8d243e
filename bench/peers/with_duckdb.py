"""The actions without a table store: DuckDB writes one Parquet file again for each change."""

import os

import duckdb
import pyarrow as pa


class Store:
    def __init__(self, folder: str, config: str) -> None:
        self.file = os.path.join(folder, "table.parquet")
        self.db = duckdb.connect()
        self.db.execute("SET enable_progress_bar = false; SET preserve_insertion_order = false")

    def replace_with(self, query: str, **files: str) -> None:
        files["next"] = f"{self.file}.next"
        self.db.execute(f"COPY ({query}) TO $next (FORMAT parquet, COMPRESSION snappy)", files)
        os.rename(files["next"], self.file)

    def load(self, file: str, schema: pa.Schema) -> None:
        if file.endswith(".csv"):
            self.replace_with("FROM read_csv($given, types = {dt: 'VARCHAR'})", given=file)
        else:
            self.replace_with("FROM read_parquet($given)", given=file)

    def upsert(self, file: str, key: str) -> None:
        others = f"FROM read_parquet($stored) AS a ANTI JOIN read_parquet($given) AS b ON a.{key} = b.{key}"
        self.replace_with(f"{others} UNION ALL FROM read_parquet($given)", stored=self.file, given=file)

    def update(self, note: str, where: str) -> None:
        columns = f"* REPLACE (CASE WHEN {where} THEN {note} ELSE note END AS note)"
        self.replace_with(f"SELECT {columns} FROM read_parquet($stored)", stored=self.file)

    def delete(self, where: str) -> None:
        self.replace_with(f"FROM read_parquet($stored) WHERE ({where}) IS NOT TRUE", stored=self.file)

    def read(self) -> pa.Table:
        return self.db.read_parquet(self.file).to_arrow_table()

    def count(self) -> int:
        return len(self.db.read_parquet(self.file))
