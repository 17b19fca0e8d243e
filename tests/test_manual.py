"""The manual's examples print what it shows, its follower script works, and its chart is current."""

import re
import runpy
import subprocess

import pytest
from catalog import Catalog
from harness import BINARY, REPO, rows_of, run_plain, write_csv
from transcripts import check_transcript


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/tutorial.md",
        "docs/guides/keys.md",
        "docs/guides/changes.md",
        "docs/guides/branches.md",
    ],
)
def test_examples_print_what_the_page_shows(page, work):
    check_transcript(page, work)


def test_the_chart_shows_the_figures_of_the_performance_page():
    chart = runpy.run_path(str(REPO / "bench/chart.py"))
    cases = chart["cases_in"](chart["PAGE"].read_text())
    assert chart["CHART"].read_text() == chart["draw"](cases), "draw it again: python -m bench.chart"


def test_the_guide_has_the_settings_that_serve_prints(lake):
    run_plain("init", lake.dir)
    page = (REPO / "docs/guides/engines.md").read_text()
    with Catalog(lake.dir) as catalog:
        for settings in catalog.printed["settings"]:
            assert settings["text"].replace(catalog.uri, "http://127.0.0.1:8181") in page


class Follower:
    """The script of docs/guides/changes.md, with the tables that it needs."""

    def __init__(self, lake):
        self.lake = lake
        page = (REPO / "docs/guides/changes.md").read_text()
        self.script = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)[-1]
        for name in ("people", "copy"):
            run_plain("create", lake / name, "--schema", "id int, ts int", "--key=id", "--precombine=ts")
        self.mount = lake.mount()
        (lake.work / "mnt").symlink_to(self.mount.point)

    def change(self, step):
        """Inserts, updates and deletes, with precombine values that go backwards."""
        rows = " ".join(f"{i},{-step}" for i in range(step, step + 3))
        write_csv("overwrite", self.lake / "people", f"id,ts {rows}")

    def vacuum(self):
        """Removes the old versions, through a new mount, as the old one's leases would keep them."""
        self.mount.close()
        run_plain("vacuum", self.lake / "people", "--retain=0")
        assert all(commit.get("vacuumed") for commit in self.lake.history("people")[1:])
        self.mount = self.lake.mount()
        (self.lake.work / "mnt").unlink()
        (self.lake.work / "mnt").symlink_to(self.mount.point)

    def run(self, write):
        wrapper = f'lakefs-mount() {{ {write}; }}\nreal() {{ {BINARY} "$@"; }}\n'
        return subprocess.run(["bash", "-c", wrapper + self.script], cwd=self.lake.work).returncode

    def die_before_a_write(self):
        assert self.run("kill -9 $$") == -9

    def die_after_a_write(self):
        assert self.run('real "$@"; kill -9 $$') == -9

    def catch_up(self):
        assert self.run('real "$@"') == 0
        copy, people = (rows_of(self.mount / f"{name}/latest", ["id", "ts"]) for name in ("copy", "people"))
        assert copy == people

    def writes(self):
        """Returns the range of each upsert into the copy, and the operation of any other write."""
        commits = reversed(self.lake.history("copy")[:-1])
        return [commit.get("txn_id", commit["operation"]).removeprefix("people ") for commit in commits]


def test_the_follower_applies_each_range_once_through_crashes(lake):
    follower = Follower(lake)
    runs = [follower.die_before_a_write, follower.die_after_a_write, follower.catch_up]
    for step, run in enumerate(runs * 2):
        follower.change(step)
        run()
    assert follower.writes() == ["..1", "1..3", "3..4", "4..6"]


def test_the_follower_starts_from_the_newest_version_if_its_changes_are_vacuumed(lake):
    follower = Follower(lake)
    follower.change(0)
    follower.vacuum()  # v0 goes before the first run
    follower.die_after_a_write()
    follower.catch_up()
    follower.change(1)
    follower.catch_up()
    assert follower.writes() == ["overwrite", "1..2"]

    follower.vacuum()  # nothing that it still needs goes
    follower.change(2)
    follower.catch_up()
    assert follower.writes()[2:] == ["2..3"]

    follower.change(3)
    follower.die_before_a_write()
    follower.change(4)
    follower.vacuum()  # both ends of its saved range go
    follower.catch_up()
    follower.change(5)
    follower.catch_up()
    assert follower.writes()[3:] == ["overwrite", "5..6"]
