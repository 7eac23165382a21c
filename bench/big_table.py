"""Large Delta tables for timing metadata work.

The log is realistic: partitioned by day, with statistics on every column. The data files are hard
links to a few real Parquet files, so the statistics do not describe their rows.
"""

import datetime as dt
import itertools
import json
import os
import random
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable
from pyroaring import BitMap64

type Action = dict[str, Any]

ROWS = 100
FILES_PER_COMMIT = 10_000
LINKS_PER_FILE = 50_000  # ext4 allows 65,000
VECTOR_MAGIC = (1681511377).to_bytes(4, "little")
PLAIN: Action = {"minReaderVersion": 1, "minWriterVersion": 2}
WITH_VECTORS: Action = {"minReaderVersion": 3, "minWriterVersion": 7}
WITH_VECTORS |= dict.fromkeys(["readerFeatures", "writerFeatures"], ("deletionVectors",))
SAMPLES = {
    "long": pa.scalar(1, pa.int64()),
    "string": pa.scalar("a"),
    "double": pa.scalar(1.5),
    "timestamp": pa.scalar(0, pa.timestamp("us", "UTC")),
    "integer": pa.scalar(1, pa.int32()),
    "decimal(12,2)": pa.scalar(Decimal("1.00"), pa.decimal128(12, 2)),
}


@dataclass(frozen=True)
class Shape:
    files: int
    columns: int = 20
    partitions: int = 1000
    checkpoint: bool = True
    files_per_commit: int = FILES_PER_COMMIT
    vectors: bool = False  # each file has a deleted row

    def __str__(self) -> str:
        text = f"{self.files:,} files, {self.columns} columns, {self.partitions:,} partitions"
        if self.files_per_commit != FILES_PER_COMMIT:
            text += f", {self.files // self.files_per_commit:,} commits"
        text += ", deletion vectors" * self.vectors
        return text if self.checkpoint else f"{text}, no checkpoint"


def day(number: int) -> str:
    return (dt.date(2022, 1, 1) + dt.timedelta(number)).isoformat()


def now_ms() -> int:
    return time.time_ns() // 10**6


def bounds(kind: str, rng: random.Random) -> tuple[object, object]:
    low = rng.randrange(10**9)
    high = low + rng.randrange(10**6)
    if kind == "string":
        return f"key-{low:012d}", f"key-{high:012d}"
    if kind == "timestamp":
        stamps = (time.gmtime(1_600_000_000 + n // 10) for n in (low, high))
        first, last = (time.strftime("%Y-%m-%dT%H:%M:%S.250Z", t) for t in stamps)
        return first, last
    return (low, high) if kind in ("long", "integer") else (low / 100, high / 100)


def removal(action: Action) -> Action:
    kept = {key: action["add"][key] for key in ("path", "partitionValues", "size")}
    return {
        "remove": {
            **kept,
            "deletionTimestamp": now_ms(),
            "dataChange": True,
            "extendedFileMetadata": True,
        }
    }


class BigTable:
    """The only writer of the table at `root`, which need not exist yet."""

    def __init__(self, root: Path, shape: Shape) -> None:
        self.root, self.shape, self.log = root, shape, root / "_delta_log"
        self.version = len(list(self.log.glob("[0-9]*.json"))) - 1
        self.rng = random.Random(self.version)
        kinds = itertools.islice(itertools.cycle(SAMPLES), shape.columns)
        self.columns = {f"c{i}": kind for i, kind in enumerate(kinds)}
        self.original, self.links = Path(), 0

    def create(self) -> None:
        """Commits the files of the shape, in order of their days."""
        fields = [
            {"name": name, "type": kind, "nullable": True, "metadata": {}}
            for name, kind in {**self.columns, "day": "date"}.items()
        ]
        metadata = {
            "id": str(uuid.uuid4()),
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps({"type": "struct", "fields": fields}),
            "partitionColumns": ["day"],
            "configuration": {},
            "createdTime": now_ms(),
        }
        self.log.mkdir(parents=True)
        protocol = WITH_VECTORS if self.shape.vectors else PLAIN
        self.commit("CREATE TABLE", [{"protocol": protocol}, {"metaData": metadata}])
        files, partitions = self.shape.files, self.shape.partitions
        for batch in itertools.batched(range(files), self.shape.files_per_commit):
            adds = (self.add(n * partitions // files) for n in batch)
            self.commit("WRITE", self.with_vectors(adds) if self.shape.vectors else adds)
        if self.shape.checkpoint:
            self.checkpoint()

    def checkpoint(self) -> None:
        DeltaTable(self.root).create_checkpoint()

    def append(self, files: int) -> None:
        """Commits files to a day after the shape's last."""
        self.commit("WRITE", (self.add(self.shape.partitions) for _ in range(files)))

    def add(self, day_number: int) -> Action:
        """Writes a data file."""
        name = uuid.UUID(int=self.rng.getrandbits(128))
        path = f"day={day(day_number)}/part-00000-{name}.c000.snappy.parquet"
        file = self.root / path
        file.parent.mkdir(exist_ok=True)
        if self.links % LINKS_PER_FILE == 0:
            rows = {name: pa.repeat(SAMPLES[kind], ROWS) for name, kind in self.columns.items()}
            pq.write_table(pa.table(rows), file)
            self.original = file
        else:
            os.link(self.original, file)
        self.links += 1
        ranges = {name: bounds(kind, self.rng) for name, kind in self.columns.items()}
        stats = {
            "numRecords": ROWS,
            "minValues": {name: low for name, (low, _) in ranges.items()},
            "maxValues": {name: high for name, (_, high) in ranges.items()},
            "nullCount": dict.fromkeys(self.columns, 0),
        }
        return {
            "add": {
                "path": path,
                "partitionValues": {"day": day(day_number)},
                "size": file.stat().st_size,
                "modificationTime": now_ms(),
                "dataChange": True,
                "stats": json.dumps(stats, separators=(",", ":")),
            }
        }

    def with_vectors(self, adds: Iterable[Action]) -> Iterator[Action]:
        """Deletes a row of each file, with the vectors of one commit in one file."""
        path = self.root / f"deletion_vector_{uuid.uuid4()}.bin"
        with path.open("wb") as out:
            out.write(b"\x01")
            for action in adds:
                bitmap = VECTOR_MAGIC + BitMap64([self.rng.randrange(ROWS)]).serialize()
                action["add"]["deletionVector"] = {
                    "storageType": "p",
                    "pathOrInlineDv": path.as_uri(),
                    "offset": out.tell(),
                    "sizeInBytes": len(bitmap),
                    "cardinality": 1,
                }
                out.write(len(bitmap).to_bytes(4) + bitmap + zlib.crc32(bitmap).to_bytes(4))
                yield action

    def commit_path(self, version: int) -> Path:
        return self.log / f"{version:020d}.json"

    def commit(self, operation: str, actions: Iterable[Action]) -> None:
        """The commit appears at the very end of the call."""
        info = {
            "timestamp": now_ms(),
            "operation": operation,
            "operationParameters": {},
            "isBlindAppend": operation == "WRITE",
            "engineInfo": "big_table",
            "txnId": str(uuid.uuid4()),
        }
        scratch = self.log / ".next"
        with scratch.open("w") as out:
            for action in itertools.chain([{"commitInfo": info}], actions):
                print(json.dumps(action, separators=(",", ":")), file=out)
        self.version += 1
        scratch.rename(self.commit_path(self.version))

    def added(self, version: int) -> Iterator[Action]:
        with self.commit_path(version).open() as lines:
            yield from (action for action in map(json.loads, lines) if "add" in action)

    def rewind(self, version: int) -> None:
        """Undoes every later commit."""
        while self.version > version:
            for action in self.added(self.version):
                (self.root / action["add"]["path"]).unlink(missing_ok=True)
            self.commit_path(self.version).unlink()
            self.version -= 1
        self.rng.seed(version)
