"""Runs the code in docs/guides/recipes.md, and in other pages."""

import re
import subprocess

from harness import BINARY, REPO, is_mounted, rows_of, run_plain


def first_blocks(page):
    """Returns each heading with the first code under it."""
    return re.findall(r"^##? (.+)\n(?:[^#`\n].*\n|\n)*```\w+\n((?s:.*?))^```\n", page, re.M)


def recipes():
    """Returns the code under each heading."""
    page = (REPO / "docs/guides/recipes.md").read_text()
    found = first_blocks(page)
    assert 2 * len(found) == page.count("```")
    return dict(found)


def bash(code, binary=BINARY, **options):
    return subprocess.run(["bash", "-ec", f'PATH="{binary.parent}:$PATH"\n{code}'], check=True, **options)


def check_recipe(name, execute, work, monkeypatch):
    monkeypatch.chdir(work)
    try:
        bash(recipes()["Recipes"])
        execute(recipes()[name])
        assert (work / "mnt/people/version").read_text() == "1\n"
        rows = rows_of(work / "mnt/people/latest", ["id", "name", "dt"])
        assert [(id, name, dt.day) for id, name, dt in rows] == [(1, "ADA", 1), (2, "BEN", 2)]
    finally:
        if is_mounted(work / "mnt"):
            run_plain("unmount", "--lazy", work / "mnt")
