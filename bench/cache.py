"""Inputs that are slow to make, kept under .tools/bench. Delete that folder to make them afresh."""

import contextlib
import fcntl
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.big_table import BigTable, Shape
from tools import INSTALLED
from tools.minio import BUCKET, Minio

CACHE = INSTALLED / "bench"


def remove_tree(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


@contextlib.contextmanager
def cached(what: str, make: Callable[[Path], None]) -> Iterator[Path]:
    """A folder that `make` has filled, now or in an earlier run. Other runs wait for their turn."""
    folder = CACHE / re.sub(r"\W+", "-", what.replace(",", ""))
    CACHE.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            print(f"  (making {what})", file=sys.stderr)
            remove_tree(folder)
            folder.mkdir()
            make(folder)
            (folder / "complete").touch()
            os.sync()  # or the first measurements would wait for these writes
        yield folder


@contextlib.contextmanager
def big_table(shape: Shape) -> Iterator[BigTable]:
    """The shape's files, then five commits of ten. Whatever the caller commits is undone."""

    def make(folder: Path) -> None:
        table = BigTable(folder / "t", shape)
        table.create()
        for _ in range(5):
            table.append(10)
        (folder / "version").write_text(str(table.version))

    with cached(str(shape), make) as folder:
        table = BigTable(folder / "t", shape)
        table.rewind(int((folder / "version").read_text()))
        remove_tree(table.root / "_iceberg")
        yield table


@contextlib.contextmanager
def filled_minio(what: str, make: Callable[[Path], None]) -> Iterator[Minio]:
    """A MinIO whose bucket holds what `make` writes to a folder."""

    def fill(folder: Path) -> None:
        make(lake := folder / "lake")
        with Minio(folder / "minio") as minio, ThreadPoolExecutor(8) as pool:

            def upload(file: Path) -> None:
                minio.put(f"{BUCKET}/{file.relative_to(lake)}", file.read_bytes())

            list(pool.map(upload, filter(Path.is_file, lake.rglob("*"))))
        remove_tree(lake)

    with cached(f"{what} on MinIO", fill) as folder, Minio(folder / "minio") as minio:
        yield minio
