"""A module outside the checkout runs the program of docs/reference/go.md, with the page's own commands."""

import os
import re

from harness import REPO, run


def test_another_module_uses_the_api(tmp_path):
    page = (REPO / "docs/reference/go.md").read_text()
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```$", page, re.M | re.S))
    (tmp_path / "main.go").write_text(blocks["go"])
    outside = {"cwd": tmp_path, "env": os.environ | {"CHECKOUT": str(REPO)}}
    printed = run("-ec", blocks["sh"], binary="bash", **outside).stdout
    assert printed == re.search(r"this prints `(.*?)`", page)[1] + "\n"

    # A real build without cgo would compile the network stack again, for most of a minute.
    template = "{{if not .Standard}}{{.ImportPath}} {{.GoFiles}} {{.CgoFiles}}{{end}}"
    files = {}
    for cgo in "01":
        outside["env"]["CGO_ENABLED"] = cgo
        files[cgo] = run("list", "-deps", "-f", template, ".", binary="go", **outside).stdout
    assert files["0"] == files["1"]
