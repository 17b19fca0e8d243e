"""Cleans up after a failure or a signal, even one that comes during the clean-up."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


@contextmanager
def afterwards(clean_up: Callable[[], None]) -> Iterator[None]:
    try:
        yield
    finally:
        try:
            clean_up()
        except KeyboardInterrupt:  # which is raised only once
            clean_up()
            raise


@contextmanager
def scratch_in(parent: Path) -> Iterator[Path]:
    """Makes a folder with a new name, so that nothing of the user's can be in it when it is removed."""
    folder = Path(tempfile.mkdtemp(prefix="work-", dir=parent))
    with afterwards(lambda: remove(folder)):
        yield folder
