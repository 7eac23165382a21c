"""Writes Delta logs action by action, for what the protocol allows but our writers never do."""

import base64
import json
import os
import struct
import time
import uuid
import zlib
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
from pyroaring import BitMap, BitMap64

NUMBERED = {"id": "long", "text": "string", "part": "integer"}
DIGITS = b"0123456789"
LOWER = b"abcdefghijklmnopqrstuvwxyz"
BASE85_TO_Z85 = bytes.maketrans(
    DIGITS + LOWER.upper() + LOWER + b"!#$%&()*+-;<=>?@^_`{|}~",
    DIGITS + LOWER + LOWER.upper() + b".-:+=^!/*?&<>()[]{}@%$#",
)


def z85(data):
    return base64.b85encode(data, pad=True).translate(BASE85_TO_Z85).decode()


def field(name, kind, nullable=True, **metadata):
    return {"name": name, "type": kind, "nullable": nullable, "metadata": metadata}


def mapped(name, kind, field_id, physical):
    ids = {"delta.columnMapping.id": field_id, "delta.columnMapping.physicalName": physical}
    return field(name, kind, **ids)


def struct_of(*fields):
    return {"type": "struct", "fields": fields}


def list_of(element):
    return {"type": "array", "elementType": element, "containsNull": True}


def with_ids(rows, *ids):
    """`rows`, whose columns will be written with these Parquet field ids."""
    fields = zip(rows.schema, ids, strict=True)
    return rows.cast(pa.schema(f.with_metadata({"PARQUET:field_id": str(n)}) for f, n in fields))


def protocol(*features, writer_only=()):
    if not features and not writer_only:
        return {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}
    lists = {"readerFeatures": features, "writerFeatures": [*features, *writer_only]}
    return {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **lists}}


def remove(action):
    """The least that a remove may say."""
    kept = {key: value for key, value in action["add"].items() if key in ("path", "deletionVector")}
    return {"remove": {**kept, "dataChange": True, "deletionTimestamp": int(time.time() * 1000)}}


def changed(action, **fields):
    return {"add": {**action["add"], **fields}}


class Log:
    def __init__(self, root):
        self.root, self.folder, self.id = root, root / "_delta_log", str(uuid.uuid4())

    def path(self, version):
        return self.folder / f"{version:020d}.json"

    def actions(self, version):
        return list(map(json.loads, self.path(version).read_text().splitlines()))

    def write(self, path, actions):
        self.folder.mkdir(parents=True, exist_ok=True)
        scratch = self.folder / ".next"
        scratch.write_text("".join(json.dumps(action) + "\n" for action in actions))
        scratch.rename(path)

    def commit(self, *actions):
        versions = (int(path.stem) for path in self.folder.glob(f"{'?' * 20}.json"))
        self.write(self.path(max(versions, default=-1) + 1), actions)

    def age(self, version, seconds):
        """Makes a commit look `seconds` old, and returns its time in milliseconds."""
        then = int(time.time() - seconds)
        os.utime(self.path(version), (then, then))
        return then * 1000

    def delete_before(self, version):
        """What Delta's own clean-up does, once `version` has a checkpoint."""
        for file in self.folder.glob("[0-9]*"):
            if int(file.name[:20]) < version:
                file.unlink()

    def metadata(self, fields, partition_by=(), properties=None):
        """`fields` is a list of fields, or a map from name to type."""
        if isinstance(fields, dict):
            fields = [field(name, kind) for name, kind in fields.items()]
        return {
            "metaData": {
                "id": self.id,
                "format": {"provider": "parquet", "options": {}},
                "schemaString": json.dumps({"type": "struct", "fields": fields}),
                "partitionColumns": partition_by,
                "configuration": properties or {},
                "createdTime": 0,
            }
        }

    def create(self, fields=NUMBERED, partition_by=(), properties=None, features=()):
        self.commit(protocol(*features), self.metadata(fields, partition_by, properties))

    def add(self, rows, partition=None, stats="count", name=None, **parquet_options):
        """Writes a data file. `stats` is None, "count", more statistics, or their whole text."""
        name = name or f"{uuid.uuid4()}.parquet"
        file = self.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("wb") as out:
            pq.write_table(rows, out, store_schema=False, **parquet_options)
        if stats == "count" or isinstance(stats, dict):
            stats = json.dumps({"numRecords": len(rows), **({} if stats == "count" else stats)})
        return {
            "add": {
                "path": quote(name, safe="/=+"),
                "partitionValues": partition or {},
                "size": file.stat().st_size,
                "modificationTime": 0,
                "dataChange": True,
                **({"stats": stats} if stats else {}),
            }
        }

    def vectors(self, *position_lists, storage="u", prefix="", legacy=False):
        """One descriptor for each list. Unless they are inline, they share a file."""
        name, data, descriptors = uuid.uuid4(), b"\x01", []
        file = self.root / prefix / f"deletion_vector_{name}.bin"
        for positions in position_lists:
            bitmap = (legacy_bitmap if legacy else portable_bitmap)(positions)
            where = {"u": prefix + z85(name.bytes), "p": file.as_uri(), "i": z85(bitmap)}
            descriptors.append(
                {
                    "storageType": storage,
                    "pathOrInlineDv": where[storage],
                    "sizeInBytes": len(bitmap),
                    "cardinality": len(positions),
                    **({} if storage == "i" else {"offset": len(data)}),
                }
            )
            data += struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
        if storage != "i":
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(data)
        return descriptors

    def delete_rows(self, action, positions, **options):
        """Commits a new deletion vector for a live file, and returns the file's new action."""
        (vector,) = self.vectors(positions, **options)
        self.commit(new := changed(action, deletionVector=vector), remove(action))
        return new


def portable_bitmap(positions):
    return struct.pack("<I", 1681511377) + BitMap64(positions).serialize()


def legacy_bitmap(positions):
    bitmap = BitMap(positions).serialize()
    return struct.pack("<III", 1681511376, 1, len(bitmap)) + bitmap
