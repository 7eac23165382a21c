"""First inputs: the JSON in seeds/, and binary files made afresh by real writers and by Tarn."""

import datetime as dt
import io
import json
import struct
import zlib
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import fastavro
import pyarrow as pa
from deltalake import write_deltalake
from pyroaring import BitMap, BitMap64

from tools.program import Tarn

WRITTEN = Path(__file__).with_name("seeds")
# The targets in binary_targets.cc expect these types, in this order.
COLUMNS = {
    "id": pa.array([1, 2, None]),
    "text": pa.array(["a", "é", None]),
    "ratio": pa.array([0.5, -0.0, None]),
    "price": pa.array([Decimal("1.25"), Decimal(-300), None], pa.decimal128(12, 2)),
    "flag": pa.array([True, False, None]),
}
PARTITION_COLUMNS = {
    "day": pa.array([dt.date(2020, 1, 1), dt.date(1969, 1, 1), None]),
    "region": pa.array(["x", "y", None]),
    "weight": pa.array([1.5, 2.5, None], pa.float32()),
    "rate": pa.array([Decimal("1.5"), Decimal(2), None], pa.decimal128(5, 1)),
}
POSITIONS = [[], [0, 5], range(10, 300), [7, 70_000, 140_000, 210_000, 280_000]]


def uncompressed(avro: bytes) -> bytes:
    reader, out = fastavro.reader(io.BytesIO(avro)), io.BytesIO()
    fastavro.writer(out, json.loads(reader.metadata["avro.schema"]), reader, sync_marker=bytes(16))
    return out.getvalue()


def table_seeds(table: Path) -> Iterator[tuple[str, bytes]]:
    rows = pa.table(COLUMNS | PARTITION_COLUMNS)
    write_deltalake(table, rows, partition_by=list(PARTITION_COLUMNS))
    yield "delta_commit", (table / "_delta_log" / f"{0:020d}.json").read_bytes()
    yield "parquet_footer", min(table.rglob("*.parquet")).read_bytes()
    for version in 2, 3:
        output = table.with_name(f"format-{version}")
        report = Tarn().sync(table, "--format-version", version, "--output", output)
        yield "table_metadata", Path(report["metadata_location"][len("file://") :]).read_bytes()
        for file in sorted(output.rglob("*.avro")):
            avro = file.read_bytes()
            target = "manifest" if b"manifest_entry" in avro else "manifest_list"
            yield from [(target, avro), (target, uncompressed(avro))]


def vector_seeds(positions: list[int]) -> Iterator[bytes]:
    wide, narrow = BitMap64([*positions, 1 << 33]), BitMap(positions).serialize()
    portable = struct.pack("<I", 1681511377) + wide.serialize()
    yield portable
    yield struct.pack("<III", 1681511376, 1, len(narrow)) + narrow
    yield (framed := struct.pack(">I", len(portable)) + portable + zlib.crc32(portable).to_bytes(4))
    blob = {
        "type": "deletion-vector-v1",
        "fields": [],
        "snapshot-id": -1,
        "sequence-number": -1,
        "offset": 4,
        "length": len(framed),
        "properties": {"referenced-data-file": "data.parquet", "cardinality": str(len(wide))},
    }
    footer = json.dumps({"blobs": [blob]}).encode()
    yield b"PFA1" + framed + b"PFA1" + footer + struct.pack("<II", len(footer), 0) + b"PFA1"


def seeds(scratch: Path) -> Iterator[tuple[str, bytes]]:
    """Each input, with the name of its target."""
    for file in sorted(WRITTEN.glob("*/*")):
        yield file.parent.name, file.read_bytes()
    yield from table_seeds(scratch / "table")
    for positions in POSITIONS:
        for vector in vector_seeds(list(positions)):
            yield "deletion_vector", vector
