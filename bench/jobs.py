"""The jobs that lakefs-mount and its peers all do, and the rows that each must leave."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .workload import BATCH, Rides

NEW_NOTE, UPDATED, DELETED = "note || '-x'", "id % 100 = 0", "id % 100 = 1"
COMMITS = 1000


@dataclass(frozen=True)
class Job:
    name: str
    action: str
    after: "Job | None"  # whose table it starts from
    # These are functions so that only the inputs of the chosen jobs are generated.
    leaves: Callable[[], str]
    files: Callable[[], list[Path]] = list
    words: tuple[str, ...] = ()  # the action's other arguments
    short: bool = False


def jobs_on(rides: Rides, commits: int = COMMITS) -> dict[str, Job]:
    load = Job("load", "load", None, lambda: rides.loaded, lambda: [rides.base])

    def upsert(name: str, file: Callable[[], Path], key: str, short: bool = False) -> Job:
        return Job(name, "upsert", load, lambda: rides.upserted(file()), lambda: [file()], (key,), short)

    upsert_id = upsert("upsert_id", lambda: rides.one_percent, "id")
    append = Job(
        "append_1000", "append", load, lambda: rides.appended(commits * BATCH), lambda: rides.batches(commits)
    )
    old = commits // 2
    jobs = [
        load,
        Job("register", "register", None, load.leaves, load.files),
        Job("load_csv", "load", None, lambda: rides.csv_rows, lambda: [rides.csv]),
        upsert_id,
        upsert("upsert_token", lambda: rides.one_percent, "token"),
        upsert("upsert_10", lambda: rides.ten_changes, "id", short=True),
        Job("update", "update", load, lambda: rides.updated(NEW_NOTE, UPDATED), words=(NEW_NOTE, UPDATED)),
        Job("delete", "delete", load, lambda: rides.without(DELETED), words=(DELETED,)),
        Job("read", "read", upsert_id, upsert_id.leaves),
        append,
        Job("open_old", "count", append, lambda: rides.appended(old * BATCH), words=(str(old),), short=True),
        Job("compact", "compact", append, append.leaves),
    ]
    return {job.name: job for job in jobs}
