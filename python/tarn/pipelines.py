"""`from tarn import pipelines as dp`, in place of `from pyspark import pipelines as dp`.

Each decorator builds one SQL statement from its function's query, and runs it there and then.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

from tarn import quoting
from tarn.client import Client, TarnError
from tarn.frames import DataFrame, Session, closed

__all__ = ["TarnError", "materialized_view", "spark", "table"]

Query = Callable[[], DataFrame]

spark = Session()


@dataclass(frozen=True)
class Dataset:
    """A decorator's arguments. `schedule` is SQL, such as "SCHEDULE EVERY 1 HOUR"."""

    may_stream: bool
    name: str | None = None
    comment: str | None = None
    table_properties: Mapping[str, quoting.Value] = field(default_factory=dict)
    partition_cols: Sequence[str] = ()
    cluster_by: Sequence[str] = ()
    schedule: str | None = None

    def statement(self, name: str, frame: DataFrame) -> str:
        verb = "REFRESH STREAMING TABLE" if frame.isStreaming else "REPLACE MATERIALIZED VIEW"
        clauses = [f"CREATE OR {verb} {quoting.dotted(name)}"]
        for clause, columns in ("PARTITIONED", self.partition_cols), ("CLUSTER", self.cluster_by):
            if isinstance(columns, str):
                raise TypeError(f"give a list of columns, such as [{columns!r}]")
            if columns:
                clauses.append(f"{clause} BY ({', '.join(map(quoting.dotted, columns))})")
        if self.comment:
            clauses.append(f"COMMENT {quoting.literal(self.comment)}")
        if self.table_properties:
            clauses.append(f"TBLPROPERTIES ({quoting.properties(self.table_properties)})")
        if self.schedule:
            clauses.append(closed(self.schedule))
        return "\n".join([*clauses, f"AS {frame.query}"])

    def __call__(self, function: Query) -> Query:
        # A pipeline's source uses `spark` without importing it.
        function.__globals__.setdefault("spark", spark)
        frame = function()
        if not isinstance(frame, DataFrame):
            raise TypeError(
                f"{function.__name__} must return a query that starts at tarn.pipelines.spark, "
                f"and returns a {type(frame).__module__}.{type(frame).__name__}"
            )
        if frame.isStreaming and not self.may_stream:
            raise TypeError(f"{function.__name__} reads a stream: declare it with @dp.table")
        Client.from_environment().execute(self.statement(self.name or function.__name__, frame))
        return function


@dataclass(frozen=True)
class Decorator:
    """It is used bare, or with the keywords of `Dataset`."""

    may_stream: bool

    @overload
    def __call__(self, function: Query) -> Query: ...

    @overload
    def __call__(
        self,
        *,
        name: str | None = None,
        comment: str | None = None,
        table_properties: Mapping[str, quoting.Value] = ...,
        partition_cols: Sequence[str] = (),
        cluster_by: Sequence[str] = (),
        schedule: str | None = None,
    ) -> Dataset: ...

    def __call__(self, function: Query | None = None, **keywords: Any) -> Query | Dataset:
        dataset = Dataset(self.may_stream, **keywords)
        return dataset if function is None else dataset(function)


# A streaming table if its query reads a stream, and otherwise a materialized view.
table = Decorator(may_stream=True)
materialized_view = Decorator(may_stream=False)
