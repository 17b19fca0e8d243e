import os
import subprocess

import pytest
from harness import REPO
from samples import people


@pytest.mark.parametrize("own_file", [False, True])
def test_the_demo_runs_and_cleans_up(lake, own_file):
    scratch = lake.work / "scratch"
    scratch.mkdir()
    args = [lake.file(people(range(7))).name] if own_file else []
    environment = os.environ | {"TMPDIR": str(scratch)}
    done = subprocess.run(
        [REPO / "scripts/demo", *args], cwd=lake.work, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert f"v1: {7 if own_file else 2} inserted" in done.stdout
    assert '"version": 3' in done.stdout
    assert "part-0000000001." in done.stdout
    assert (
        f"demo v9: {'7 inserted, 0' if own_file else '0 inserted, 1'} updated, 0 deleted\nnightly is merged"
        in done.stdout
    )
    assert list(scratch.iterdir()) == []
