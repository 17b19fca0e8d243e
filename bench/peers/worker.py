"""Times one action of a peer. Standard input has the request and standard output the answer, as JSON."""

import importlib
import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq


def peak_bytes() -> int:
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields["VmHWM"].split()[0]) * 1024


def arguments(request: dict[str, Any]) -> list[Any]:
    files = request["files"]
    if request["action"] == "load":
        return [*files, pq.read_schema(request["like"])]
    if request["action"] == "append":
        return [[pq.read_table(file) for file in files]]
    return [*files, *request["words"]]


def main() -> None:
    request = json.load(sys.stdin)
    with suppress(ImportError):
        importlib.import_module("pandas")  # which pyarrow would do on the clock
    module = importlib.import_module(f"{__package__}.{request['module']}")
    store = module.Store(request["table"], request["config"])
    action, args = getattr(store, request["action"]), arguments(request)

    signal.alarm(request.get("limit", 0))  # ends the process, even inside native code
    start = time.perf_counter()
    result = action(*args)
    answer = {"seconds": time.perf_counter() - start, "peak_bytes": peak_bytes()}
    signal.alarm(0)

    if request.get("dump"):
        table = store.read() if result is None else result
        with pa.ipc.new_stream(request["dump"], table.schema) as dump:
            dump.write_table(table)
        result = table.num_rows
    elif isinstance(result, pa.Table):
        result = result.num_rows
    answer["rows"] = store.count() if result is None else result
    if hasattr(store, "close"):
        store.close()
    print(json.dumps(answer), flush=True)
    os._exit(0)  # deltalake's threads sometimes abort an orderly exit


if __name__ == "__main__":
    main()
