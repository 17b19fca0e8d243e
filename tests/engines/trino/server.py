"""A Trino of one node on loopback, and a client of its HTTP protocol."""

import base64
import datetime as dt
import json
import struct
import urllib.request
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from servers import Server, free_ports

from engines.trino import prefix

Row = dict[str, Any]

# Reads a scalar from its form in JSON.
SCALARS: dict[str, Callable[[Any], Any]] = {
    "real": lambda value: struct.unpack("f", struct.pack("f", float(value)))[0],
    "double": float,
    "decimal": Decimal,
    "varbinary": base64.b64decode,
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "timestamp": dt.datetime.fromisoformat,
    "timestamp with time zone": lambda value: dt.datetime.fromisoformat(value.replace(" UTC", "Z")),
}


class QueryFailed(Exception):
    """Trino refused a statement, or failed to run it."""


def decode(value: Any, signature: dict[str, Any]) -> Any:
    kind, members = signature["rawType"], [argument["value"] for argument in signature["arguments"]]
    if value is None:
        return None
    if kind == "array":
        return [decode(element, members[0]) for element in value]
    if kind == "map":
        return {decode(key, members[0]): decode(item, members[1]) for key, item in value.items()}
    if kind == "row":
        return [decode(item, member["typeSignature"]) for item, member in zip(value, members, strict=True)]
    return SCALARS[kind](value) if kind in SCALARS else value


def properties(settings: Mapping[str, object]) -> str:
    return "".join(f"{name}={value}\n" for name, value in settings.items())


class Trino(Server):
    """catalogs has the text of each catalog's properties file. Only their connectors are loaded."""

    def __init__(
        self, folder: Path, catalogs: Mapping[str, str], jvm: Iterable[str] = (), **options: Any
    ) -> None:
        home, (port,) = prefix() / "opt/trino-server", free_ports(1)
        self.url = f"http://127.0.0.1:{port}"
        (folder / "etc/catalog").mkdir(parents=True)
        (folder / "plugin").mkdir()
        for name, text in catalogs.items():
            (folder / f"etc/catalog/{name}.properties").write_text(text)
        for plugin in (home / "plugin").iterdir():
            if any(f"connector.name={plugin.name}\n" in text for text in catalogs.values()):
                (folder / "plugin" / plugin.name).symlink_to(plugin)
        settings = {
            "node.environment": "test",
            "node.bind-ip": "127.0.0.1",
            "node.internal-address": "127.0.0.1",
            "http-server.http.port": port,
            "http-server.log.enabled": "false",
            "discovery.uri": self.url,
            "plugin.dir": folder / "plugin",
        }
        (folder / "etc/config.properties").write_text(properties(settings))
        flags = ["-Xmx3G", "-Duser.timezone=UTC", "-Djdk.attach.allowAttachSelf=true", *jvm]
        main = ["-cp", home / "lib/*", "-Dconfig=etc/config.properties", "io.trino.server.TrinoServer"]
        super().__init__(folder, [prefix() / "bin/java", *flags, *main], **options)

    def is_ready(self) -> bool:
        if "SERVER STARTED" not in (self.folder / "log").read_text():
            return False
        try:
            return bool(self.sql("SELECT node_id FROM system.runtime.nodes WHERE state = 'active'"))
        except QueryFailed:
            return False

    def run(self, statement: str) -> tuple[list[Row], dict[str, Any]]:
        """Returns a statement's rows and its statistics."""
        headers = {"X-Trino-User": "test", "X-Trino-Client-Capabilities": "PARAMETRIC_DATETIME"}
        headers |= {"X-Trino-Catalog": "lake", "X-Trino-Schema": "main"}
        request = urllib.request.Request(f"{self.url}/v1/statement", statement.encode(), headers)
        rows = []
        while True:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
                page = json.load(reply)
            if error := page.get("error"):
                raise QueryFailed(messages(error["failureInfo"]))
            for values in page.get("data", []):
                cells = zip(page["columns"], values, strict=True)
                rows.append({column["name"]: decode(v, column["typeSignature"]) for column, v in cells})
            if "nextUri" not in page:
                return rows, page["stats"]
            request = urllib.request.Request(page["nextUri"], headers=headers)

    def sql(self, statement: str) -> list[Row]:
        return self.run(statement)[0]

    def tuples(self, select: str) -> list[tuple[Any, ...]]:
        return sorted((tuple(row.values()) for row in self.sql(select)), key=repr)


def messages(failure: dict[str, Any] | None) -> str:
    """Returns the messages of a failure and of its causes, one a line."""
    return f"{failure.get('message', failure['type'])}\n{messages(failure.get('cause'))}" if failure else ""
