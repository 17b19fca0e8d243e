"""The table of domains in docs/architecture.md is the rule for imports."""

import re
import subprocess

from harness import REPO

DOMAINS = re.findall(
    r"^\| `([\w/-]+)` \|",
    (REPO / "docs/architecture.md").read_text().split("## Domains")[1].split("\n## ")[0],
    re.M,
)


def rank(package):
    path = package.removeprefix("lakefs-mount/") + "/"
    ranks = [i for i, domain in enumerate(DOMAINS) if path.startswith(domain + "/")]
    assert ranks, f"{package} is in no domain of docs/architecture.md"
    return ranks[0]


def test_imports_run_down_the_table():
    listing = subprocess.check_output(
        ["go", "list", "-f", "{{.ImportPath}} {{join .Imports ` `}}", "./..."], cwd=REPO, text=True
    )
    graph = {package: imports for package, *imports in map(str.split, listing.splitlines())}
    upward = [
        (package, other)
        for package, imports in graph.items()
        for other in imports
        if other in graph and rank(other) < rank(package)
    ]
    assert upward == []
    assert {rank(package) for package in graph} == set(range(len(DOMAINS)))
