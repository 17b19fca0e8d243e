"""What a killed export leaves never passes for data, and the next export there removes it."""

import contextlib
import os
import resource
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from deltalake import DeltaTable
from harness import BINARY, query, rows_of, run_plain

FILES = 60


@pytest.fixture
def out(lake):
    """An empty folder, beside a private lake whose table t has a file for each row."""
    table = pa.table({"id": range(FILES), "dt": range(FILES)})
    run_plain("create", lake / "t", lake.file(table), "--partition-by", "dt")
    lake.dir.chmod(0o700)
    (lake.work / "out").mkdir()
    return lake.work / "out"


def few_descriptors():
    """Most files then cannot stay open, as on a filesystem that has no files without names."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))


def open_files(process, folder):
    with contextlib.suppress(OSError):
        return sum(
            os.readlink(fd).startswith(f"{folder}/") for fd in Path(f"/proc/{process.pid}/fd").iterdir()
        )
    return 0


@contextlib.contextmanager
def stopped_export(lake, out, dest, *flags, when, **options):
    """Stops an export in the middle, and kills it at the end of the block."""
    for _ in range(50):
        command = [BINARY, "export", lake / "t", dest, *flags]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
            try:
                while process.poll() is None and not when(process):
                    pass
                process.send_signal(signal.SIGSTOP)
                if process.returncode is None:
                    os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                if process.poll() is None and when(process):
                    yield
                    return
            finally:
                process.kill()
        shutil.rmtree(out)
        out.mkdir()
    pytest.fail("the export always ended first")


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


@pytest.mark.parametrize("dest", ["one.parquet", "one.csv.gz", "new", ".", ". --format=delta"])
def test_a_killed_export_leaves_nothing(lake, out, dest):
    name, *flags = dest.split()
    least, most = (1, 1) if name.startswith("one") else (3, FILES - 1)

    def is_midway(process):
        return least <= open_files(process, out) <= most and not (name != "." and (out / name).exists())

    with stopped_export(lake, out, out / name, *flags, when=is_midway):
        pass
    assert tree(out) == []


@pytest.mark.parametrize("dest", ["new", ".", ". --format=delta"])
def test_the_next_export_removes_what_had_to_have_a_name(lake, out, dest):
    name, *flags = dest.split()

    def is_midway(_):
        with contextlib.suppress(OSError):
            waiting = [file for hidden in out.glob(".partial-*") for file in os.listdir(hidden)]
            return len(waiting) > 3 and not any("part-" in file for file in waiting + os.listdir(out))

    with stopped_export(
        lake, out, out / name, *flags, when=is_midway, preexec_fn=few_descriptors, umask=0o027
    ):
        (hidden,) = out.glob(".partial-*")
        run_plain("export", lake / "t", out / "beside.csv")
        (out / "beside.csv").unlink()
        assert hidden.exists(), "it is of an export that still runs"
    assert {stat.S_IMODE(path.stat().st_mode) for path in out.rglob("*")} <= {0o750, 0o640}
    with pytest.raises(duckdb.Error):
        query(f"FROM '{out}/**/*.parquet'")

    run_plain("export", lake / "t", out / name, *flags, preexec_fn=few_descriptors)
    assert [path for path in tree(out) if "/." in f"/{path}" or "INCOMPLETE" in path] == []
    if flags:
        assert sorted(DeltaTable(out).to_pyarrow_dataset().to_table()["id"].to_pylist()) == list(range(FILES))
    else:
        assert rows_of(out / name, ["id"]) == [(id,) for id in range(FILES)]


@pytest.mark.parametrize("umask", [0o077, 0o022])
def test_an_export_follows_the_umask(lake, out, umask):
    for name, *flags in ["one.csv"], ["folder"], ["delta", "--format=delta"]:
        run_plain("export", lake / "t", out / "new" / name, *flags, umask=umask)
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in out.rglob("*")}
    assert modes == {(True, 0o777 & ~umask), (False, 0o666 & ~umask)}


def test_a_file_is_exported_where_files_must_have_names(lake, out):
    staging = lake.mount(binary=BINARY) / "t/write/staging"
    (staging / f".partial-{'A' * 26}").write_text("id,dt\n1,")
    run_plain("export", lake / "t", staging / "one.csv")
    assert os.listdir(staging) == ["one.csv"]
    assert len((staging / "one.csv").read_text().splitlines()) == 1 + FILES
