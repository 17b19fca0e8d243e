"""500 columns"""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from ..checks import scan
from ..jobs import jobs_on
from ..lake import Lake
from ..mount import mounted
from ..ours import Ours
from ..readers import read_part
from ..setting import Setting
from ..timing import Cost, Trial
from .pair import Pair

GROUPS = 50  # of ten columns


class Shaped:
    """A table with as many values as --rows rides have, in more columns and fewer rows."""

    def __init__(self, setting: Setting, groups: int) -> None:
        self.rides = replace(setting.rides, rows=setting.rides.rows // groups, columns=10 * groups)
        self.jobs = jobs_on(self.rides)
        self.ours = Ours(setting.work / str(groups))

    @property
    def lake(self) -> Lake:
        return self.ours.lake_after(self.jobs["load"])

    def trial(self, job: str, key: str = "") -> Trial:
        return self.ours.trial(self.jobs[job], key)


def run(setting: Setting) -> None:
    groups, runs = setting.shrunk(GROUPS), setting.runs
    pair = Pair(setting, [Shaped(setting, 1), Shaped(setting, groups)])
    pair.time_trials("load", lambda s: s.trial("load"), runs)
    pair.time_trials(
        "10-row upsert", lambda s: s.trial("upsert_10", "id"), setting.rounds(short=True), groups
    )
    pair.time_trials("1% upsert", lambda s: s.trial("upsert_id", "id"), runs)
    # An update stores whole rows, and so as many values in both tables.
    pair.time_trials("update of one column in 1% of the rows", lambda s: s.trial("update"), runs)
    with ExitStack() as stack:
        mounts = {shaped: stack.enter_context(mounted(shaped.lake)) for shaped in pair.subjects}

        def read(columns: str, shaped: Shaped) -> Cost:
            select = f"SELECT {columns}"
            return read_part(f"{select} {scan(mounts[shaped].latest)}", f"{select} {shaped.rides.loaded}")

        pair.time("DuckDB on one column of the mount", partial(read, "fare"), runs, 1 / groups)
        pair.time("DuckDB on all columns", partial(read, "*"), runs)
    sizes = (f"{s.rides.columns} columns, {s.rides.rows:,} rows" for s in pair.subjects)
    pair.print("The same number of values in more columns", sizes)
