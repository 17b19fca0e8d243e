"""Real readers and writers reach a branch through the mount, and commands reach it by the mount's paths."""

import os
import subprocess

from harness import BINARY, Mount, rows_of, run_plain, write_csv
from shared import csv, pairs


def test_readers_and_commands_reach_a_branch_through_the_mount(lake):
    write_csv("create", lake / "t", "id,v 1,a 2,b", "--key=id")
    mount = lake.mount(binary=BINARY)
    run_plain("branch", mount.point, "nightly")
    branch = mount / ".branches/nightly"
    (lake.work / "new.csv").write_text(csv({2: "c"}))
    subprocess.run(["cp", lake.work / "new.csv", branch / "t/write/upsert"], check=True)
    assert ".branches/nightly/t/write/upsert/new.csv: v1" in mount.log.read_text()

    for folder in ("latest", "at/0s ago"):
        assert rows_of(branch / "t" / folder, ["id", "v"]) == [(1, "a"), (2, "c")]
    assert pairs(mount / "t/latest") == pairs(mount / ".branches/main/t/latest") == [(1, "a"), (2, "b")]
    assert os.listdir(mount.point) == ["t"]

    lake.mounts.append(top := Mount(f"{lake.dir}@nightly", lake.work / "top", binary=BINARY))
    for table, version in {
        branch / "t": "1",
        f"{mount.point}@nightly/t": "1",
        top / "t": "1",
        f"{top.point}@main/t": "0",
        top / ".branches/main/t": "0",
    }.items():
        assert run_plain("show", f"{table}/version").stdout.strip() == version, table
    assert run_plain("show", ".@nightly/t/version", cwd=mount.point).stdout.strip() == "1"
    assert 'no branch "typo"' in write_csv("create", f"{mount.point}@typo/u", "id 1", status=1).stderr


def test_a_mount_follows_the_branches_that_another_machine_makes(site):
    here, there = site.machine(), site.machine()
    there.create({1: "a"})
    mount = here.mount()
    latest = mount / ".branches/b/t/latest"
    for value in "xy":
        assert os.listdir(mount / ".branches") == ["main"]
        assert not latest.exists()
        there.run("branch", there.dir, "b")
        assert pairs(latest) == [(1, "a")]
        (latest / "../write/upsert/new.csv").write_text(csv({1: value}))
        assert there.rows(".branches/b/t/at/0s ago") == pairs(latest) == [(1, value)]
        there.run("branch", there.dir, "b", "--delete", "--force")
    assert there.rows() == [(1, "a")]


def test_joining_makes_no_folder_that_is_named_like_a_branch(site):
    first, second = site.machine(), site.folder()
    first.run("branch", first.dir, "nightly")
    error = second.run("init", f"{second.dir}@nightly", "--meta", site.meta, status=1).stderr
    assert "would mean main, and not the branch nightly" in error
    assert not os.path.exists(f"{second.dir}@nightly")
    second.run("init", f"{second.dir}@office", "--meta", site.meta)
