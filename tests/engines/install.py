"""Installs packages of PyPI, Maven Central and conda-forge in folders of .tools.

A folder records what it holds, so a repeated call only returns its path.
"""

import fcntl
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

REPO = Path(__file__).resolve().parent.parent.parent
TOOLS = (REPO / ".tools").resolve()
DEPENDENCY_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"

# These halve the CPU time of a short run. Benchmarks leave them out.
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


class Refused(Exception):
    """Packages could not be installed."""


def pip(name: str, *requirements: str, tests: bool = True, dependencies: bool = True) -> Path:
    """Returns the Python of a virtual environment. With tests, it can also run pytest on our tests."""
    ours = (REPO / "tests/requirements.txt").read_text().split() if tests else []
    ours = [each for each in ours if not each.startswith("pyiceberg")]  # which is an engine of its own

    def fill(folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        flags = ["--quiet", "--disable-pip-version-check"] + ["--no-deps"] * (not dependencies)
        fetch(requirements, [folder / "bin/pip", "install", *flags, *ours, *requirements])

    return installed(name, [*ours, *requirements], fill) / "bin/python"


def maven(name: str, *artifacts: str, dependencies: bool = False, exclude: Iterable[str] = ()) -> Path:
    """Returns a folder of jars.

    An artifact is GROUP:NAME:VERSION[:CLASSIFIER]. Dependencies that match GROUP:NAME in exclude are left
    out, and either part may be *.
    """
    exclusions = list(exclude) if dependencies else ["*:*"]

    def elements(tags: list[str], coordinates: str) -> str:
        return "".join(
            f"<{tag}>{text}</{tag}>" for tag, text in zip(tags, coordinates.split(":"), strict=False)
        )

    def fill(folder: Path) -> None:
        tags = ["groupId", "artifactId", "version", "classifier"]
        without = "".join(f"<exclusion>{elements(tags, each)}</exclusion>" for each in exclusions)
        needs = "".join(
            f"<dependency>{elements(tags, each)}<exclusions>{without}</exclusions></dependency>"
            for each in artifacts
        )
        project = f"<modelVersion>4.0.0</modelVersion>{elements(tags, f'engines:{name}:0')}"
        (folder / "pom.xml").write_text(f"<project>{project}<dependencies>{needs}</dependencies></project>")
        flags = ["--batch-mode", "--quiet", "--strict-checksums", f"-DoutputDirectory={folder}"]
        goal = [f"{DEPENDENCY_PLUGIN}:copy-dependencies", "-DincludeScope=runtime"]
        fetch(artifacts, ["mvn", *flags, "--file", folder / "pom.xml", *goal])

    return installed(name, [*artifacts, *(f"without {each}" for each in exclusions)], fill)


def conda(name: str, *packages: str) -> Path:
    """Returns the prefix of an environment."""

    def fill(folder: Path) -> None:
        program = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), "micromamba")
        folder.rmdir()
        channel = ["--override-channels", "--channel", "conda-forge"]
        fetch(packages, [program, "create", "--yes", "--quiet", "--prefix", folder, *channel, *packages])

    return installed(name, packages, fill)


def installed(name: str, contents: Iterable[str], fill: Callable[[Path], None]) -> Path:
    """Returns a folder of .tools, which it empties and fills unless it has these contents."""
    folder, wanted = TOOLS / name, "".join(f"{line}\n" for line in contents)
    TOOLS.mkdir(exist_ok=True)
    with open(TOOLS / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        record = folder / "installed"
        if not record.exists() or record.read_text() != wanted:
            print(f"Installing {name} in {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            record.write_text(wanted)
    return folder


def fetch(packages: Iterable[str], command: list[str | Path]) -> None:
    """Runs a package manager. Its own message names the package or dependency that it could not get."""
    what = f"{Path(command[0]).name} could not install {', '.join(packages)}"
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    except FileNotFoundError as error:
        raise Refused(f"{what}: {error}") from None
    if done.returncode != 0:
        print(done.stdout, file=sys.stderr)
        errors = [line for line in done.stdout.splitlines() if "error" in line.lower()]
        raise Refused(f"{what}: {errors[0] if errors else f'status {done.returncode}'}")
