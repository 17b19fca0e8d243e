"""The peers, and their Python environments."""

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from .. import REPO, Failure


@dataclass(frozen=True)
class Peer:
    name: str
    module: str  # of this package, with a class Store
    syncs: str = ""  # what a commit forces to disk
    packages: tuple[str, ...] = ()  # from PyPI; none if tests/requirements.txt has the peer
    configs: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by action; the fastest counts
    skips: tuple[str, ...] = ()  # jobs

    @property
    def environment(self) -> Path:
        return REPO / ".tools" / f"peer-{self.name}"

    @property
    def python(self) -> Path:
        return self.environment / "bin" / "python" if self.packages else Path(sys.executable)

    @property
    def release(self) -> str:
        return (
            " with ".join(re.sub(r"(\[.*])?==", " ", package) for package in self.packages)
            or f"{self.name} {version(self.name)}"
        )

    def install(self) -> None:
        packages = [*self.packages, f"pyarrow=={version('pyarrow')}"]
        stamp = self.environment / "installed"
        if not self.packages or (stamp.exists() and stamp.read_text().split() == packages):
            return
        print(f"... installing {self.release} in {self.environment}", file=sys.stderr, flush=True)
        shutil.rmtree(self.environment, ignore_errors=True)
        pip = [str(self.python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        for step in [sys.executable, "-m", "venv", str(self.environment)], [*pip, *packages]:
            if subprocess.run(step, stdout=subprocess.DEVNULL).returncode != 0:
                raise Failure(f"{self.release} could not be installed; --peers can leave {self.name} out")
        stamp.write_text("\n".join(packages))


SQL_UPSERTS = ("merge", "delete and insert")
PEERS = [
    Peer(
        "lance",
        "with_lance",
        "nothing",
        ("pylance==15.0.0",),
        {"upsert": ("no index", "index")},
        ("register",),
    ),
    Peer("deltalake", "with_deltalake", "nothing"),
    # A database file has no old versions, and no small files to compact.
    Peer(
        "duckdb",
        "with_duckdb",
        "its log and its data",
        configs={"upsert": SQL_UPSERTS},
        skips=("register", "open_old", "compact"),
    ),
    # DuckDB's makers do not put their extensions on PyPI. This package carries their build, whose signature
    # DuckDB checks, and there is none for DuckDB 2.0 yet.
    Peer(
        "ducklake",
        "with_ducklake",
        "its catalog, but not its Parquet files",
        ("duckdb-extension-ducklake==1.5.5", "duckdb==1.5.5"),
        {"upsert": SQL_UPSERTS},
    ),
    Peer(
        "pyiceberg",
        "with_pyiceberg",
        "its SQLite catalog, but no data or metadata file",
        ("pyiceberg[sql-sqlite,pyiceberg-core,duckdb]==0.12.0",),
        skips=("compact",),
    ),
]
FOLDER_READER = Peer("the mount", "with_pyarrow")
