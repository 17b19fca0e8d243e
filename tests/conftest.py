import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import Lake, Table, run
from samples import people
from shared import Site, need_servers

collect_ignore = ["engines"]  # which scripts/engines runs


@pytest.fixture
def work():
    # Not tmp_path: other users must be able to reach it.
    path = Path(tempfile.mkdtemp(prefix="lakefs-mount-test-")).resolve()
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def lake(work):
    lake = Lake(work)
    yield lake
    lake.close()


@pytest.fixture
def table(lake):
    """A mounted table of people, with no key and the one id 0."""
    run("create", lake / "t", lake.file(people([0])))
    return Table(lake.mount())


@pytest.fixture
def site(work):
    need_servers()
    with Site(work) as site:
        yield site


@pytest.fixture
def root():
    if os.geteuid() != 0:
        if os.environ.get("CI"):
            pytest.fail("CI must run this test as root")
        pytest.skip("needs root")
