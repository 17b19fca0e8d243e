"""changes of schema, and the reads after them"""

from functools import partial

from ..jobs import jobs_on
from ..lake import Lake, command
from ..mount import mounted
from ..ours import Ours
from ..readers import first_read, read
from ..report import Cell, progress, times
from ..setting import Setting
from ..timing import take_turns

READERS = ["DuckDB", "pandas", "polars"]
# The flags, the columns that result, and whether only metadata changes.
ALTERS = {
    "add a column": (("--add", "email string"), "*, NULL::VARCHAR AS email", True),
    "widen the key": (("--type", "id=decimal(21,2)"), "* REPLACE (id::DECIMAL(21, 2) AS id)", True),
    "convert a column to string": (("--type", "ts=string"), "* REPLACE (strftime(ts, '%xT%X') AS ts)", False),
    "convert the key to string": (("--type", "id=string"), "* REPLACE (id::VARCHAR AS id)", False),
}


def run(setting: Setting) -> None:
    keyed = Ours(setting.work).lake_after(jobs_on(setting.rides)["load"], "id")
    altered = Lake(setting.work / "altered")
    alters: list[list[Cell]] = []
    reads: list[list[Cell]] = []
    for label, (flags, columns, short) in ALTERS.items():
        progress(label)
        rows = f"SELECT {columns} {setting.rides.loaded}"
        trial = keyed.trial(altered.folder, command("alter", *flags), rows, short)
        alters.append([label, take_turns({label: trial}, setting.rounds(short))[label]])
        if short:  # the stored files still have the older schema
            first, later = zip(*read_ratios(setting, altered, rows), strict=True)
            reads += [[f"{label}: first read", *first], [f"{label}: later reads", *later]]
    setting.report.table("Changes of schema, in a table with a key", ["alter", "cost"], alters)
    setting.report.table("Reads after them, against native files", ["after", *READERS], reads)


def read_ratios(setting: Setting, lake: Lake, rows: str) -> list[tuple[str, str]]:
    """Returns for each reader the ratio of a first read and of later ones."""
    folder = lake.export(setting.work / "native")
    ratios = []
    # With a cache of its own, this mount does not spare the first reads their work.
    with mounted(lake, "--cache-dir", setting.work / "cache") as warm:
        for reader in READERS:
            read(reader, warm.latest, rows)
            trials = {
                "native": partial(read, reader, folder, rows),
                "first": partial(first_read, reader, lake, rows),
                "later": partial(read, reader, warm.latest, rows),
            }
            native, first, later = (cost.seconds for cost in take_turns(trials, setting.runs).values())
            ratios.append((times(first / native), times(later / native)))
    return ratios
