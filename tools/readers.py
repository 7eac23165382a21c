"""Three Iceberg readers behind one interface."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from typing import Any, Protocol

import duckdb
import pyarrow as pa
from pyiceberg.expressions import EqualTo, IsNull
from pyiceberg.table import StaticTable

Column = tuple[str, ...]

logging.getLogger("pyiceberg").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Filter:
    """`column = text`, or `column IS NULL` when text is None."""

    column: Column
    text: str | None

    def __str__(self) -> str:
        return ".".join(self.column) + (" IS NULL" if self.text is None else f" = {self.text!r}")


class Reader(Protocol):
    def open(self, metadata: str, snapshot_id: int | None = None) -> None: ...
    def rows(self) -> pa.Table: ...
    def count(self, where: Filter | None) -> int: ...

    def extremes(self, column: Column) -> pa.Table | None:
        """One row with MIN and MAX, if this reader has SQL: it may answer from bounds alone."""


class PyIceberg:
    def __init__(self, properties: Mapping[str, str] = {}) -> None:
        self.properties = dict(properties)

    def open(self, metadata: str, snapshot_id: int | None = None) -> None:
        self.table = StaticTable.from_metadata(metadata, self.properties)
        self.snapshot_id = snapshot_id

    def rows(self) -> pa.Table:
        # to_arrow() cannot join files of string and of string_view, which delta-rs's UPDATE writes.
        return self.table.scan(snapshot_id=self.snapshot_id).to_arrow_batch_reader().read_all()

    def count(self, where: Filter | None) -> int:
        if where is None:
            return int(self.table.scan(snapshot_id=self.snapshot_id).count())
        name = ".".join(where.column)
        condition = IsNull(name) if where.text is None else EqualTo(name, where.text)
        return int(self.table.scan(condition, snapshot_id=self.snapshot_id).to_arrow().num_rows)

    def extremes(self, column: Column) -> pa.Table | None:
        return None


def connect_duckdb(*extensions: str) -> Any:
    """A database that has `extensions` from their Python packages, and downloads nothing."""
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.sql("SET TimeZone = 'UTC'")
    for name in extensions:
        folder = resources.files(f"duckdb_extension_{name}") / "extensions"
        db.load_extension(f"{folder}/v{duckdb.__version__}/{name}.duckdb_extension")
    return db


class DuckDB:
    def __init__(self, *statements: str) -> None:
        self.statements = ["SET enable_external_file_cache = false", *statements]
        self.db: Any = None

    def open(self, metadata: str, snapshot_id: int | None = None) -> None:
        if self.db is None:
            self.db = connect_duckdb("avro", "httpfs", "iceberg")
            for statement in self.statements:
                self.db.sql(statement)
        self.metadata = metadata
        self.options = "" if snapshot_id is None else f", snapshot_from_id = {snapshot_id}"

    def query(self, select: str, where: str = "true", *values: str) -> pa.Table:
        sql = f"SELECT {select} FROM iceberg_scan(?{self.options}) t WHERE {where}"
        try:
            return self.db.execute(sql, [self.metadata, *values]).to_arrow_table()
        except Exception:
            self.db = None  # an internal error disables the whole database
            raise

    @staticmethod
    def quoted(column: Column) -> str:
        return "t." + ".".join(f'"{part}"' for part in column)

    def rows(self) -> pa.Table:
        return self.query("*")

    def count(self, where: Filter | None) -> int:
        if where is None:
            result = self.query("count(*)")
        elif where.text is None:
            result = self.query("count(*)", f"{self.quoted(where.column)} IS NULL")
        else:
            result = self.query("count(*)", f"{self.quoted(where.column)} = ?", where.text)
        return int(result[0][0].as_py())

    def extremes(self, column: Column) -> pa.Table | None:
        return self.query(f"min({self.quoted(column)}), max({self.quoted(column)})")


class Spark:
    """Reads local tables only: it would open a metadata file on S3 through Hadoop."""

    def __init__(self, session: Any) -> None:
        self.session = session

    def open(self, metadata: str, snapshot_id: int | None = None) -> None:
        options = {} if snapshot_id is None else {"versionAsOf": snapshot_id}
        self.frame = self.session.read.format("iceberg").options(**options).load(metadata)

    @staticmethod
    def quoted(column: Column) -> str:
        return ".".join(f"`{part}`" for part in column)

    def rows(self) -> pa.Table:
        return self.frame.toArrow()

    def count(self, where: Filter | None) -> int:
        from pyspark.sql.functions import col, lit

        if where is None:
            return int(self.frame.count())
        column = col(self.quoted(where.column))
        if where.text is None:
            return int(self.frame.where(column.isNull()).count())
        kind = self.frame.select(column).schema[0].dataType
        return int(self.frame.where(column == lit(where.text).cast(kind)).count())

    def extremes(self, column: Column) -> pa.Table | None:
        name = self.quoted(column)
        return self.frame.selectExpr(f"min({name}) AS low", f"max({name}) AS high").toArrow()
