"""Generates the inputs: a table of taxi rides, and changes to it.

A row follows from its id and its revision alone, so SQL can say what any series of writes must leave.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow.parquet as pq

from .checks import connect, literal, scan
from .cleanup import scratch_in
from .report import progress

BATCH = 10  # rows in a small commit
STATUSES = ["completed", "cancelled", "completed", "no_show"]
NOTES = ["waiting at door ", "ring the bell at ", "left luggage ticket, ", "meet at bay "]


def ride_columns(group: int) -> list[str]:
    """Returns ten columns. A wide table has further groups of them, with other names and values."""

    def draw(name: str, choices: int) -> str:
        # Hashed twice, as DuckDB joins the hashes of two values so simply that columns would correlate.
        return f"(hash(hash(id, '{name}{group}')) % {choices})::BIGINT"

    start = "TIMESTAMP '2024-01-01' + to_seconds(id // 2)"
    columns = {
        "id": f"id + {group}",
        "token": f"md5('{group}/' || id)",
        "ts": f"{start} + to_hours(revision)",
        "dt": f"({start})::DATE::VARCHAR",
        "rider": f"'rider-' || {draw('rider', 200_000)}",
        "driver": f"'driver-' || {draw('driver', 20_000)}",
        "fare": f"({draw('fare', 9750)} + 250 + revision * 100) / 100",
        "distance": f"({draw('distance', 4990)} + 10) / 100",
        "status": f"if(revision > 0, 'adjusted', {STATUSES}[{draw('status', 4)} + 1])",
        "note": f"{NOTES}[{draw('note', 4)} + 1] || {draw('number', 1000)}",
    }
    return [f"{value} AS {name}{group or ''}" for name, value in columns.items()]


def ids(start: int, stop: int, revision: str = "0") -> str:
    return f"SELECT id, {revision} AS revision FROM range({start}, {stop}) ids(id)"


def commit_ids(start: int, stop: int, updating: bool) -> str:
    """Returns the ids of some commits of a history, in order. If updating, two in each are of older rows."""
    if not updating:
        return ids(start * BATCH, stop * BATCH)
    first_new, slot = f"range // {BATCH} * {BATCH - 2}", f"range % {BATCH}"
    return f"""
        SELECT if({slot} < 2, {first_new} // ({slot} + 2), {first_new} + {slot} - 2) AS id,
            if({slot} < 2, range // {BATCH}, 0) AS revision
        FROM range({start * BATCH}, {stop * BATCH})
    """


def newest(id_query: str) -> str:
    return f"SELECT id, max(revision) AS revision FROM ({id_query}) GROUP BY id"


def write(query: str, path: Path) -> Path:
    """Writes rows in the format that the name implies. Parquet has DuckDB's defaults, and so snappy."""
    with connect() as db:
        db.execute(f"COPY ({query}) TO {literal(path)} {'(ARRAY)' if path.suffix == '.json' else ''}")
    return path


@dataclass(frozen=True)
class Rides:
    """A table's input files, which are made on first use and stay in the folder for later runs."""

    folder: Path
    rows: int
    columns: int = 10
    rows_per_zone: int = 0  # if not 0, there is also a column `zone` to partition by

    def query(self, id_query: str) -> str:
        columns = [column for group in range(self.columns // 10) for column in ride_columns(group)]
        if self.rows_per_zone:
            columns.append(f"id // {self.rows_per_zone} AS zone")
        return f"SELECT {', '.join(columns)} FROM ({id_query})"

    def file(self, name: str, query: str) -> Path:
        path = self.place(name, query)
        if not path.exists():
            progress(f"generating {name}")
            with scratch_in(self.folder) as unfinished:
                write(query, unfinished / name).rename(path)
        with path.open("rb") as file:  # warms the page cache
            while file.read(1 << 20):
                pass
        return path

    def place(self, name: str, query: str) -> Path:
        # Named for the query, so that a file of another size or an older generator is never taken for it.
        return self.folder / f"{hashlib.sha256(query.encode()).hexdigest()[:12]}-{name}"

    def changes(self, count: int) -> Path:
        """Four fifths update rows from all over the table, and the rest are new."""
        updates = count * 4 // 5
        stride = self.rows // updates
        scattered = f"SELECT range * {stride} + (hash(range) % {stride})::BIGINT, 1 FROM range({updates})"
        new = ids(self.rows, self.rows + count - updates)
        return self.file("changes.parquet", self.query(f"{new} UNION ALL {scattered}") + " ORDER BY id")

    def new_rows(self, count: int) -> str:
        return self.query(ids(2 * self.rows, 2 * self.rows + count))

    def batches(self, commits: int) -> list[Path]:
        """Returns a file of new rows for each commit."""
        query = self.new_rows(commits * BATCH)
        folder = self.place("batches", query)
        names = [f"{commit:06}.parquet" for commit in range(commits)]
        if not folder.exists():
            rows = pq.read_table(self.file("new.parquet", query))
            with scratch_in(self.folder) as unfinished:
                (staged := unfinished / "batches").mkdir()
                for commit, name in enumerate(names):
                    pq.write_table(rows.slice(commit * BATCH, BATCH), staged / name)
                staged.rename(folder)
        return [folder / name for name in names]

    @cached_property
    def base(self) -> Path:
        return self.file("rides.parquet", self.query(ids(0, self.rows)))

    @cached_property
    def empty(self) -> Path:
        return self.file("empty.parquet", self.query(ids(0, 0)))

    @cached_property
    def csv(self) -> Path:
        return self.file("rides.csv", self.csv_rows)

    @cached_property
    def one_percent(self) -> Path:
        return self.changes(max(self.rows // 100, BATCH))

    @cached_property
    def ten_changes(self) -> Path:
        return self.changes(BATCH)

    @cached_property
    def ten_new(self) -> Path:
        return self.file("new.parquet", self.new_rows(BATCH))

    # The rest are queries of the rows that a table must have.

    @property
    def loaded(self) -> str:
        return scan(self.base)

    @property
    def csv_rows(self) -> str:
        return f"{self.loaded} WHERE id < {self.rows * 2 // 5}"

    def appended(self, count: int) -> str:
        return f"{self.loaded} UNION ALL {self.new_rows(count)}"

    def upserted(self, changes: Path) -> str:
        return f"{self.loaded} ANTI JOIN ({scan(changes)}) USING (id) UNION ALL {scan(changes)}"

    def updated(self, note: str, where: str) -> str:
        return f"SELECT * REPLACE (CASE WHEN {where} THEN {note} ELSE note END AS note) {self.loaded}"

    def without(self, where: str) -> str:
        return f"{self.loaded} WHERE NOT ({where})"
