"""A Flink process that runs SQL, with a job manager and a task manager inside it."""

import datetime as dt
import json
import subprocess
from pathlib import Path

import pyarrow as pa

from engines.flink import jars
from engines.install import QUICK_JVM

SETTINGS = {
    "execution.runtime-mode": "batch",
    "parallelism.default": "2",
    "table.local-time-zone": "UTC",
    "restart-strategy.type": "none",  # so that no fault hides behind a retry
    "jobmanager.bind-host": "127.0.0.1",
    "taskmanager.bind-host": "127.0.0.1",
    "taskmanager.host": "127.0.0.1",
    "rest.bind-address": "127.0.0.1",
}


class Failed(Exception):
    """A statement has failed."""


class Flink:
    """It runs the statements of the prelude before those of each call."""

    def __init__(self, folder, prelude, env=None):
        self.prelude, self.log = prelude, folder / "flink.log"
        options = [*QUICK_JVM, "-Xmx2g", f"-Djava.io.tmpdir={folder}", "-cp", ":".join(map(str, jars()))]
        options += [f"--add-opens=java.base/java.{name}=ALL-UNNAMED" for name in ("lang", "util", "nio")]
        command = ["java", *options, Path(__file__).with_name("Statements.java")]
        with open(self.log, "a") as log:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=env, cwd=folder)

    def sql(self, *statements, settings=None, background=False):
        """Returns the rows of the last statement, as dicts."""
        request = {
            "settings": SETTINGS | (settings or {}),
            "statements": [*self.prelude, *statements],
            "background": background,
        }
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        reply = json.loads(self.process.stdout.readline() or json.dumps({"error": self.log.read_text()}))
        if "error" in reply:
            raise Failed("\n".join(line for line in reply["error"].splitlines() if not line.startswith("\t")))
        return reply["rows"]

    def close(self):
        """Ends it as a crash would."""
        self.process.kill()
        self.process.communicate()


def typed(value, type):
    """Returns the Python value of one in a reply, given its Arrow type or a row's schema."""
    if value is None:
        return None
    if isinstance(type, pa.Schema) or pa.types.is_struct(type):
        return {name: typed(item, type.field(name).type) for name, item in value.items()}
    if pa.types.is_map(type):
        return {key: typed(item, type.item_type) for key, item in value.items()}
    if pa.types.is_list(type):
        return [typed(element, type.value_type) for element in value]
    if pa.types.is_timestamp(type):
        return dt.datetime.fromisoformat(value)
    if pa.types.is_date(type):
        return dt.date.fromisoformat(value)
    if pa.types.is_binary(type) or pa.types.is_fixed_size_binary(type):
        return bytes.fromhex(value)
    if pa.types.is_float32(type):
        return pa.scalar(float(value), type).as_py()
    return value
