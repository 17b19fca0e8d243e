"""Spark's own master and workers, each in a process of its own on loopback."""

import contextlib
import json
import os
import signal
import sys
import urllib.request
from pathlib import Path

import pyspark
from servers import Server, free_ports

from engines.install import QUICK_JVM

HOME = Path(pyspark.__file__).parent
WORKERS = 2


class Daemon(Server):
    def __init__(self, folder, kind, *args):
        folder.mkdir()
        self.port, self.page = free_ports(2)
        env = os.environ | {
            "SPARK_HOME": str(HOME),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_DIRS": str(folder),
            "SPARK_DAEMON_JAVA_OPTS": " ".join([*QUICK_JVM, "-Dspark.master.rest.enabled=false"]),
            "PYSPARK_PYTHON": sys.executable,
        }
        program = [HOME / "bin/spark-class", f"org.apache.spark.deploy.{kind.lower()}.{kind}"]
        listen = ["--host", "127.0.0.1", "--port", self.port, "--webui-port", self.page]
        super().__init__(folder, [*program, *listen, *args], env=env)

    def state(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with (
            contextlib.suppress(OSError, ValueError),
            direct.open(f"http://127.0.0.1:{self.page}/json/") as reply,
        ):
            return json.load(reply)
        return {}

    def stop(self):
        """Ends a worker's executors too."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@contextlib.contextmanager
def running(folder):
    """Yields the master's URL."""
    with contextlib.ExitStack() as stack:
        master = Daemon(folder / "master", "Master")
        stack.callback(master.stop)
        master.wait_until(master.state)
        url = f"spark://127.0.0.1:{master.port}"
        for i in range(WORKERS):
            work = folder / f"worker{i}"
            stack.callback(
                Daemon(work, "Worker", "--cores", 1, "--memory", "2g", "--work-dir", work, url).stop
            )
        master.wait_until(lambda: master.state().get("aliveworkers") == WORKERS)
        yield url
