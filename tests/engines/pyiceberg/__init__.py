"""pyiceberg on the catalog. It is in .tools/python, as scripts/test runs these tests too."""

SERVERS = True
TESTS = ["tests/test_catalog_pyiceberg.py"]


def install():
    return None
