"""The command serve: its tokens, its TLS, its metrics and its unit."""

import json
import os
import socket
import ssl
import subprocess
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import urlsplit

import pyarrow as pa
import pytest
from catalog import Catalog
from deltalake import write_deltalake
from harness import BINARY, run_plain, write_csv
from servers import NOBODY
from test_metrics import ask, parse, port_in
from test_service import command_of, settings

TABLE = "/v1/namespaces/main/tables/t"


@pytest.fixture(autouse=True)
def table(lake, monkeypatch):
    monkeypatch.delenv("LAKEFS_MOUNT_TOKEN", raising=False)
    monkeypatch.delenv("LAKEFS_MOUNT_READ_TOKEN", raising=False)
    write_csv("create", lake / "t", "id 1")


def request(uri, token, method="GET", path=TABLE, body=None, **tls):
    """Returns the status and the body."""
    connection = (HTTPSConnection if tls else HTTPConnection)(urlsplit(uri).netloc, timeout=60, **tls)
    try:
        connection.request(method, path, body, headers={"Authorization": f"Bearer {token}"})
        answer = connection.getresponse()
        return answer.status, answer.read().decode()
    finally:
        connection.close()


def refusal(*args, status=1, **options):
    return run_plain("serve", "--listen=0", *args, status=status, timeout=60, **options).stderr


def test_generated_tokens_are_private_and_outlast_a_restart(lake):
    lake.dir.chmod(0o777)
    with Catalog(lake.dir) as first:
        assert first.uri.startswith("http://127.0.0.1:")
        assert request(first.uri, first.read_token, "DELETE")[0] == 403
        assert first.token not in str(first.printed) and first.read_token not in first.log()
    assert [(lake / name).stat().st_mode for name in ("serve.token", "serve-read.token")] == [0o100600] * 2
    with Catalog(lake.dir) as second:
        assert [request(second.uri, token)[0] for token in (first.token, first.read_token)] == [200, 200]
    with Catalog(lake.dir, env=os.environ | {"LAKEFS_MOUNT_TOKEN": "given\n"}) as third:
        assert [request(third.uri, token)[0] for token in (first.token, "given")] == [401, 200]

    run_plain("check", lake.dir)
    run_plain("backup", lake.dir, lake.work / "backup")
    assert not list((lake.work / "backup").rglob("*.token"))
    (lake / "serve.token").chmod(0o640)
    assert "others may know the token" in refusal(lake.dir)


def test_it_serves_https(lake):
    cert, key = lake.work / "cert.pem", lake.work / "key.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=DNS:localhost"
    subprocess.run([*make.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    with Catalog(lake.dir, "--tls-cert", cert, "--tls-key", key) as catalog:
        assert catalog.uri.startswith("https://localhost:")
        assert request(catalog.uri, catalog.token, context=ssl.create_default_context(cafile=cert))[0] == 200
    assert "cannot use --tls-cert" in refusal(lake.dir, "--tls-cert", cert, "--tls-key", cert)
    assert "go together" in refusal(lake.dir, "--tls-cert", cert, status=2)


def test_it_refuses_what_it_cannot_serve(lake):
    missing = lake.work / "missing"
    assert "is not a lake" in refusal(missing) and not missing.exists()
    assert "--allow-plain-http" in refusal(missing, "--listen=0.0.0.0:0", status=2)
    assert "--listen takes a port" in refusal(lake.dir, "--listen=http://localhost", status=2)
    run_plain("branch", lake.dir, "dev")
    assert "dev.TABLE" in refusal(f"{lake.dir}@dev")
    for name in ("a#b", "a?b"):
        (lake.work / name).symlink_to(lake.dir)
        assert "for the end of a path" in refusal(lake.work / name)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal(lake.dir, f"--listen={taken.getsockname()[1]}")


def test_only_a_writer_serves_and_root_locks_no_owner_out(root, lake):
    nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    assert "a user who may write there" in refusal(lake.dir, **nobody)
    subprocess.run(["chown", "-R", str(NOBODY), lake.dir], check=True)
    with Catalog(lake.dir) as catalog:
        assert request(catalog.uri, catalog.token)[0] == 200
    assert {path.stat().st_uid for path in lake.dir.rglob("*")} == {NOBODY}


def test_an_attached_table_is_not_listed_and_says_why(lake):
    write_deltalake(lake.work / "delta", pa.table({"id": [1]}))
    run_plain("attach", lake / "d", lake.work / "delta")
    with Catalog(lake.dir) as catalog:
        _, listing = request(catalog.uri, catalog.token, path="/v1/namespaces/main/tables")
        assert [table["name"] for table in json.loads(listing)["identifiers"]] == ["t"]
        status, text = request(catalog.uri, catalog.token, path="/v1/namespaces/main/tables/d")
        assert status == 400 and "lakefs-mount import" in text


def test_it_counts_and_logs_requests(lake):
    log = lake.work / "serve.log"
    with Catalog(lake.dir, "--metrics=0", "--log", log) as catalog:
        assert [request(catalog.uri, catalog.token, "DELETE")[0] for _ in "12"] == [204, 404]
        schema = {"type": "struct", "fields": [{"id": 1, "name": "a", "type": "int", "required": False}]}
        staged = json.dumps({"name": "t", "stage-create": True, "schema": schema})
        assert request(catalog.uri, catalog.token, "POST", TABLE.removesuffix("/t"), staged)[0] == 200
        values = parse(ask(port_in(log))[2])
    assert values['request_duration_seconds_count{operation="drop_table"}'] == 2
    assert values['catalog_errors_total{operation="drop_table",status="404"}'] == 1
    outcomes = ["committed", "refused", "failed"]
    assert [values[f'commits_total{{operation="drop_table",outcome="{o}"}}'] for o in outcomes] == [1, 1, 0]
    assert values['commits_total{operation="create_table",outcome="unchanged"}'] == 1
    assert "dropped main.t, from 127.0.0.1:" in log.read_text() and ": 404: " in log.read_text()


def test_the_unit_starts_it_and_its_journal_gets_settings_but_no_token(lake):
    unit = settings("lakefs-mount-serve@.service")
    variables = settings("example.env") | {"LAKE": str(lake.dir)}
    variables["SERVE_OPTIONS"] += " --listen 0"
    assert unit["Type"] == "notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(lake.work / "notify"))
        manager.settimeout(60)
        env = variables | {"PATH": str(BINARY.parent), "NOTIFY_SOCKET": manager.getsockname()}
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(command_of(unit["ExecStart"], variables), env=env, **output) as service:
            try:
                assert manager.recv(100).decode() == f"READY=1\nMAINPID={service.pid}"
            finally:
                service.terminate()
            journal = service.communicate()[0]
        assert (service.returncode, manager.recv(100)) == (0, b"STOPPING=1")
    for engine in ("Spark", "Trino", "Flink", "pyiceberg", "DuckDB"):
        assert f"\n# {engine} (" in journal
    for start, name in [("\n", "serve.token"), ("\n# or, only to read: ", "serve-read.token")]:
        assert f"{start}export LAKEFS_MOUNT_TOKEN=$(cat {lake / name})\n" in journal
        assert (lake / name).read_text().strip() not in journal
