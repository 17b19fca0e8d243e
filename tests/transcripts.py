"""Runs the console blocks of a page of the manual, and compares what they print with what the page shows."""

import getpass
import re
import subprocess
import sys

from harness import BINARY, REPO, is_mounted, run_plain
from recipes import bash

END_OF_OUTPUT = "\f"


def steps_of(page):
    """Returns each command with the output that the page shows for it."""
    blocks = re.findall(r"^```console\n(.*?)^```$", (REPO / page).read_text(), re.M | re.S)
    return [tuple(step.split("\n", 1)) for step in re.split(r"^\$ ", "".join(blocks), flags=re.M)[1:]]


def outputs_of(commands, folder, binary=BINARY):
    """Runs the commands in one shell, with the folder and the user named as the pages name them."""
    script = f'set +e\npython() {{ "{sys.executable}" "$@"; }}\n'
    script += "".join(f"{command}\nprintf '{END_OF_OUTPUT}'\n" for command in commands)
    try:
        done = bash(script, binary, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert not is_mounted(folder / "mnt"), done.stdout
    finally:
        if is_mounted(folder / "mnt"):
            run_plain("unmount", "--lazy", folder / "mnt")
    output = done.stdout.replace(str(folder), "/home/ada").replace(f"  {getpass.getuser()}  ", "  ada   ")
    return output.split(END_OF_OUTPUT)[:-1]


def masked(output):
    """Returns the words, less what differs between runs: commit times, hashes and sizes."""
    output = re.sub(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", "TIME", output)
    output = re.sub(r"\.[0-9a-f]+\.parquet", ".HASH.parquet", output)
    return re.sub(r"\([\d.]+ K?i?B\)", "(SIZE)", output).split()


def check_transcript(page, folder, binary=BINARY):
    commands, shown = zip(*steps_of(page), strict=True)
    for command, expected, actual in zip(commands, shown, outputs_of(commands, folder, binary), strict=True):
        assert masked(actual) == masked(expected), f"{page}: $ {command}\n{actual}"
