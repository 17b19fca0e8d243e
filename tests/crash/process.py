"""Runs the binary, to its end or until it is killed."""

import json
import shlex
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

BINARY = Path(__file__).resolve().parents[2] / "bin" / "lakefs-mount"
PATIENCE = 60  # seconds, after which a process is taken to hang
FIRST_GUESS = 0.02  # seconds that a command is thought to take, until it has been timed
# Chance seldom hits a commit, so this share of kills follows the first write to the metadata.
AIMED_SHARE = 1 / 3

Command = Sequence[str | Path]


class Fault(Exception):
    """The lake broke a promise."""


def expect(holds: object, problem: str) -> None:
    if not holds:
        raise Fault(problem)


def run(*args: str | Path) -> str:
    return run_program([BINARY, *args])


def ask(*args: str | Path) -> Any:
    return json.loads(run(*args, "--json"))


def run_program(command: Command) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    expect(done.returncode == 0, describe(command, done.returncode, done.stdout + done.stderr))
    return done.stdout


def describe(command: Command, status: int, output: str) -> str:
    return f"{shlex.join(map(str, command))} ended with status {status}:\n{output[-2000:]}"


class Ending(NamedTuple):
    killed: bool  # while the command was running
    acknowledged: bool


class Killer:
    """Times one kind of command, and kills at a random moment of a run as long as a recent one."""

    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.durations: deque[float] = deque(maxlen=5)

    def await_moment(self, has_ended: threading.Event, lake: Path | None) -> None:
        duration = self.rng.choice(self.durations or [FIRST_GUESS])
        if lake and self.rng.random() < AIMED_SHARE:
            metadata, deadline = lake / "_meta/meta.db", time.monotonic() + PATIENCE
            before = metadata.stat().st_mtime_ns
            while metadata.stat().st_mtime_ns == before and time.monotonic() < deadline:
                if has_ended.wait(0.0001):
                    return
            has_ended.wait(duration * self.rng.uniform(0, 0.12))
        else:  # late moments weigh more, as a process first starts up and reads, and only then writes
            has_ended.wait(duration * self.rng.triangular(0, 1, 1))

    def strike(
        self, command: Command, lake: Path | None = None, server: subprocess.Popen[bytes] | None = None
    ) -> Ending:
        """Runs a command and kills it, or else its server. lake is where it will commit."""
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            start, has_ended = time.perf_counter(), watch(process)
            try:
                self.await_moment(has_ended, lake)
                if in_time := has_ended.is_set():
                    self.durations.append(time.perf_counter() - start)
                else:
                    (server or process).kill()
                output, errors = process.communicate(timeout=PATIENCE)
            finally:
                process.kill()
        killed = not in_time and (server or process).wait() == -signal.SIGKILL
        expect(killed or process.returncode == 0, describe(command, process.returncode, errors))
        return Ending(killed, acknowledged=process.returncode == 0 or output != "")

    def repeat(self, command: Command, committed: bool) -> str:
        """Runs a command again. Its time counts if all the work was left."""
        start = time.perf_counter()
        output = run_program(command)
        if not committed:
            self.durations.append(time.perf_counter() - start)
        return output


def watch(process: subprocess.Popen[str]) -> threading.Event:
    # Popen.wait with a timeout polls, at intervals longer than most steps of a commit.
    has_ended = threading.Event()

    def wait() -> None:
        process.wait()
        has_ended.set()

    threading.Thread(target=wait, daemon=True).start()
    return has_ended


class Outcome(NamedTuple):
    killed: bool
    committed: bool | None  # None if there was nothing to commit
