"""The few parts of PySpark's DataFrame API that describe a query. Nothing here holds a row."""

import os
import re
from dataclasses import dataclass, replace
from typing import NoReturn

from tarn.quoting import Value, dotted, literal

AUTO_LOADER = "cloudfiles"
SKIP_CHANGES = "skipchangecommits"
# Strings and comments, in which a word means nothing.
UNREAD = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|--[^\n]*|/\*.*?\*/""", re.S)
STREAM = re.compile(r"\b(?:FROM|JOIN)\s+STREAM\b\s*[(`\w]", re.I)


def closed(sql: str) -> str:
    """A comment at its end must not swallow what follows."""
    return sql + "\n" if "--" in sql else sql


def selected(column: str) -> str:
    if column.endswith(".*"):
        return dotted(column.removesuffix(".*")) + ".*"
    return column if column == "*" else dotted(column)


@dataclass(frozen=True)
class DataFrame:
    source: str
    isStreaming: bool
    selected: str = "*"
    conditions: tuple[str, ...] = ()

    @property
    def query(self) -> str:
        where = " WHERE " + " AND ".join(self.conditions) if self.conditions else ""
        return f"SELECT {self.selected} FROM {self.source}{where}"

    def select(self, *columns: str) -> "DataFrame":
        return self.selectExpr(*map(selected, columns))

    def selectExpr(self, *expressions: str) -> "DataFrame":
        return replace(self._unprojected(), selected=", ".join(map(closed, expressions)))

    def where(self, condition: str) -> "DataFrame":
        frame = self._unprojected()
        return replace(frame, conditions=(*frame.conditions, f"({closed(condition)})"))

    filter = where

    def _unprojected(self) -> "DataFrame":
        return self if self.selected == "*" else DataFrame(f"({self.query})", self.isStreaming)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"Tarn's DataFrame has select, selectExpr, where and filter, but no {name}: "
            "write the query with spark.sql"
        )


class Reader:
    """`spark.read` or `spark.readStream`. As in Spark, each call changes it and returns it."""

    def __init__(self, streaming: bool) -> None:
        self._streaming = streaming
        self._options: dict[str, Value] = {}

    def format(self, source: str) -> "Reader":
        return self if source.lower() == AUTO_LOADER else self.option("format", source)

    def schema(self, columns: str) -> "Reader":
        return self.option("schema", columns)

    def option(self, key: str, value: Value) -> "Reader":
        """Auto Loader's options are those of read_files, with `cloudFiles.` before some."""
        name = key.lower().removeprefix(f"{AUTO_LOADER}.")
        if not re.fullmatch(r"[a-z_][a-z0-9_]*", name):
            raise ValueError(f"{key!r} is not an option of read_files")
        self._options[name] = value
        return self

    def options(self, **options: Value) -> "Reader":
        for key, value in options.items():
            self.option(key, value)
        return self

    def load(self, path: str | os.PathLike[str]) -> DataFrame:
        options = "".join(f", {key} => {literal(value)}" for key, value in self._options.items())
        return self._frame(f"read_files({literal(os.fspath(path))}{options})")

    def table(self, name: str) -> DataFrame:
        """As in Spark, a table is read in its own format, whichever is given."""
        known = {"format", SKIP_CHANGES} if self._streaming else {"format"}
        if unknown := self._options.keys() - known:
            raise ValueError(f"reading a table does not take the option {min(unknown)}")
        if SKIP_CHANGES not in self._options:
            return self._frame(dotted(name))
        skips = literal(self._options[SKIP_CHANGES])
        return self._frame(f"{dotted(name)} WITH (skipChangeCommits = {skips})")

    def _frame(self, source: str) -> DataFrame:
        return DataFrame(f"STREAM {source}" if self._streaming else source, self._streaming)


class Session:
    """What a pipeline calls `spark`."""

    @property
    def read(self) -> Reader:
        return Reader(streaming=False)

    @property
    def readStream(self) -> Reader:
        return Reader(streaming=True)

    def table(self, name: str) -> DataFrame:
        return self.read.table(name)

    def sql(self, query: str) -> DataFrame:
        streams = STREAM.search(UNREAD.sub(" ", query)) is not None
        return DataFrame(f"({closed(query.strip().removesuffix(';'))})", streams)
