"""updates of one row and of all rows"""

from ..jobs import NEW_NOTE, jobs_on
from ..lake import command
from ..ours import Ours
from ..report import Cell, progress
from ..setting import Setting
from ..timing import take_turns

UPDATES = {"one row by `id`": "id = 777", "all rows": "true"}
KEYS = {"no key": "", "key `id`": "id"}


def run(setting: Setting) -> None:
    ours, load = Ours(setting.work), jobs_on(setting.rides)["load"]
    table: list[list[Cell]] = []
    for label, where in UPDATES.items():
        progress(f"updating {label}")
        update = command("update", "--set", f"note = {NEW_NOTE}", "--where", where)
        rows = setting.rides.updated(NEW_NOTE, where)
        trials = {
            key: ours.lake_after(load, key).trial(setting.work / "copy", update, rows)
            for key in KEYS.values()
        }
        table.append([label, *take_turns(trials, setting.runs).values()])
    setting.report.table("Updates", ["update of", *KEYS], table)
