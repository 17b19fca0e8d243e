"""The peers, and their environments. All of this package must run on Python 3.10."""

import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from .. import REPO, Failure


@dataclass(frozen=True)
class Peer:
    name: str
    module: str  # of this package, with a class Store
    package: str = ""  # if the benchmark's own environment lacks it
    python_version: str = ""  # for which conda-forge has that package
    configs: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by action; the fastest counts
    skips: tuple[str, ...] = ()  # jobs

    @property
    def environment(self) -> Path:
        return REPO / ".tools" / f"peer-{self.name}"

    @property
    def python(self) -> Path:
        return self.environment / "bin" / "python" if self.package else Path(sys.executable)

    def install(self) -> None:
        packages = [self.package, "pyarrow", "pandas"]
        stamp = self.environment / "installed"
        if not self.package or (stamp.exists() and stamp.read_text().split() == packages):
            return
        print(f"... installing {self.package} in {self.environment}", file=sys.stderr, flush=True)
        shutil.rmtree(self.environment, ignore_errors=True)
        prefix, python = str(self.environment), f"python={self.python_version}"
        if shutil.which("micromamba"):
            channel = ["--override-channels", "--channel", "conda-forge"]
            steps = [["micromamba", "create", "--yes", "--prefix", prefix, *channel, python, *packages]]
        else:  # the wheels, unlike conda-forge's builds, suit later Pythons too
            steps = [
                [shutil.which(f"python{self.python_version}") or sys.executable, "-m", "venv", prefix],
                [str(self.python), "-m", "pip", "install", "--quiet", *packages],
            ]
        for step in steps:
            if subprocess.run(step, stdout=subprocess.DEVNULL).returncode != 0:
                raise Failure(f"{self.package} could not be installed; --peers can leave {self.name} out")
        stamp.write_text("\n".join(packages))


ENGINES = ("rust", "pyarrow")
PEERS = [
    Peer("lance", "with_lance", "pylance==0.38.3", "3.10", {"upsert": ("no index", "index")}),
    # An old release, because conda-forge's 1.4.1 and 1.5.0 are debug builds.
    Peer("deltalake", "with_deltalake", "deltalake==0.18.2", "3.11", {"load": ENGINES, "append": ENGINES}),
    # One file has no versions, and loading it would be a copy.
    Peer("duckdb", "with_duckdb", skips=("load", "append_1000", "open_old", "compact")),
]
FOLDER_READER = Peer("the mount", "with_pyarrow")
