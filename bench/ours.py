"""Does the jobs with lakefs-mount."""

from functools import partial
from pathlib import Path
from typing import Literal

from .checks import expected, require
from .jobs import Job
from .lake import BINARY, Lake
from .mount import mounted
from .peers import FOLDER_READER
from .rivals import run_worker
from .timing import Cost, Trial, time_command

Way = Literal["command", "api", "mount"]
USUAL_WAY: dict[str, Way] = {"append": "api", "count": "api", "read": "mount"}


class Ours:
    def __init__(self, work: Path, *create_flags: str) -> None:
        work.mkdir(exist_ok=True)
        self.work, self.create_flags = work, create_flags

    def trial(self, job: Job, key: str = "", way: Way | None = None) -> Trial:
        way = way or USUAL_WAY.get(job.action, "command")
        start = self.lake_after(job.after, key) if job.after else Lake(self.work / "nothing")
        copy = self.folder(job, key, way)
        if job.action in ("count", "read"):
            return lambda: self.look(job, way, start.copy_to(copy))
        return start.trial(copy, partial(self.write, job, key, way), job.leaves(), job.short)

    def lake_after(self, job: Job, key: str = "") -> Lake:
        """Returns the lake that a job has left, after doing it if need be."""
        folder = self.folder(job, key, USUAL_WAY.get(job.action, "command"))
        if not folder.exists():
            self.trial(job, key)()
        return Lake(folder)

    def folder(self, job: Job, key: str, way: Way) -> Path:
        return self.work / f"{job.name}-{key or 'keyless'}-{way}"

    def write(self, job: Job, key: str, way: Way, lake: Lake) -> Cost:
        match job.action, job.words:
            case "load" | "register", _:
                (file,) = job.files()
                # The peers are told too that this column is text, though it looks like a date.
                schema = ["--schema", "dt string"] if file.suffix == ".csv" else []
                return lake.run("create", file, *schema, *(["--key", key] if key else []), *self.create_flags)
            case "update", (note, where):
                return lake.run("update", "--set", f"note = {note}", "--where", where)
            case "delete", (where,):
                return lake.run("delete", "--where", where)
            case "compact", _:
                return lake.compact()
            case "upsert", _ if way == "api":
                return lake.call_api("upsert-file", *job.files())[0]
            case "append", _:
                return append_each(job.files(), way, lake)
        return lake.run(job.action, *job.files())

    def look(self, job: Job, way: Way, lake: Lake) -> Cost:
        if way == "mount":
            with mounted(lake) as mount:
                cost = run_worker(FOLDER_READER, "", job, mount.table, self.work)
                return Cost(cost.seconds, mount.peak_bytes())
        (version,), wanted = job.words, expected(job.leaves()).rows
        if way == "command":
            return lake.count(f"t VERSION AS OF {version}", wanted)
        cost, rows = lake.call_api("count", version)
        require(f"the row count of v{version}", rows, wanted)
        return cost


def append_each(files: list[Path], way: Way, lake: Lake) -> Cost:
    if way == "api":
        cost, _ = lake.call_api("append-files", *files)
    elif way == "command":
        names = "\0".join(map(str, files))
        cost, _ = time_command("xargs", "-0", "-n1", BINARY, "append", lake.table, stdin=names)
    else:
        with mounted(lake) as mount:
            cost, _ = time_command("cp", *files, mount.table / "write" / "append")
            cost = Cost(cost.seconds, mount.peak_bytes())
    require("the number of commits", lake.info()["version"], len(files))
    return cost
