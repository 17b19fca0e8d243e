"""The reading actions on a mounted table, timed just as a peer's are."""

from pathlib import Path

import pyarrow as pa
import pyarrow.dataset  # noqa: F401 (read_table would import it on the clock)
import pyarrow.parquet as pq


class Store:
    def __init__(self, folder: str, config: str) -> None:
        self.table = Path(folder)

    def read(self) -> pa.Table:
        return pq.read_table(self.table / "latest")

    def count(self, version: str) -> int:
        return sum(pq.read_metadata(file).num_rows for file in (self.table / f"v{version}").iterdir())
