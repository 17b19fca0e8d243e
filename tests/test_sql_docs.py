import os
import re
import subprocess

from harness import BINARY, REPO


def words(output):
    """Leaves out what differs between runs: the time and user of a commit, and so the padding."""
    output = re.sub(r"\S+\.\d{1,6}Z", "TIME", output)
    output = re.sub(r"(TIME +alter[ \d]+)\S+", r"\1USER", output)
    return [line if "^" in line else line.split() for line in output.splitlines()]


def test_each_example_prints_what_the_page_says(work):
    page = (REPO / "docs/reference/sql.md").read_text()
    examples = re.findall(r"^```(sql|sh)\n(.*?)^```\n(?:```text\n(.*?)^```\n)?", page, re.M | re.S)
    assert len(examples) == page.count("```sql") + page.count("```sh") > 10
    environment = os.environ | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    for language, text, expected in examples:
        command = [BINARY, "sql", "lake"] if language == "sql" else ["bash", "-e"]
        done = subprocess.run(command, input=text, cwd=work, env=environment, capture_output=True, text=True)
        assert words((done.stdout + done.stderr).replace(str(work), "/home/ada")) == words(expected), text
        assert done.returncode == int(expected.startswith("lakefs-mount:"))
