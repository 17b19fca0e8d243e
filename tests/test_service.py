"""The mount under a service manager."""

import os
import re
import select
import socket
import subprocess

from harness import BINARY, RACE_BINARY, REPO, Table, is_mounted, run, wait_until
from samples import people


def test_it_reports_when_it_is_ready_and_when_it_stops(lake):
    run("create", lake / "t", lake.file(people([0])))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(lake.work / "notify"))
        manager.settimeout(60)
        environment = os.environ | {"NOTIFY_SOCKET": manager.getsockname()}
        mount = lake.mount(env=environment)
        assert manager.recv(100).decode() == f"READY=1\nMAINPID={mount.process.pid}"
        mount.process.terminate()
        assert manager.recv(100) == b"STOPPING=1"
        assert mount.process.wait(60) == 0
        assert not is_mounted(mount.point)

        run("mount", lake.dir, lake.work, status=1, env=environment)
        assert select.select([manager], [], [], 0)[0] == []


def test_the_log_goes_to_a_file_or_outlives_its_reader(lake):
    run("create", lake / "t", lake.file(people([0])))
    log = lake.work / "service.log"
    log.write_text("earlier\n")
    table = Table(lake.mount("--log", log))
    (table / "append/a.csv").write_text("id\n1\n")
    assert re.fullmatch(r'earlier\n.* "t/write/append/a.csv: v1: 1 inserted, .*"\n', log.read_text())
    assert table.mount.log.read_text() == ""

    point = lake.work / "piped"
    with subprocess.Popen([RACE_BINARY, "mount", lake.dir, point], stderr=subprocess.PIPE) as mount:
        try:
            mount.stderr.close()
            wait_until(lambda: is_mounted(point), "it is mounted")
            (point / "t/write/append/a.csv").write_text("id\n2\n")
        finally:
            mount.terminate()
    assert (mount.returncode, table.ids()) == (0, [0, 1, 2])


def test_the_documented_unit_starts_a_mount(root, lake):
    unit = re.search(r"```ini\n(.*?)```", (REPO / "docs/service.md").read_text(), re.DOTALL)[1]
    assert "Type=notify\n" in unit
    run("create", lake / "t", lake.file(people([0])))
    program, *args = re.search(r"^ExecStart=(.*)", unit, re.MULTILINE)[1].split()
    assert os.path.basename(program) == BINARY.name and args[:3] == ["mount", "/srv/lake", "/mnt/lake"]
    table = Table(lake.mount(*(arg.replace("lake-writers", "0") for arg in args[3:])))
    (table / "append/a.csv").write_text("id\n1\n")
    assert table.ids() == [0, 1]
