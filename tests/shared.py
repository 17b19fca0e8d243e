"""Lakes on the servers of scripts/servers, and folders that stand for the machines which share them."""

import json
import os
import re
import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import quote, urlsplit

import pyarrow.parquet as pq
import pytest
from harness import BINARY, Lake, run, run_plain, write_csv
from proxies import PostgresProxy, S3Proxy
from servers import PROGRAMS


def need_servers():
    if "LAKEFS_MOUNT_TEST_POSTGRES" not in os.environ:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs to be run by scripts/servers")


def at_once(*actions):
    with ThreadPoolExecutor(len(actions)) as pool:
        return [future.result() for future in [pool.submit(action) for action in actions]]


def pairs(folder):
    """Returns the rows of a table that Machine.create has made."""
    rows = pq.read_table(folder).to_pydict()
    return sorted(zip(rows["id"], rows["v"], strict=True))


def csv(rows):
    return "id,v\n" + "".join(f"{key},{value}\n" for key, value in rows.items())


class Machine(Lake):
    """A lake's folder, and the environment of those who use it."""

    def __init__(self, work, env):
        work.mkdir()
        super().__init__(work)
        self.env = env

    def run(self, *args, **options):
        return run_plain(*args, **{"env": self.env, "timeout": 120} | options)

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def history(self, table="t"):
        return self.json("history", self / table)

    def write(self, command, text, *flags, table="t", **options):
        return write_csv(command, self / table, text, *flags, **{"env": self.env} | options)

    def create(self, rows, *flags):
        self.write("create", csv(rows), "--schema", "id int64, v string", "--key", "id", *flags)

    def rows(self, path="t"):
        return sorted((row["id"], row["v"]) for row in self.json("show", self / path, "--limit", 1000))

    def start_upsert(self, rows, *flags):
        self.inputs += 1
        (file := self.work / f"input{self.inputs}.csv").write_text(csv(rows))
        command = [BINARY, "upsert", self / "t", file, *flags]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, env=self.env, stdout=pipe, stderr=pipe, text=True)

    def mount(self, *flags, binary=BINARY):
        return super().mount(*flags, binary=binary, env=self.env)


class Site(ExitStack):
    """A schema and a prefix that nobody else uses. It ends its machines' mounts and proxies."""

    def __init__(self, work, env=os.environ):
        super().__init__()
        self.work, self.env, self.name = work, dict(env), f"lake_{secrets.token_hex(6)}"
        self.database = env["LAKEFS_MOUNT_TEST_POSTGRES"]
        self.meta = f"{self.database}?schema={self.name}"
        self.data = f"{env['LAKEFS_MOUNT_TEST_S3']}/{self.name}"

    def folder(self, **env):
        """Returns a machine that has no lake yet. It lacks the variables that are None."""
        env = {name: value for name, value in (self.env | env).items() if value is not None}
        return self.own(Machine(self.work / f"machine-{secrets.token_hex(4)}", env))

    def machine(self, *flags, meta=None, **env):
        machine = self.folder(**env)
        machine.run("init", machine.dir, "--meta", meta or self.meta, "--data", self.data, *flags)
        return machine

    def distant(self, timeout=None):
        """Returns a machine that reaches the servers through its proxies, postgres and s3."""
        port = urlsplit(self.database).port
        postgres = self.own(PostgresProxy(port))
        s3 = self.own(S3Proxy(urlsplit(self.env["AWS_ENDPOINT_URL"]).port))
        meta = self.meta.replace(f":{port}/", f":{postgres.port}/") + "&sslmode=disable"
        machine = self.machine(meta=meta, AWS_ENDPOINT_URL=f"http://127.0.0.1:{s3.port}")
        machine.postgres, machine.s3 = postgres, s3
        if timeout:
            machine.env["LAKEFS_MOUNT_TIMEOUT"] = timeout
        return machine

    def own(self, thing):
        self.callback(thing.close)
        return thing

    def sql(self, *statements):
        commands = [word for statement in statements for word in ("-c", statement)]
        flags = ["-XAtq", "-v", "ON_ERROR_STOP=1", "-d", self.database]
        return run(*flags, *commands, binary=PROGRAMS / "psql", env=self.env).stdout.splitlines()

    def request(self, method, url, body=None):
        """Asks the S3 server about an s3:// URL, with none of the product's code."""
        curl = ["curl", "--fail", "--silent", "--show-error", "--noproxy", "*", "--request", method]
        curl += ["--aws-sigv4", "aws:amz:us-east-1:s3", "--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        curl += ["--user", "{AWS_ACCESS_KEY_ID}:{AWS_SECRET_ACCESS_KEY}".format(**self.env)]
        curl += ["--header", "content-type: application/octet-stream", "--data-binary", "@-"] * bool(body)
        url = url.replace("s3:/", self.env["AWS_ENDPOINT_URL"], 1)
        return subprocess.run([*curl, url], input=body, stdout=subprocess.PIPE, check=True).stdout

    def objects(self, suffix=""):
        """Returns the URLs of all that start as the lake's prefix does."""
        bucket = self.env["LAKEFS_MOUNT_TEST_S3"]
        listing = self.request("GET", f"{bucket}?list-type=2&prefix={quote(self.name)}").decode()
        assert "<IsTruncated>false<" in listing
        keys = re.findall("<Key>(.*?)</Key>", listing)
        return {f"{bucket}/{key}" for key in keys if key.endswith(suffix) and not key.endswith("/")}
