import pytest

from engines.spark import session


@pytest.fixture(scope="package", autouse=True)
def local_spark():
    with session.running():
        yield
