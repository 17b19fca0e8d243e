"""Installs and tests the engines that its arguments name, and says which of them passed."""

import argparse
import importlib
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import servers

from engines.install import REPO, Refused

NAMES = ["spark", "trino", "flink", "hive", "mapreduce", "delta-spark", "pyiceberg", "duckdb", "hdfs"]


def test(name, arguments):
    """Returns the outcome for one engine."""
    package = name.replace("-", "_")
    engine = importlib.import_module(f"engines.{package}")
    try:
        python = engine.install() or sys.executable
    except Refused as error:
        return f"NOT TESTED: {error}"
    tests = getattr(engine, "TESTS", [f"tests/engines/{package}"])
    with ExitStack() as stack:
        started = stack.enter_context(servers.running()) if getattr(engine, "SERVERS", False) else ()
        # With CI set, a test fails if a part is missing, where it would otherwise skip.
        env = servers.environment(*started) | {"AWS_EC2_METADATA_DISABLED": "true", "CI": "true"}
        command = [python, "-m", "pytest", *tests, *arguments]
        tests = stack.enter_context(subprocess.Popen(command, cwd=REPO, env=env, start_new_session=True))
        stack.callback(tests.send_signal, signal.SIGINT)  # on which its fixtures stop the engine
        return "passed" if tests.wait() == 0 else "FAILED"


def main(words):
    split = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser("scripts/engines", "%(prog)s [NAME...] [-- PYTEST ARGUMENTS]")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    names = parser.parse_args(words[:split]).names or NAMES
    for name in set(names) - set(NAMES):
        parser.error(f"there is no engine {name}; choose from {', '.join(NAMES)}")
    outcomes = []
    for name in names:
        start = time.monotonic()
        outcomes.append((name, test(name, words[split + 1 :]), time.monotonic() - start))
    print()
    for name, outcome, seconds in outcomes:
        print(f"{name:12} {seconds:5.0f} s  {outcome}")
    return any(outcome != "passed" for _, outcome, _ in outcomes)


if __name__ == "__main__":
    os.environ.pop("PYTHONPATH", None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    sys.exit(main(sys.argv[1:]))
