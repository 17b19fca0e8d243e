"""The Prometheus endpoint of a real mount."""

import errno
import os
import random
import re
import socket
from collections import Counter
from http.client import HTTPConnection
from pathlib import Path

import pyarrow as pa
import pytest
from harness import Table, errno_of, is_mounted, kernel_has_passthrough, run, run_plain, wait_until
from samples import people

LABEL = r'[a-z]+="(?:[^"\\\n]|\\["\\n])*"'
SAMPLE = re.compile(rf"([a-z][a-z0-9_]*)(\{{{LABEL}(?:,{LABEL})*}})? (\d+(?:\.\d+)?(?:e[+-]\d+)?)")


def parse(text):
    """Returns the value of each series, and holds the text to the format's rules."""
    values, families = {}, set()
    before, *parts = text.split("# HELP ")
    assert before == "" and text.endswith("\n")
    for part in parts:
        about, typed, *lines = part.splitlines()
        family, kind = re.fullmatch(r"# TYPE (\w+) (counter|gauge|histogram)", typed).groups()
        assert about.startswith(f"{family} ") and family not in families
        assert family.endswith("_total") == (kind == "counter")
        families.add(family)
        for line in lines:
            name, labels, value = SAMPLE.fullmatch(line).groups("")
            assert name.removeprefix(family) in (
                ("_bucket", "_sum", "_count") if kind == "histogram" else ("",)
            )
            series = name.removeprefix("lakefs_mount_") + labels
            assert series not in values
            values[series] = float(value)
    return values


def ask(port, path="/metrics", method="GET"):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request(method, path)
        answer = connection.getresponse()
        return answer.status, answer.getheader("Content-Type"), answer.read().decode()
    finally:
        connection.close()


def port_in(log):
    wait_until(lambda: "/metrics\n" in log.read_text(), "the log names the port")
    return int(re.search(r"metrics are at http://127\.0\.0\.1:(\d+)/metrics", log.read_text())[1])


class Scraper:
    def __init__(self, mount):
        self.port = port_in(mount.log)
        self.last = self.settled()

    def now(self):
        status, kind, text = ask(self.port)
        assert (status, kind) == (200, "text/plain; version=0.0.4; charset=utf-8")
        return parse(text)

    def settled(self):
        wait_until(lambda: self.now()["open_handles"] == 0, "the kernel has released all files")
        return self.now()

    def growth(self):
        """Returns what has been added since the last call."""
        before, self.last = self.last, self.settled()
        return Counter(self.last) - Counter(before)


def outcomes(growth):
    return {
        tuple(re.findall(r'"(.*?)"', key)): n for key, n in growth.items() if key.startswith("commits_total")
    }


def listening(mount):
    """Returns the TCP addresses that the process listens on, as the kernel spells them."""
    process = Path(f"/proc/{mount.process.pid}")
    own = {os.path.basename(os.path.realpath(fd)) for fd in (process / "fd").iterdir()}
    rows = [line.split() for table in process.glob("net/tcp*") for line in table.read_text().splitlines()]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]


def test_it_listens_only_when_asked_and_on_loopback_and_serves_nothing_else(table, lake):
    assert listening(table.mount) == []
    mount = lake.mount("--metrics", ":0")
    port = port_in(mount.log)
    assert listening(mount) == [f"0100007F:{port:04X}"]
    assert [ask(port, path)[0] for path in ("/", "/debug/pprof/", "/debug/vars", "/metrics/x")] == [404] * 4
    assert ask(port, method="POST")[0] == 405

    values = Scraper(mount).now()
    release = run_plain("--version").stdout.split()[-1]
    assert [n for key, n in values.items() if key.startswith(f'build_info{{version="{release}",')] == [1]
    assert values['commits_total{operation="upsert",outcome="failed"}'] == 0
    assert 1e6 < values["process_resident_memory_bytes"] < values["process_virtual_memory_bytes"]
    assert 3 < values["process_open_fds"] < values["process_max_fds"]
    assert values["process_cpu_seconds_total"] > 0


def test_reads_commits_and_refusals_are_counted(lake):
    run_plain("create", lake / "t", lake.file(people([0])), "--key", "id")
    table = Table(lake.mount("--metrics", "0"))
    scraper = Scraper(table.mount)

    with open(next((table.mount / "t/latest").iterdir()), "rb") as file:
        size = len(file.read())
        wait_until(lambda: scraper.now()["open_handles"] == 1, "only the file is open")
    assert errno_of(os.stat, table.mount / "t/v9") == errno.ENOENT
    growth = scraper.growth()
    assert growth["read_bytes_total"] == size
    assert growth['opens_total{passthrough="false"}'] == 1
    assert growth['request_duration_seconds_count{operation="open"}'] == 1
    assert growth['request_duration_seconds_bucket{operation="open",le="+Inf"}'] == 1
    assert growth['request_errors_total{operation="lookup",errno="ENOENT"}'] == 1
    assert outcomes(growth) == {}

    (table / "append/a.csv").write_text("id\n1\n")
    growth = scraper.growth()
    assert outcomes(growth) == {("append", "committed"): 1}
    assert growth["written_bytes_total"] == 5
    assert growth['commit_duration_seconds_count{operation="append"}'] == 1
    assert 0 < growth['commit_duration_seconds_sum{operation="append"}'] < 60

    (table / "delete/a.csv").write_text("id\n7\n")
    assert outcomes(scraper.growth()) == {("delete", "unchanged"): 1}

    assert errno_of((table / "upsert/a.csv").write_text, "id\nseven\n") == errno.EINVAL
    growth = scraper.growth()
    assert outcomes(growth) == {("upsert", "refused"): 1}
    assert growth['request_errors_total{operation="flush",errno="EINVAL"}'] == 1

    run("-c", "exec >$0; printf 'id\\n2\\n'; kill -9 $$", table / "append/b.csv", binary="bash", status=-9)
    assert outcomes(scraper.growth()) == {("append", "failed"): 1}
    assert table.ids() == [0, 1]


def test_a_listed_name_in_latest_needs_no_lookup(lake):
    run_plain("create", lake / "t", lake.file(people([0])), "--key", "id")
    mount = lake.mount("--metrics", "0")
    (path,) = (mount / "t/latest").iterdir()
    scraper = Scraper(mount)
    assert path.stat().st_size == path.stat().st_size == len(path.read_bytes())
    assert not scraper.growth().get('request_duration_seconds_count{operation="lookup"}')


def test_passthrough_is_counted_and_its_bytes_are_not(root, lake):
    if not kernel_has_passthrough() and not os.environ.get("CI"):
        pytest.skip("passthrough needs Linux 6.9")
    run_plain("create", lake / "t", lake.file(pa.table({"noise": [random.Random(0).randbytes(1 << 20)]})))
    mount = lake.mount("--metrics", "0")
    scraper = Scraper(mount)
    assert len(next((mount / "t/latest").iterdir()).read_bytes()) > 1 << 20
    growth = scraper.growth()
    assert (growth['opens_total{passthrough="true"}'], growth["read_bytes_total"]) == (1, 0)


def test_a_daemon_has_logged_its_port_when_it_returns(lake):
    run_plain("create", lake / "t", lake.file(people([0])))
    run_plain("mount", lake.dir, lake.work / "mnt", "--daemon", "--metrics", "0")
    try:
        assert "metrics are at" in (lake / "mount.log").read_text()
        assert ask(port_in(lake / "mount.log"))[0] == 200
    finally:
        run_plain("unmount", lake.work / "mnt")


@pytest.mark.parametrize("flags", [[], ["--daemon"]])
def test_a_bad_address_mounts_nothing(lake, flags):
    run_plain("create", lake / "t", lake.file(people([0])))
    point = lake.work / "mnt"

    def refusal(address, status):
        return run_plain(
            "mount", lake.dir, point, *flags, f"--metrics={address}", status=status, timeout=60
        ).stderr

    for address in ("", "65536", "127.0.0.1"):
        assert "--metrics takes a port like 9100" in refusal(address, 2)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"127.0.0.1:{port}: address already in use; give --metrics another" in refusal(port, 1)
    assert not point.exists() and not is_mounted(point)
