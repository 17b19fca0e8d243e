"""A Hive in one process, which listens on no port."""

import itertools
import os
import subprocess
from pathlib import Path
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.parquet as pq

from engines.hive import jars, java
from engines.install import QUICK_JVM


class QueryFailed(Exception):
    """Hive refused a statement, or failed to run it."""


class Hive:
    def __init__(self, folder):
        self.folder, self.numbers = folder, itertools.count()
        settings = {
            "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
            "datanucleus.schema.autoCreateAll": "true",
            "hive.metastore.schema.verification": "false",
            "hive.metastore.warehouse.dir": folder / "warehouse",
            "hive.exec.scratchdir": folder / "scratch",
            "hive.server2.enable.doAs": "false",
            "hive.server2.logging.operation.enabled": "false",
            "hive.stats.autogather": "false",
            "hive.stats.column.autogather": "false",
            "hadoop.tmp.dir": folder / "hadoop",
            "hive.parquet.date.proleptic.gregorian": "true",  # only for what Hive writes
            "hive.parquet.write.int64.timestamp": "true",
            "hive.user.install.directory": folder / "user",
            "hive.execution.engine": "tez",
            "tez.staging-dir": folder / "tez",
            "tez.local.mode": "true",
            "tez.local.mode.without.network": "true",
            "tez.runtime.optimize.local.fetch": "true",
            "tez.ignore.lib.uris": "true",
            "tez.am.tez-ui.webservice.enable": "false",
        }
        entries = (
            f"<property><name>{name}</name><value>{escape(str(value))}</value></property>"
            for name, value in settings.items()
        )
        (folder / "hive-site.xml").write_text(f"<configuration>{''.join(entries)}</configuration>")
        subprocess.run(
            [java() / "javac", "-d", folder, Path(__file__).with_name("Statements.java")], check=True
        )

        # hive-exec holds the releases of other libraries that Hive needs, so it comes first.
        classes = ":".join(map(str, [folder, *jars().glob("hive-exec-*.jar"), *sorted(jars().glob("*.jar"))]))
        flags = [*QUICK_JVM, "-Xmx2g", "-Duser.timezone=UTC", f"-Djava.io.tmpdir={folder}", "-cp", classes]
        answers, writer = os.pipe()
        command = [java() / "java", *flags, "Statements", f"/dev/fd/{writer}"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[writer], cwd=folder)
        os.close(writer)
        self.answers = open(answers, encoding="utf-8")

    def sql(self, statement):
        """Returns the first column of the result, as text."""
        self.process.stdin.write(f"{statement}\n".encode())
        self.process.stdin.flush()
        outcome, *values = self.answers.readline().rstrip("\n").split("\t")
        if outcome != "ok":
            raise QueryFailed(outcome or "Hive has ended")
        return values

    def new_name(self):
        return f"t{next(self.numbers)}"

    def rows(self, select):
        """Has a job write a query's rows to Parquet, which keeps their values exact, and reads that."""
        name = self.new_name()
        self.sql(f"CREATE TABLE {name} STORED AS PARQUET LOCATION '{self.folder / name}' AS {select}")
        files = [file for file in (self.folder / name).glob("[!._]*") if file.stat().st_size]
        tables = [pq.read_table(file) for file in files]
        return pa.concat_tables(tables).to_pylist(maps_as_pydicts="strict") if tables else []

    def close(self):
        self.process.kill()
        self.process.communicate()
        self.answers.close()
