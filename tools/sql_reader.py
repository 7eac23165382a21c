"""Tarn's own SQL as a reader of tables."""

import base64
import datetime as dt
import json
from decimal import Decimal
from typing import Any

import pyarrow as pa

from tools.program import Server, table_of
from tools.readers import Column, Filter


def parse(cell: Any, kind: pa.DataType) -> Any:
    """A value from its text in a result, or from its place in a nested value's JSON."""
    if cell is None:
        return None
    if pa.types.is_nested(kind):
        return parse_nested(json.loads(cell) if isinstance(cell, str) else cell, kind)
    parsers = (
        (pa.types.is_boolean, {"true": True, "false": False}.__getitem__),
        (pa.types.is_integer, int),
        (pa.types.is_floating, float),
        (pa.types.is_decimal, Decimal),
        (pa.types.is_date, dt.date.fromisoformat),
        (pa.types.is_timestamp, dt.datetime.fromisoformat),
        (pa.types.is_binary, base64.b64decode),
    )
    return next((read(cell) for applies, read in parsers if applies(kind)), cell)


def parse_nested(value: Any, kind: pa.DataType) -> Any:
    if pa.types.is_struct(kind):
        return {name: parse(item, kind.field(name).type) for name, item in value.items()}
    if pa.types.is_map(kind):
        return [(parse(k, kind.key_type), parse(v, kind.item_type)) for k, v in value.items()]
    return [parse(item, kind.value_type) for item in value]


def quoted(column: Column) -> str:
    return ".".join("`" + part.replace("`", "``") + "`" for part in ("t", *column))


class TarnSql:
    """Results are text, so it is told the types to read them as. It opens a table by its name."""

    def __init__(self, server: Server, schema: pa.Schema) -> None:
        self.server, self.schema = server, schema

    def open(self, metadata: str, snapshot_id: int | None = None) -> None:
        self.table = metadata + ("" if snapshot_id is None else f" VERSION AS OF {snapshot_id}")

    def query(self, select: str, where: str = "true", **fields: object) -> list[list[Any]]:
        text = f"SELECT {select} FROM {self.table} t WHERE {where}"
        return table_of(self.server.whole(self.server.submit(text, None, **fields)))

    def type_of(self, column: Column) -> pa.DataType:
        kind = self.schema
        for part in column:
            kind = kind.field(part).type
        return kind

    def typed(self, select: str, kinds: list[pa.DataType]) -> pa.Table:
        names, *rows = self.query(select)
        columns = [pa.array([parse(row[i], k) for row in rows], k) for i, k in enumerate(kinds)]
        return pa.table(columns, names=names)

    def rows(self) -> pa.Table:
        return self.typed("*", self.schema.types)

    def count(self, where: Filter | None) -> int:
        if where is None:
            return int(self.query("count(*)")[1][0])
        condition = quoted(where.column) + (" IS NULL" if where.text is None else " = :value")
        parameters = [{"name": "value", "value": where.text}]
        return int(self.query("count(*)", condition, parameters=parameters)[1][0])

    def extremes(self, column: Column) -> pa.Table | None:
        name = quoted(column)
        return self.typed(f"min({name}), max({name})", [self.type_of(column)] * 2)
