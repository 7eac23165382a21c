"""Trino as an Iceberg reader of any one metadata file.

Trino opens tables only through a catalog, so a stand-in serves each file under a name of its own.
"""

import base64
import datetime as dt
import json
import threading
from collections.abc import Mapping
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import pyarrow as pa
from pyiceberg.io import load_file_io
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.table.metadata import TableMetadataUtil

from tools.minio import Minio
from tools.readers import Column, Filter
from tools.trino import Trino, storage_settings


class OneTableCatalog(ThreadingHTTPServer):
    """Answers every loadTable with `table`."""

    table: Mapping[str, Any]

    def __init__(self) -> None:
        catalog = self

        class Request(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                config: Any = {"defaults": {}, "overrides": {}}
                body = json.dumps(catalog.table if "/tables/" in self.path else config).encode()
                self.send_response_only(200)
                self.end_headers()
                self.wfile.write(body)

        super().__init__(("127.0.0.1", 0), Request)
        threading.Thread(target=self.serve_forever, daemon=True).start()


def decode(value: Any, kind: pa.DataType) -> Any:
    """From the JSON of Trino's client protocol, in which a map's keys are text."""
    if value is None:
        return None
    if pa.types.is_struct(kind):
        return {f.name: decode(item, f.type) for f, item in zip(kind, value, strict=True)}
    if pa.types.is_map(kind):
        return [(decode(k, kind.key_type), decode(v, kind.item_type)) for k, v in value.items()]
    if pa.types.is_nested(kind):
        return [decode(item, kind.value_type) for item in value]
    if pa.types.is_timestamp(kind):
        return dt.datetime.fromisoformat(value.replace(" UTC", "Z"))
    parsers: dict[Any, Any] = {
        pa.types.is_integer: int,
        pa.types.is_floating: float,
        pa.types.is_decimal: Decimal,
        pa.types.is_date: dt.date.fromisoformat,
        pa.types.is_large_binary: base64.b64decode,
        pa.types.is_boolean: lambda flag: flag in (True, "true"),
    }
    return next((parse(value) for fits, parse in parsers.items() if fits(kind)), value)


class TrinoReader:
    def __init__(self, node: Trino, minio: Minio | None = None) -> None:
        self.node, self.catalog, self.opened = node, OneTableCatalog(), 0
        self.io = load_file_io(minio.properties if minio else {})
        self.name = f"files_{self.catalog.server_port}"
        settings = {
            "iceberg.catalog.type": "rest",
            "iceberg.rest-catalog.uri": f"http://127.0.0.1:{self.catalog.server_port}",
            "iceberg.rest-catalog.view-endpoints-enabled": "false",
        }
        node.add_catalog(self.name, settings | storage_settings(minio))

    def open(self, metadata: str, snapshot_id: int | None = None) -> None:
        with self.io.new_input(metadata).open() as file:
            text = file.read()
        self.catalog.table = {"metadata-location": metadata, "metadata": json.loads(text)}
        self.opened += 1
        self.source = f"{self.name}.lake.t{self.opened}"
        table = TableMetadataUtil.parse_raw(text)
        schema = table.schema()
        if snapshot_id is not None:
            self.source += f" FOR VERSION AS OF {snapshot_id}"
            schema = table.schema_by_id(table.snapshot_by_id(snapshot_id).schema_id)
        self.schema = schema_to_pyarrow(schema, include_field_ids=False)

    def query(self, select: str, schema: pa.Schema) -> pa.Table:
        rows = self.node.query(f"SELECT {select} FROM {self.source}")
        return pa.Table.from_pylist([decode(row, pa.struct(schema)) for row in rows], schema)

    @staticmethod
    def quoted(column: Column) -> str:
        return ".".join('"' + part.replace('"', '""') + '"' for part in column)

    def type_of(self, column: Column) -> pa.DataType:
        kind = pa.struct(self.schema)
        for name in column:
            kind = kind.field(name).type
        return kind

    def rows(self) -> pa.Table:
        return self.query("*", self.schema)

    def count(self, where: Filter | None) -> int:
        condition = "true"
        if where and where.text is None:
            condition = f"{self.quoted(where.column)} IS NULL"
        elif where and where.text is not None:
            condition = f"{self.quoted(where.column)} = {self.literal(where.column, where.text)}"
        return int(self.node.query(f"SELECT count(*) FROM {self.source} WHERE {condition}")[0][0])

    def literal(self, column: Column, text: str) -> str:
        kind = self.type_of(column)
        if pa.types.is_timestamp(kind):
            return f"TIMESTAMP '{text.replace('T', ' ')}'"
        names = {"int32": "INTEGER", "int64": "BIGINT", "float": "REAL", "double": "DOUBLE"}
        names |= {"bool": "BOOLEAN", "date32[day]": "DATE"}
        name = "DECIMAL" if pa.types.is_decimal(kind) else names.get(str(kind), "")
        return name + " '" + text.replace("'", "''") + "'"

    def extremes(self, column: Column) -> pa.Table | None:
        name, kind = self.quoted(column), self.type_of(column)
        return self.query(f"min({name}), max({name})", pa.schema({"low": kind, "high": kind}))
