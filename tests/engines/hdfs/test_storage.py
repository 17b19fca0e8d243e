"""The Go tests that need a cluster, among them the suite that every store passes."""

import os
import subprocess

import pytest
from harness import REPO


@pytest.mark.parametrize(
    "tests", [["./internal/storage", "-run", "/hdfs"], ["./internal/storage/hdfs"]], ids=["suite", "backend"]
)
def test_in_go(cluster, tests):
    env = os.environ | {"LAKEFS_MOUNT_TEST_HDFS": cluster.url}
    done = subprocess.run(
        ["go", "test", "-tags=hdfs", "-race", "-count=1", *tests],
        cwd=REPO,
        env=env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "no tests to run" not in done.stdout, done.stdout + done.stderr
