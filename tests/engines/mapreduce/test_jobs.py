"""MapReduce jobs read the mount with Parquet's input format, and the catalog with Iceberg's."""

import subprocess
from pathlib import Path

import pyarrow.parquet as pq
from catalog import Catalog

from engines import served
from engines.install import QUICK_JVM
from engines.mapreduce import jars
from engines.sample import LATEST, TAG, Sample
from engines.served import assert_same_bag


def copy(work, sources, settings):
    """Runs a job for each source, and returns the rows that it has read."""
    settings = settings | {"hadoop.tmp.dir": work, "mapreduce.client.completion.pollinterval": 50}
    settings["mapreduce.jobtracker.staging.root.dir"] = work / "staging"
    classes = f"{jars()}/*:{work}"
    subprocess.run(["javac", "-cp", classes, "-d", work, Path(__file__).with_name("Copy.java")], check=True)
    outputs = {source: work / f"output{i}" for i, source in enumerate(sources)}
    flags = [f"-D{name}={value}" for name, value in settings.items()]
    pairs = [word for pair in outputs.items() for word in pair]
    subprocess.run(["java", *QUICK_JVM, "-cp", classes, "Copy", *flags, *pairs], check=True, cwd=work)
    return {source: pq.read_table(folder) for source, folder in outputs.items()}


def test_every_kind_of_served_file(work):
    with served.mounted() as mount:
        # Small splits, so that each row group has its own mapper.
        settings = {"mapreduce.input.fileinputformat.split.maxsize": 300_000}
        found = copy(work, map(mount.url, served.FOLDERS), settings)
        for folder in served.FOLDERS:
            ours = mount.rows(folder)  # whose zones and durations only Arrow's own metadata tells
            assert_same_bag(found[mount.url(folder)].cast(ours.schema).to_pylist(), ours)


def test_versions_through_the_catalog(lake):
    sample = Sample(lake.dir)
    with Catalog(lake.dir) as catalog:
        settings = {
            "iceberg.catalog": "lake",
            "iceberg.catalog.lake.type": "rest",
            "iceberg.catalog.lake.uri": catalog.uri,
            "iceberg.catalog.lake.token": catalog.read_token,
        }
        versions = {"main.sample@main": LATEST, f"main.sample@{TAG}": 0, "main.sample@v2": 2}
        for source, rows in copy(lake.work, versions, settings).items():
            sample.check(rows, versions[source])
