"""S3 servers that differ from the tests' own as their makers document, and servers that are not S3 at all."""

import errno
import os
import random
import subprocess
import threading
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from foreign import assert_expected
from harness import BINARY, corpus_of, errno_of, run_plain
from mock_s3 import DIRECTORY_BUCKET, MockS3
from shared import Machine, at_once, csv, pairs

EMPTY_COMMIT = b'{"commitInfo": {}}'


@pytest.fixture
def s3():
    with closing(MockS3()) as server:
        yield server


@pytest.fixture
def machine(work, s3):
    """It has its credentials in a file."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    env |= {
        "AWS_ENDPOINT_URL": s3.url,
        "AWS_SHARED_CREDENTIALS_FILE": str(work / "credentials"),
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with closing(Machine(work / "machine", env)) as machine:
        rotate(machine, "first")
        yield machine


def rotate(machine, key):
    with open(machine.env["AWS_SHARED_CREDENTIALS_FILE"], "w") as file:
        file.write(f"[default]\naws_access_key_id={key}\naws_secret_access_key=secret\n")


def upload(s3, prefix, folder):
    for path in folder.rglob("*"):
        if path.is_file():
            s3.objects[f"{prefix}/{path.relative_to(folder)}"] = path.read_bytes(), {}


def commit(version):
    return f"_delta_log/{version:020}.json"


def large_table(machine):
    """Makes one whose export has three parts."""
    noise = random.Random(0)
    values = [noise.randbytes(1 << 20) for _ in range(17)]
    machine.run("create", machine / "large", machine.file(pa.table({"v": values})))
    return values


def use_every_feature(machine, s3, root):
    """Keeps a lake, exports and sources in folders of a URL, each of which a policy may be limited to."""
    is_limited = s3.prefix is not None

    def place(name):
        s3.prefix = f"{name}/" if is_limited else None
        return f"{root}/{name}"

    machine.run("init", machine.dir, "--data", place("lake"))
    machine.create({1: "a", 2: "b"})
    for id in range(3, 6):
        machine.write("upsert", csv({id: "c"}))
    machine.run("compact", machine / "t")
    machine.run("vacuum", machine.dir, "--retain", "0s")
    machine.run("check", machine.dir)
    rows = [(1, "a"), (2, "b"), (3, "c"), (4, "c"), (5, "c")]
    assert machine.rows() == rows

    with closing(Machine(machine.work / "local", machine.env)) as local:
        local.create(dict(rows))
        local.run("export", local / "t", place("plain"))
        assert "overwrites nothing" in local.run("export", local / "t", place("plain"), status=1).stderr
        local.run("export", local / "t", place("files") + "/t.csv")
        assert (
            "already exists" in local.run("export", local / "t", place("files") + "/t.csv", status=1).stderr
        )
        assert sorted(s3.objects["files/t.csv"][0].decode().split()) == sorted(csv(dict(rows)).split())

        local.run("export", local / "t", place("delta"), "--format", "delta")
        local.write("upsert", csv({6: "d"}))
        local.run("export", local / "t", place("delta"), "--format", "delta")
        s3.objects |= {f"delta/{commit(version)}": (EMPTY_COMMIT, {}) for version in range(2, 70)}
        local.run("attach", local / "d", place("delta"))
        mount = local.mount()
        assert pairs(mount / "d/latest") == [*rows, (6, "d")]
        s3.objects[f"delta/{commit(70)}"] = EMPTY_COMMIT, {}
        assert int((mount / "d/version").read_text()) == 70

        case = corpus_of("hudi") / "mor-v8-avro-logs"
        upload(s3, "hudi", case / "table")
        local.run("attach", local / "h", place("hudi"))
        assert_expected(case, mount / "h")
    assert not [key for key in s3.objects if "probe" in key]


def test_a_policy_may_be_limited_to_the_prefix(machine, s3):
    s3.prefix = "lake/"
    use_every_feature(machine, s3, "s3://lakes")
    assert "answers 403" in machine.run("check", machine.dir, "--repair", status=1).stderr

    s3.prefix = "lake/"
    del s3.objects[next(key for key in s3.objects if key.startswith("lake/") and key.endswith(".parquet"))]
    check = machine.run("check", machine.dir, status=1)
    assert "the lake is damaged" in check.stderr and "answers 403" not in check.stdout


def test_a_directory_bucket_serves_as_any_other(machine, s3):
    s3.page, root = 7, f"s3://{DIRECTORY_BUCKET}"
    use_every_feature(machine, s3, root)
    values = large_table(machine)
    machine.run("export", machine / "large", f"{root}/large.parquet")
    assert pq.read_table(pa.BufferReader(s3.objects["large.parquet"][0]))["v"].to_pylist() == values

    folder = next(key for key in s3.objects if key.startswith("lake/") and key.endswith(".parquet"))
    s3.uploads |= {id: (f"{os.path.dirname(folder)}/{id * 32}.parquet", {}, {}) for id in "abc"}
    machine.run("vacuum", machine.dir, "--retain", "0s")
    assert s3.uploads == {}


def test_a_mount_takes_up_new_credentials(machine, s3):
    machine.run("init", machine.dir, "--data", "s3://lakes/lake")
    machine.create({0: "a"})
    write_deltalake(machine.work / "source", pa.table({"id": [1]}))
    upload(s3, "source", machine.work / "source")
    machine.run("attach", machine / "d", "s3://lakes/source")
    mount, key, rows = machine.mount(), "first", {0: "a"}
    assert pairs(mount / "t/latest") == [(0, "a")]
    for id, refusal in enumerate(
        [
            (403, "AccessDenied"),  # as a revoked session is
            (400, "ExpiredToken"),
            (400, "InvalidToken"),
            (400, "TokenRefreshRequired"),
            (403, "InvalidAccessKeyId"),
            (401, "Unauthorized"),
        ],
        start=1,
    ):
        s3.refusals[key] = refusal
        rotate(machine, key := f"key{id}")
        (mount / "t/write/upsert/a.csv").write_text(csv({id: "b"}))
        rows[id] = "b"
    assert pairs(mount / "t/latest") == sorted(rows.items())

    s3.refusals[key] = 400, "ExpiredToken"
    assert errno_of((mount / "d/version").read_text) != 0
    s3.refused = 0
    error = machine.run("check", machine.dir, status=1).stderr  # which starts with a HEAD
    assert s3.refused <= 4, "credentials that were just loaded are not tried again"
    assert "ExpiredToken" in error and "check AWS_ACCESS_KEY_ID" in error
    rotate(machine, "last")
    assert int((mount / "d/version").read_text()) == 0


@pytest.mark.parametrize("refusal", [None, (501, "NotImplemented")])
def test_no_export_relies_on_a_server_that_lacks_conditional_writes(machine, s3, refusal):
    machine.create({1: "a"})
    s3.unconditional = {"PUT": refusal}
    for dest, *flags in ["out", "--format", "delta"], ["out"], ["out.csv"]:
        error = machine.run("export", machine / "t", f"s3://lakes/{dest}", *flags, status=1).stderr
        assert "does not honour If-None-Match" in error and s3.objects == {}

    large_table(machine)
    s3.unconditional = {"POST": refusal}
    for is_lost in False, True:
        s3.loses_completions = is_lost
        error = machine.run("export", machine / "large", "s3://lakes/large.parquet", status=1).stderr
        assert "does not honour If-None-Match" in error and s3.objects == s3.uploads == {}


def test_two_delta_exports_at_once_lose_no_commit(site):
    machines, url = [site.distant()], f"{site.data}-out"
    machines.append(site.distant())
    machines[0].create({1: "a"})
    both = threading.Barrier(2, timeout=60)

    def meet():
        both.wait()

    def export(machine):
        machine.s3.once(f"PUT .*{commit(0)}", meet)
        command = [BINARY, "export", machine / "t", url, "--format", "delta"]
        return subprocess.run(command, env=machine.env, capture_output=True, text=True)

    won, lost = sorted(at_once(*(lambda m=m: export(m) for m in machines)), key=lambda done: done.returncode)
    assert (won.returncode, lost.returncode) == (0, 1) and "another writer committed version 0" in lost.stderr
    table = DeltaTable(url, storage_options={"allow_http": "true"})
    assert table.to_pyarrow_dataset().to_table().to_pylist() == [{"id": 1, "v": "a"}]


def test_a_web_server_is_not_taken_for_an_empty_bucket(site):
    machine = site.distant("1s")
    machine.create({1: "a"})
    machine.s3.rule = lambda _: b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
    fresh = site.folder(**machine.env)
    for failure in at_once(
        lambda: fresh.run("init", fresh.dir, "--data", f"{site.data}-new", status=1),
        lambda: machine.write("upsert", csv({2: "b"}), status=1),
        lambda: machine.run("check", machine.dir, "--repair", status=1),
        lambda: machine.run("export", machine / "t", f"{site.data}-out", status=1),
    ):
        assert "not that of an S3 server" in failure.stderr
    machine.s3.mend()
    assert machine.rows() == [(1, "a")] and not fresh.dir.exists()


def test_a_source_file_that_is_replaced_is_not_mixed_with_its_old_footer(lake):
    source = lake.work / "source"
    data = pa.table({"id": range(1000), "part": ["p"] * 1000})
    write_deltalake(source, data, partition_by=["part"])
    (file,) = source.rglob("*.parquet")

    def replace(ids):
        pq.write_table(
            pa.table({"id": ids}), file, compression="none", use_dictionary=False, row_group_size=500
        )

    replace(range(1000))
    run_plain("attach", lake / "t", source)
    (served,) = (lake.mount(binary=BINARY) / "t/latest").iterdir()
    assert served.stat().st_size > 0
    replace(range(5000, 6000))
    assert errno_of(served.read_bytes) == errno.EIO
    assert "has been replaced" in lake.mounts[0].log.read_text()
    assert pq.read_table(lake.mount(binary=BINARY) / "t/latest")["id"].to_pylist() == list(range(5000, 6000))
