"""The mount under a service manager."""

import os
import re
import select
import shlex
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


def settings(name):
    return dict(re.findall(r"^(\w+)=(.*)", (REPO / "packaging" / name).read_text(), re.MULTILINE))


def command_of(line, variables):
    """Expands a unit's command as systemd does: $A is some words, ${A} is one, and $$ is a dollar."""
    words = []
    for word in shlex.split(line.removeprefix("-")):
        if re.fullmatch(r"\$\w+", word):
            words += shlex.split(variables[word[1:]])
        else:
            words.append(re.sub(r"\$\$|\$\{(\w+)}", lambda m: variables[m[1]] if m[1] else "$", word))
    return words


def test_the_unit_starts_a_mount_and_clears_only_a_dead_one(root, lake):
    unit, variables = settings("lakefs-mount@.service"), settings("example.env")
    assert unit["Type"] == "notify"
    point = lake.work / "mnt"
    lake.dir = lake.work / "the lake"
    assert variables.keys() == {"LAKE", "MOUNTPOINT", "OPTIONS", "SERVE_OPTIONS"}
    variables |= {"LAKE": str(lake.dir), "MOUNTPOINT": str(point)}
    environment = variables | {"PATH": f"{BINARY.parent}:{os.defpath}"}
    run("create", lake / "t", lake.file(people([0])))

    def after_stop():
        subprocess.run(command_of(unit["ExecStopPost"], variables), env=environment, check=True)

    with subprocess.Popen(command_of(unit["ExecStart"], variables), env=environment) as mount:
        try:
            wait_until(lambda: is_mounted(point) or mount.poll() is not None, "it is mounted")
            (point / "t/write/append/a.csv").write_text("id\n1\n")
            after_stop()  # as of a second unit that has failed on the same mount point
            assert (point / "t/version").read_text() == "1\n"
        finally:
            mount.kill()
    assert is_mounted(point)
    after_stop()
    assert not is_mounted(point)
