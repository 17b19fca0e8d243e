"""Runs lakefs-mount serve for the tests of every engine."""

import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path
from string import Template

BINARY = Path(__file__).resolve().parent.parent / "bin" / "lakefs-mount"


class Catalog:
    """The catalog of a lake's folder, on a free port of loopback. As a context manager, it must end cleanly.

    Engines take the settings that it has printed, in which it is named lake. Those of Spark, Trino and
    pyiceberg read the token from a variable, so their processes need the variables of env.
    """

    def __init__(self, lake, *flags, env=None, binary=BINARY):
        self.env = dict(env or os.environ)
        self.stderr = tempfile.NamedTemporaryFile("a+", prefix="lakefs-mount-serve-", suffix=".log")
        command = [binary, "serve", lake, "--listen", "0", "--json", *map(str, flags)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=self.stderr, env=self.env)
        with self.process.stdout as output:
            line = output.readline()
        assert line, self.log()
        self.printed = json.loads(line)
        self.uri = self.printed["uri"]
        self.token = self.find_token("token_file", "LAKEFS_MOUNT_TOKEN")
        self.read_token = self.find_token("read_token_file", "LAKEFS_MOUNT_READ_TOKEN")
        self.env["LAKEFS_MOUNT_TOKEN"] = self.token

    def find_token(self, file, variable):
        return Path(self.printed[file]).read_text().strip() if file in self.printed else self.env[variable]

    def settings(self, engine):
        """Returns the printed text for Spark, Trino, Flink, pyiceberg or DuckDB, with $NAME filled in."""
        (text,) = (each["text"] for each in self.printed["settings"] if each["engine"] == engine)
        return Template(text).safe_substitute(self.env)

    def properties(self, engine):
        """Returns the settings of Spark or Trino as a dict."""
        return dict(line.split("=", 1) for line in self.settings(engine).splitlines())

    def log(self):
        return Path(self.stderr.name).read_text()

    def close(self):
        with self.stderr:
            try:
                self.process.send_signal(signal.SIGTERM)
                assert self.process.wait(60) == 0, self.log()
            finally:
                self.process.kill()
            assert "DATA RACE" not in self.log() and "panic" not in self.log(), self.log()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
