"""DuckDB reads through the catalog, with the settings that serve prints."""

import pyarrow.parquet as pq
from catalog import Catalog
from engines import duckdb
from engines.sample import FILTERS, Sample
from harness import run

# DuckDB checks the extensions' signatures, and downloads nothing.
CLIENT = """
import importlib.resources, sys
import duckdb
db = duckdb.connect(config={"autoinstall_known_extensions": False, "extension_directory": "extensions"})
for name in sys.argv[1:]:
    (file,) = importlib.resources.files(f"duckdb_extension_{name}").glob("**/*.duckdb_extension")
    db.load_extension(str(file))
db.execute(sys.stdin.read())
"""


def query(catalog, work, selects):
    """Returns the rows of each SELECT, from one process."""
    copies = "".join(f"COPY ({select}) TO '{i}.parquet';" for i, select in enumerate(selects))
    script = catalog.settings("DuckDB") + copies
    env = catalog.env | {"AWS_EC2_METADATA_DISABLED": "true"}
    run("-c", CLIENT, *duckdb.EXTENSIONS, binary=duckdb.python(), input=script, cwd=work, env=env)
    return [pq.read_table(work / f"{i}.parquet") for i in range(len(selects))]


def test_it_reads_with_filters_and_time_travel(work):
    sample = Sample(work / "lake")
    table = "FROM lake.main.sample"
    at_v2 = f"{table} AT (TIMESTAMP => TIMESTAMP '{sample.time_of(2):%Y-%m-%d %H:%M:%S.%f}')"
    filtered = [f"SELECT id {table} WHERE {where} ORDER BY id" for where in FILTERS]
    with Catalog(sample.lake) as catalog:
        latest, v2, *found = query(catalog, work, [table, at_v2, *filtered])
    sample.check(latest)
    sample.check(v2, version=2)
    for where, rows in zip(FILTERS, found, strict=True):
        assert rows["id"].to_pylist() == sample.ids(where), where


def test_it_reads_from_s3_with_the_read_only_token(site, work):
    machine = site.machine()
    machine.create({1: "a", 2: "b", 3: "c"})
    machine.write("delete", "id 2", "--keys")
    with Catalog(machine.dir, env=machine.env) as catalog:
        catalog.env["LAKEFS_MOUNT_TOKEN"] = catalog.read_token
        (found,) = query(catalog, work, ["FROM lake.main.t ORDER BY id"])
    assert found.to_pydict() == {"id": [1, 3], "v": ["a", "c"]}
