"""HDFS on loopback. Each node is a process of its own, so that a test can kill it."""

import json
import os
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path
from shutil import copytree
from typing import Any
from urllib.parse import quote, urlencode
from urllib.request import ProxyHandler, Request, build_opener
from xml.sax.saxutils import escape

from servers import Server, free_ports

from engines.hdfs import jars, kerberos
from engines.install import QUICK_JVM

SERVICE = "lakes"
SUPERUSER = "hdfs"
GROUP = "lakes"
REALM = "LAKES.TEST"
BLOCK_BYTES = 4 << 20  # so that a test's file has several blocks

SETTINGS = {
    "dfs.blocksize": BLOCK_BYTES,
    "dfs.heartbeat.interval": 1,
    "dfs.ls.limit": 7,  # so that a test's listing has several pages
    "dfs.namenode.safemode.extension": 0,
    "dfs.namenode.resource.du.reserved": 0,
    "dfs.ha.tail-edits.period": 1,
    "dfs.datanode.hostname": "localhost",
    "dfs.datanode.address": "127.0.0.1:0",
    "dfs.datanode.http.address": "127.0.0.1:0",
    "dfs.datanode.ipc.address": "127.0.0.1:0",
    "fs.trash.interval": 60,
    "hadoop.security.group.mapping": "org.apache.hadoop.security.NullGroupsMapping",
    "hadoop.user.group.static.mapping.overrides": f"lake={GROUP};spark={GROUP};alice=supergroup",
    "ipc.client.connect.retry.interval": 200,
}
LOGGING = """
log4j.rootLogger=WARN,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.SimpleLayout
"""


def send(request: Request) -> bytes:
    with build_opener(ProxyHandler({})).open(request, timeout=60) as reply:
        body: bytes = reply.read()
    return body


class Listener(Server):
    def __init__(self, folder: Path, port: int, command: list[Any], env: dict[str, str]) -> None:
        folder.mkdir(exist_ok=True)
        self.port = port
        super().__init__(folder, command, env=env)

    def is_ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Realm:
    """A Kerberos server, with a keytab for the cluster and another for the user alice."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder, (port,) = folder, free_ports(1)
        (folder / "krb5.conf").write_text(f"""
[libdefaults]
    default_realm = {REALM}
    dns_lookup_kdc = false
    dns_lookup_realm = false
    udp_preference_limit = 1
[realms]
    {REALM} = {{
        kdc = 127.0.0.1:{port}
    }}
""")
        (folder / "kdc.conf").write_text(f"""
[kdcdefaults]
    kdc_listen = 127.0.0.1:{port}
    kdc_tcp_listen = 127.0.0.1:{port}
[realms]
    {REALM} = {{
        database_name = {folder}/principals
        key_stash_file = {folder}/stash
    }}
[dbmodules]
    db_module_dir = {kerberos()}/lib/krb5/plugins/kdb
""")
        self.env = {"KRB5_CONFIG": f"{folder}/krb5.conf", "KRB5_KDC_PROFILE": f"{folder}/kdc.conf"}
        self.run("sbin/kdb5_util", "create", "-s", "-P", os.urandom(16).hex())
        for name, principal in [("hdfs", "hdfs/localhost"), ("hdfs", "HTTP/localhost"), ("alice", "alice")]:
            self.run("sbin/kadmin.local", "addprinc", "-randkey", principal)
            self.run("sbin/kadmin.local", "ktadd", "-k", self.keytab(name), principal)
        self.server = Listener(folder, port, [kerberos() / "sbin/krb5kdc", "-n"], self.env)

    def keytab(self, name: str) -> str:
        return str(self.folder / f"{name}.keytab")

    def run(self, program: str, *args: Any) -> None:
        subprocess.run([kerberos() / program, *args], env=self.env, check=True, stdout=subprocess.DEVNULL)

    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {
            "hadoop.security.authentication": "kerberos",
            "dfs.block.access.token.enable": "true",
            "dfs.web.authentication.kerberos.principal": f"HTTP/localhost@{REALM}",
            "ignore.secure.ports.for.testing": "true",  # or the web pages would need TLS
        }
        for node in ("namenode", "datanode"):
            settings[f"dfs.{node}.kerberos.principal"] = f"hdfs/_HOST@{REALM}"
            settings[f"dfs.{node}.keytab.file"] = self.keytab("hdfs")
        return settings


class Cluster(ExitStack):
    """A name service. With two name nodes, it has high availability through a shared folder of edits."""

    def __init__(self, folder: Path, nodes: int, realm: Realm | None = None, **settings: Any) -> None:
        super().__init__()
        self.folder, self.realm, self.url = folder, realm, f"hdfs://{SERVICE}"
        self.ports, self.web_ports, self.active = free_ports(nodes), free_ports(nodes), 0
        self.is_ha = nodes > 1
        settings |= SETTINGS | (realm.settings() if realm else {})
        settings |= {"fs.defaultFS": self.url, "dfs.nameservices": SERVICE, "dfs.replication": nodes}
        for i in range(nodes):
            suffix = f"{SERVICE}.n{i}" if self.is_ha else SERVICE
            settings[f"dfs.namenode.rpc-address.{suffix}"] = f"localhost:{self.ports[i]}"
            settings[f"dfs.namenode.http-address.{suffix}"] = f"localhost:{self.web_ports[i]}"
        if self.is_ha:
            provider = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
            settings[f"dfs.ha.namenodes.{SERVICE}"] = ",".join(f"n{i}" for i in range(nodes))
            settings[f"dfs.client.failover.proxy.provider.{SERVICE}"] = provider
            settings["dfs.namenode.shared.edits.dir"] = (folder / "edits").as_uri()
        else:
            settings["fs.defaultFS"] = f"hdfs://localhost:{self.ports[0]}"
        self.conf = folder / "conf"
        for pages in ("hdfs", "datanode", "static"):  # which a node needs, and the jars lack
            (self.conf / "webapps" / pages).mkdir(parents=True)
        (self.conf / "log4j.properties").write_text(LOGGING)
        for file, is_hdfs in (("core-site.xml", False), ("hdfs-site.xml", True)):
            properties = "".join(
                f"<property><name>{name}</name><value>{escape(str(value))}</value></property>\n"
                for name, value in settings.items()
                if name.startswith("dfs.") == is_hdfs
            )
            (self.conf / file).write_text(f"<configuration>\n{properties}</configuration>\n")

    def environment(self) -> dict[str, str]:
        """Returns what a client needs, less any Kerberos credentials."""
        user = (
            {"KRB5_CONFIG": self.realm.env["KRB5_CONFIG"]} if self.realm else {"HADOOP_USER_NAME": SUPERUSER}
        )
        return {"HADOOP_CONF_DIR": str(self.conf)} | user

    def java(self, main: str, *args: str, **settings: Any) -> list[str]:
        flags = [*QUICK_JVM, "-Xmx512m", "-Djava.net.preferIPv4Stack=true", f"-Djava.io.tmpdir={self.folder}"]
        flags.append("--add-opens=java.base/java.lang=ALL-UNNAMED")  # for WebHDFS
        if self.realm:
            flags.append(f"-Djava.security.krb5.conf={self.realm.env['KRB5_CONFIG']}")
        defined = [f"-D{name}={value}" for name, value in settings.items()]
        return [
            "java",
            *flags,
            "-cp",
            f"{self.conf}:{jars()}/*",
            f"org.apache.hadoop.{main}",
            *defined,
            *args,
        ]

    def start(self) -> None:
        self.env = {"PATH": os.environ["PATH"]} | self.environment()

        def name_node(i: int, *args: str) -> list[str]:
            own = {"dfs.namenode.name.dir": self.folder / f"name{i}/dfs", "dfs.nameservice.id": SERVICE}
            ha = {"dfs.ha.namenode.id": f"n{i}"} if self.is_ha else {}
            return self.java("hdfs.server.namenode.NameNode", *args, **own, **ha)

        self.run(name_node(0, "-format", "-nonInteractive"))
        for i in range(1, len(self.ports)):
            copytree(self.folder / "name0", self.folder / f"name{i}")
        self.name_nodes = [self.launch(f"name{i}", port, name_node(i)) for i, port in enumerate(self.ports)]
        self.data_nodes = []
        for i, port in enumerate(free_ports(len(self.ports))):
            own = {
                "dfs.datanode.data.dir": self.folder / f"data{i}/dfs",
                "dfs.datanode.address": f"127.0.0.1:{port}",
            }
            self.data_nodes.append(
                self.launch(f"data{i}", port, self.java("hdfs.server.datanode.DataNode", **own))
            )
        for node in self.name_nodes + self.data_nodes:
            node.start()
        self.wait_for_data_nodes()
        if self.is_ha:
            self.activate(0)

    def launch(self, name: str, port: int, command: list[str]) -> Listener:
        node = Listener(self.folder / name, port, command, self.env)
        self.callback(node.stop)
        return node

    def run(self, command: list[str]) -> None:
        done = subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def activate(self, i: int) -> None:
        """Makes a name node the active one. Any other must be dead or a standby."""
        self.run(self.java("hdfs.tools.DFSHAAdmin", "-transitionToActive", "--forceactive", f"n{i}"))
        self.active = i

    def fetch(self, i: int, path: str, method: str = "GET") -> bytes:
        return send(Request(f"http://127.0.0.1:{self.web_ports[i]}{path}", method=method))

    def wait_for_data_nodes(self) -> None:
        def are_known() -> bool:
            query = "/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState"
            states = [json.loads(self.fetch(i, query))["beans"] for i in range(len(self.ports))]
            return all(state and state[0]["NumLiveDataNodes"] == len(self.data_nodes) for state in states)

        self.data_nodes[0].wait_until(are_known)

    def web(self, method: str, url: str, op: str, **parameters: Any) -> bytes:
        """Makes a request of WebHDFS, so that Hadoop's own code tells what the cluster holds."""
        query = urlencode({"op": op, "user.name": SUPERUSER} | parameters)
        path = quote(url.removeprefix(self.url) or "/")
        return self.fetch(self.active, f"/webhdfs/v1{path}?{query}", method)

    def walk(self, url: str) -> dict[str, dict[str, Any]]:
        """Returns the status of everything below a folder, by URL."""
        found = {}
        for status in json.loads(self.web("GET", url, "LISTSTATUS"))["FileStatuses"]["FileStatus"]:
            found[inner := f"{url}/{status['pathSuffix']}"] = status
            if status["type"] == "DIRECTORY":
                found |= self.walk(inner)
        return found

    def files(self, url: str) -> list[str]:
        return [inner for inner, status in self.walk(url).items() if status["type"] == "FILE"]

    def read(self, url: str) -> bytes:
        return self.web("GET", url, "OPEN")

    def write(self, url: str, data: bytes) -> None:
        target = json.loads(self.web("PUT", url, "CREATE", noredirect="true"))["Location"]
        send(Request(target, data, method="PUT"))

    def upload(self, folder: Path, url: str) -> None:
        for file in filter(Path.is_file, folder.rglob("*")):
            self.write(f"{url}/{file.relative_to(folder)}", file.read_bytes())

    def shell(self, *args: Any) -> None:
        """Runs hdfs dfs."""
        self.run(self.java("fs.FsShell", *map(str, args)))
